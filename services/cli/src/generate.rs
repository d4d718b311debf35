//! Seeded records, for demonstrations and load tests. Each depends only on the seed and its number.

use std::fmt::Write;

pub const TYPE: &str = "Reading";

pub const SCHEMA: &str = r#"{
  "type": "object",
  "required": ["sensor", "takenAt", "celsius"],
  "properties": {
    "sensor": {"type": "string"},
    "takenAt": {"type": "string", "format": "date-time"},
    "celsius": {"type": "number"},
    "battery": {"type": "integer", "minimum": 0, "maximum": 100},
    "remark": {"type": "string"}
  }
}"#;

const WORDS: [&str; 12] =
    ["calm", "clear", "cloud", "dew", "drizzle", "fog", "frost", "gusts", "hail", "haze", "rain", "snow"];

#[derive(Clone, Copy)]
pub struct Generator {
    pub seed: u32,
}

impl Generator {
    /// Sorts as the record's id does. Multiplying by an odd number scatters the keys and keeps them distinct.
    pub fn key(self, number: u32) -> u32 {
        (number ^ self.seed).wrapping_mul(0x9e37_79b1)
    }

    /// Appends a record line.
    pub fn write_line(self, number: u32, out: &mut String) {
        let mut random = fastrand::Rng::with_seed(u64::from(self.seed) << 32 | u64::from(number));
        let _ = writeln!(
            out,
            r#"{{"id":"r-{:08x}","type":"{TYPE}","data":{{"sensor":"s{}","takenAt":"20{:02}-{:02}-{:02}T{:02}:{:02}:00Z","celsius":{}.{},"battery":{},"remark":"{}, then {}"}}}}"#,
            self.key(number),
            random.u16(..5000),
            random.u8(..26),
            random.u8(1..=12),
            random.u8(1..=28),
            random.u8(..24),
            random.u8(..60),
            random.i8(-30..45),
            random.u8(..10),
            random.u8(..=100),
            WORDS[random.usize(..WORDS.len())],
            WORDS[random.usize(..WORDS.len())],
        );
    }
}
