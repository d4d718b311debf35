//! Seeded corpora in shapes that nothing was tuned to. Every line starts with its id and ends with its data.

use std::{
    fmt::Write as _,
    fs,
    io::{BufWriter, Write},
};

use anyhow::{Context, Result};
use fastrand::Rng;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{Bench, corpus::Corpus, suite::axes::Shape};

const TYPES: u64 = 500;
const RECORDS_PER_FILE: u64 = 100;
/// A `nested` record takes in works until it is this long, which makes the mean 6 KB.
const NESTED_LEAST_BYTES: usize = 2900;
const LONG_PREFIX: &str = "https://repository.example.org/collections/natural-history/holdings/invertebrate-zoology/\
    wet-specimens/accessions/catalogued/2019-2026/digitisation-programme/phase-two/verified-records/by-identifier";
/// The first letter and the number of letters: Latin, Greek, Cyrillic, Arabic, Devanagari, Han, Hangul and emoji.
const SCRIPTS: [(u32, u32); 8] = [
    (0x61, 26),
    (0x3b1, 24),
    (0x430, 32),
    (0x627, 20),
    (0x915, 36),
    (0x4e00, 3000),
    (0xac00, 2000),
    (0x1f600, 64),
];

/// The files that the `files` shape refers to: their hashes and bytes.
pub fn files(count: u64) -> impl Iterator<Item = (String, String)> {
    (0..count.div_ceil(RECORDS_PER_FILE)).map(|number| {
        let bytes = format!("Scan {number}\n").repeat(20);
        (const_hex::encode(Sha256::digest(&bytes)), bytes)
    })
}

struct Maker {
    shape: Shape,
    random: Rng,
    words: Vec<String>,
    /// Crossref works, or file hashes.
    pool: Vec<String>,
}

impl Maker {
    fn new(shape: Shape, pool: Vec<String>) -> Self {
        let mut random = Rng::with_seed(1);
        let scripts = if shape == Shape::Unicode { &SCRIPTS[1..] } else { &SCRIPTS[..1] };
        let mut word = || {
            let (first, letters) = scripts[random.usize(..scripts.len())];
            (0..random.u8(2..8)).filter_map(|_| char::from_u32(first + random.u32(..letters))).collect()
        };
        Self { shape, words: (0..30_000).map(|_| word()).collect(), random, pool }
    }

    /// Words with Zipf-like frequencies.
    fn text(&mut self, count: usize) -> String {
        let mut word = || self.words[(self.words.len() as f64).powf(self.random.f64()) as usize - 1].as_str();
        Vec::from_iter((0..count).map(|_| word())).join(" ")
    }

    fn draw(&mut self) -> &str {
        &self.pool[self.random.usize(..self.pool.len())]
    }

    /// The members of a record's data.
    fn members(&mut self, out: &mut String) -> std::fmt::Result {
        write!(out, r#""serial":{},"#, self.random.u32(..))?;
        match self.shape {
            Shape::Nested => {
                let (start, work) = (out.len(), self.draw());
                write!(out, r#"{},"cites":["#, &work[1..work.len() - 1])?;
                let mut comma = "";
                while out.len() - start < NESTED_LEAST_BYTES {
                    write!(out, "{}{}", std::mem::replace(&mut comma, ","), self.draw())?;
                }
                write!(out, "]")
            }
            Shape::Floats => {
                let mut float = || (self.random.f64() - 0.5) * 10f64.powi(self.random.i32(-9..9));
                write!(out, r#""values":[{:?}"#, float())?;
                (1..16).try_for_each(|_| write!(out, ",{:?}", float()))?;
                write!(out, "]")
            }
            Shape::Unicode => {
                write!(out, r#""題名":"{}","описание":"{}","😀":""#, self.text(4), self.text(12))?;
                // As writers that escape everything past ASCII spell it.
                self.text(2).encode_utf16().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
                write!(out, "\"")
            }
            _ => {
                let (amount, words) =
                    (f64::from(self.random.u32(..1_000_000)) / 100.0, self.random.usize(6..20));
                write!(out, r#""title":"{}","amount":{amount},"note":"{}""#, self.text(3), self.text(words))?;
                if self.shape == Shape::Files {
                    write!(out, r#","scan":{{"$file":"sha256:{}"}}"#, self.draw())?;
                }
                Ok(())
            }
        }
    }

    fn line(&mut self, number: u64, out: &mut String) -> std::fmt::Result {
        // An odd factor is a bijection, so the ids are scattered and distinct.
        let scattered = (number as u32).wrapping_mul(0x9e37_79b1);
        let prefix = match self.shape {
            Shape::LongIds => LONG_PREFIX,
            Shape::Unicode => "記録",
            _ => "item",
        };
        let type_number = if self.shape == Shape::Types { self.random.u64(..TYPES) } else { 0 };
        let private =
            if self.shape == Shape::Private && self.random.bool() { r#""private":true,"# } else { "" };
        write!(out, r#"{{"id":"{prefix}/{scattered:08x}","type":"Item{type_number}",{private}"data":{{"#)?;
        self.members(out)?;
        writeln!(out, "}}}}")
    }
}

fn schemas(shape: Shape, works: &[String]) -> Result<Value> {
    let (text, texts) =
        (json!({ "type": "string" }), json!({ "type": "array", "items": { "type": "string" } }));
    let mut properties = match shape {
        Shape::Nested => json!({
            "DOI": text, "title": texts, "URL": { "type": "string", "format": "uri" },
            "reference": { "type": "array", "items": { "type": "object", "properties": { "key": text, "DOI": text } } },
            "cites": { "type": "array", "items": { "$ref": "#" } },
        }),
        Shape::Floats => json!({ "values": { "type": "array", "items": { "type": "number" } } }),
        Shape::Unicode => {
            json!({ "題名": { "type": "string", "maxLength": 200 }, "описание": text, "😀": text })
        }
        _ => json!({ "title": text, "amount": { "type": "number", "minimum": 0 }, "note": text, "scan": {} }),
    };
    properties["serial"] = json!({ "type": "integer" });
    for work in works.iter().filter(|_| shape == Shape::Nested) {
        for name in serde_json::from_str::<Map<_, _>>(work)?.keys() {
            if properties.get(name).is_none() {
                properties[name] = json!({});
            }
        }
    }
    let schema =
        |name: String| (name.clone(), json!({ "title": name, "type": "object", "properties": properties }));
    Ok((0..if shape == Shape::Types { TYPES } else { 1 })
        .map(|number| schema(format!("Item{number}")))
        .collect())
}

impl Bench {
    pub fn shaped(&self, shape: Shape, count: u64) -> Result<Corpus> {
        let pool = match shape {
            Shape::Small | Shape::Works => return self.corpus(&shape.to_string(), &count.to_string()),
            Shape::Large => return self.large_records(count.try_into()?),
            Shape::Nested => fs::read_to_string(&self.crossref)
                .with_context(|| format!("cannot read {}; name it with --crossref", self.crossref.display()))?
                .lines()
                .map(String::from)
                .collect(),
            Shape::Files => files(count).map(|(hash, _)| hash).collect(),
            _ => Vec::new(),
        };
        let schemas = schemas(shape, &pool)?;
        let path = self.cached(&format!("{shape}_{count}"), |file| {
            let (mut maker, mut out, mut line) =
                (Maker::new(shape, pool), BufWriter::new(file), String::new());
            for number in 0..count {
                line.clear();
                maker.line(number, &mut line)?;
                out.write_all(line.as_bytes())?;
            }
            Ok(out.flush()?)
        })?;
        Ok(Corpus { path, schemas, copies: 1 })
    }
}
