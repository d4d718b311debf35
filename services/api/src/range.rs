//! The `Range` header.

use std::ops::Range;

#[derive(Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Also for a header that is malformed or lists several ranges, which a server may ignore.
    Whole,
    Part(Range<u64>),
    Unsatisfiable,
}

fn position(digits: &str) -> Option<u64> {
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| digits.parse().unwrap_or(u64::MAX))
}

fn bounds(header: &str, size: u64) -> Option<Range<u64>> {
    let (_, range) = header.split_once('=').filter(|(unit, _)| unit.eq_ignore_ascii_case("bytes"))?;
    Some(match range.trim().split_once('-')? {
        ("", suffix) => size.saturating_sub(position(suffix)?)..size,
        (first, "") => position(first)?..size,
        (first, last) => {
            let first = position(first)?;
            first..position(last).filter(|last| *last >= first)?.saturating_add(1).min(size)
        }
    })
}

pub fn parse(header: &str, size: u64) -> Wanted {
    match bounds(header, size) {
        None => Wanted::Whole,
        Some(range) if range.is_empty() => Wanted::Unsatisfiable,
        Some(range) => Wanted::Part(range),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_form_is_read() {
        for (header, wanted) in [
            ("bytes=0-0", Wanted::Part(0..1)),
            ("BYTES=2-", Wanted::Part(2..10)),
            ("bytes=-3", Wanted::Part(7..10)),
            ("bytes=-30", Wanted::Part(0..10)),
            ("bytes=4-99999999999999999999999", Wanted::Part(4..10)),
            ("bytes=10-", Wanted::Unsatisfiable),
            ("bytes=-0", Wanted::Unsatisfiable),
            ("bytes=5-4", Wanted::Whole),
            ("bytes=0-1,3-4", Wanted::Whole),
            ("bytes=+1-2", Wanted::Whole),
            ("lines=1-2", Wanted::Whole),
        ] {
            assert_eq!(parse(header, 10), wanted, "{header}");
        }
    }

    proptest! {
        #[test]
        fn a_part_lies_inside_the_file(
            header in "bytes=[0-9]{0,22}-[0-9]{0,22}|bytes=[0-9, -]{0,8}|.*",
            size in prop_oneof![0..100u64, any::<u64>()],
        ) {
            if let Wanted::Part(range) = parse(&header, size) {
                prop_assert!(range.start < range.end && range.end <= size);
            }
        }
    }
}
