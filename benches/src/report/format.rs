//! Numbers and tables as text.

/// Three significant digits, or all of the whole part.
pub fn figure(value: f64) -> String {
    if value.abs() >= 99.95 || value == 0.0 {
        let sign = if value < 0.0 { "-" } else { "" };
        return format!("{sign}{}", count(value.abs().round() as u64));
    }
    format!("{value:.*}", (2.0 - value.abs().log10().floor()).min(5.0) as usize)
}

pub fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

pub fn time(seconds: f64) -> String {
    if seconds < 1.0 { format!("{} ms", figure(seconds * 1e3)) } else { format!("{} s", figure(seconds)) }
}

pub fn bytes(bytes: f64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB")];
    let (size, unit) = units.into_iter().find(|(size, _)| bytes >= *size).unwrap_or((1e3, "kB"));
    format!("{} {unit}", figure(bytes / size))
}

/// A Markdown table, without the rows and columns that have no figure. The first `labels` columns hold none.
pub fn table(
    labels: usize,
    headings: &[impl AsRef<str>],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let rows =
        Vec::from_iter(rows.into_iter().filter(|row| row[labels..].iter().any(|cell| !cell.is_empty())));
    if rows.is_empty() {
        return String::new();
    }
    let kept = Vec::from_iter((0..headings.len()).filter(|&at| rows.iter().any(|row| !row[at].is_empty())));
    let line = |cell: &dyn Fn(usize) -> String| {
        format!("|{}\n", String::from_iter(kept.iter().map(|&at| cell(at) + "|")))
    };
    let body = rows.iter().map(|row| line(&|at| format!(" {} ", row[at])));
    line(&|at| format!(" {} ", headings[at].as_ref())) + &line(&|_| "---".into()) + &String::from_iter(body)
}
