//! Seeded records, for demonstrations and load tests. Each depends only on its number and its revision, so none is kept.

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
    "revision": {"type": "integer"},
    "remark": {"type": "string"}
  }
}"#;

/// No line is longer than this until it is padded.
pub const NATURAL_BYTES: u32 = 190;

const WORDS: [&str; 12] =
    ["calm", "clear", "cloud", "dew", "drizzle", "fog", "frost", "gusts", "hail", "haze", "rain", "snow"];

/// The order in which records are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Scattered,
    Sorted,
}

/// A collection's history. Version 0 has every record, numbered in key order. Each later one revises some.
#[derive(Debug, Clone, Copy)]
pub struct Generator {
    pub seed: u32,
    /// At least 1.
    pub records: u32,
    /// Shorter lines are padded to this length.
    pub line_bytes: u32,
    /// A later version revises one record in this many, and at least one.
    pub revise_every: u32,
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Generator {
    fn period(self) -> u32 {
        self.revise_every.min(self.records)
    }

    /// Whether a version writes the record.
    pub fn writes(self, version: u32, number: u32) -> bool {
        version == 0 || number % self.period() == version % self.period()
    }

    /// How many records a version writes.
    pub fn changes(self, version: u32) -> u32 {
        if version == 0 {
            self.records
        } else {
            (self.records - version % self.period()).div_ceil(self.period())
        }
    }

    /// The numbers of the records that a version sends at these places.
    pub fn numbers(
        self,
        version: u32,
        order: Order,
        places: impl Iterator<Item = u32>,
    ) -> impl Iterator<Item = u32> {
        let changes = u64::from(self.changes(version));
        // Any stride that shares no factor with the count visits every place. The golden ratio spreads them best.
        let stride = match order {
            Order::Sorted => 1,
            Order::Scattered => {
                (changes * 618 / 1000..).find(|&stride| gcd(changes, stride) == 1).unwrap_or(1)
            }
        };
        let (first, step) = if version == 0 { (0, 1) } else { (version % self.period(), self.period()) };
        places.map(move |place| first + step * (u64::from(place) * stride % changes) as u32)
    }

    /// Each record has its own stretch of the keys, so ids sort as numbers do.
    fn key(self, number: u32) -> u32 {
        let stretch = u32::MAX / self.records;
        number * stretch + (number ^ self.seed).wrapping_mul(0x9e37_79b1) % stretch
    }

    /// Appends the record's line as that version wrote it.
    pub fn write_line(self, version: u32, number: u32, out: &mut String) {
        const END: &str = "\"}}\n";
        let seed = self.seed ^ version.wrapping_mul(0x85eb_ca6b);
        let (start, mut random) =
            (out.len(), fastrand::Rng::with_seed(u64::from(seed) << 32 | u64::from(number)));
        let _ = write!(
            out,
            r#"{{"id":"r-{:08x}","type":"{TYPE}","data":{{"sensor":"s{}","takenAt":"20{:02}-{:02}-{:02}T{:02}:{:02}:00Z","celsius":{}.{},"battery":{},"revision":{version},"remark":"{}, then {}"#,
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
        let padded = out.len().max(start + (self.line_bytes as usize).saturating_sub(END.len()));
        while out.len() < padded {
            // Words with numbers compress about as well as real records do.
            let _ = write!(out, " {} {}", WORDS[random.usize(..WORDS.len())], random.u16(..1000));
        }
        out.truncate(padded);
        out.push_str(END);
    }

    pub fn lines(self, version: u32, numbers: impl Iterator<Item = u32>) -> String {
        let mut text = String::new();
        numbers.for_each(|number| self.write_line(version, number, &mut text));
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_order_sends_exactly_what_a_version_writes() {
        for (records, revise_every) in [(1, 1), (1, 500), (2, 2), (10, 3), (1000, 7), (1024, 500)] {
            let generator = Generator { seed: 9, records, line_bytes: 0, revise_every };
            for (version, order) in
                (0..9).flat_map(|version| [(version, Order::Sorted), (version, Order::Scattered)])
            {
                let mut sent =
                    Vec::from_iter(generator.numbers(version, order, 0..generator.changes(version)));
                assert!(sent.len() < 100 || sent.is_sorted() == (order == Order::Sorted));
                sent.sort_unstable();
                assert!(!sent.is_empty());
                assert_eq!(
                    sent,
                    Vec::from_iter((0..records).filter(|&number| generator.writes(version, number)))
                );
            }
        }
    }

    #[test]
    fn lines_sort_by_number_and_have_the_length_asked_for() {
        for (records, line_bytes) in [(3000, NATURAL_BYTES), (u32::MAX, NATURAL_BYTES), (3000, 1000)] {
            let generator = Generator { seed: 9, records, line_bytes, revise_every: 1 };
            let text = generator.lines(u32::MAX, records - 3000..records);
            assert!(text.lines().map(|line| &line[..18]).is_sorted_by(|a, b| a < b));
            assert!(text.lines().all(|line| line.len() + 1 == line_bytes as usize));
        }
    }
}
