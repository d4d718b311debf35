//! Plain record lines for tests that do not care what is in them.

/// The type of every record here.
pub const TYPE: &str = "Item";
pub const SCHEMAS: &str = r#"{"Item":{"type":"object"}}"#;

/// Distinct numbers give distinct ids, scattered over the key space.
pub fn id(number: u32) -> String {
    format!("item-{:08x}", number.wrapping_mul(0x9e37_79b1))
}

/// A line for each number. Another `revision` gives the same ids other data.
pub fn lines(numbers: impl IntoIterator<Item = u32>, revision: u32) -> String {
    let line = |number| {
        format!(
            "{{\"id\":\"{}\",\"type\":\"{TYPE}\",\"data\":{{\"n\":{number},\"revision\":{revision}}}}}\n",
            id(number)
        )
    };
    numbers.into_iter().map(line).collect()
}
