//! What each operation is given. Edits are made from the corpus's own lines, so they fit any shape.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, BufWriter, Write},
    os::unix::fs::FileExt,
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::axes::{Operation, Shape};
use crate::{Bench, corpus::Corpus, folder::Folder};

pub const DAYS: u64 = 30;
/// The share of its records that Crossref changes in a day.
const DAILY_SHARE: f64 = 0.0013;
/// How often the quick operations are repeated.
const REPEATS: u64 = 41;

/// One call of an operation. Each operation reads the members that concern it.
#[derive(Default, Serialize)]
pub struct Step {
    pub turn: usize,
    /// The lines to send.
    pub file: PathBuf,
    /// The records that it changes, and their bytes.
    pub changes: u64,
    pub bytes: u64,
    pub type_slug: String,
    pub id: String,
    pub offset: u64,
}

pub struct Workload {
    pub shape: Shape,
    pub size: u64,
    pub corpus: Corpus,
    file: File,
    /// Where each line starts, and where the last one ends.
    starts: Vec<u64>,
    folder: Folder,
}

/// A line's text up to its data, and from there on.
fn halves(line: &str) -> Result<(&str, &str)> {
    Ok(line.split_at(line.find(r#""data":"#).context("a line has no data")?))
}

/// A line's type and id.
fn key(line: &str) -> Result<(&str, &str)> {
    let mut parts = line.split('"');
    let id = parts.nth(3).context("a line has no id")?;
    Ok((parts.nth(3).context("a line has no type")?, id))
}

impl Workload {
    pub fn new(bench: &Bench, shape: Shape, size: u64) -> Result<Self> {
        let (corpus, mut starts, mut at) = (bench.shaped(shape, size)?, vec![0], 0);
        let mut lines = BufReader::with_capacity(1 << 20, File::open(&corpus.path)?);
        while let len @ 1.. = lines.skip_until(b'\n')? {
            at += len as u64;
            starts.push(at);
        }
        ensure!(starts.len() as u64 == size + 1, "{} does not have {size} lines", corpus.path.display());
        Ok(Self { shape, size, corpus, file: lines.into_inner(), starts, folder: bench.folder()? })
    }

    pub fn bytes(&self) -> u64 {
        self.starts[self.size as usize]
    }

    fn line(&self, number: u64) -> Result<String> {
        let (start, end) = (self.starts[number as usize], self.starts[number as usize + 1]);
        let mut line = vec![0; (end - start) as usize];
        self.file.read_exact_at(&mut line, start)?;
        Ok(String::from_utf8(line)?)
    }

    /// A line with the data of another. Every shape's types take the same data.
    fn revised(&self, number: u64, revision: u64) -> Result<String> {
        let donor = (number + 101 * (1 + revision)) % self.size;
        Ok([halves(&self.line(number)?)?.0, halves(&self.line(donor)?)?.1].concat())
    }

    fn write(&self, name: &str, lines: impl IntoIterator<Item = Result<String>>) -> Result<Step> {
        let mut step = Step { file: self.folder.path().join(name), ..Step::default() };
        let mut out = BufWriter::new(File::create(&step.file)?);
        for line in lines {
            let line = line?;
            (step.changes, step.bytes) = (step.changes + 1, step.bytes + line.len() as u64);
            out.write_all(line.as_bytes())?;
        }
        out.into_inner()?.sync_all()?;
        Ok(step)
    }

    fn whole(&self, file: PathBuf) -> Step {
        Step { file, changes: self.size, bytes: self.bytes(), ..Step::default() }
    }

    fn every(&self, first: u64, stride: usize) -> impl Iterator<Item = u64> {
        (first..self.size).step_by(stride)
    }

    /// The corpus after `Update`, with one line in 1,000 revised and another left out.
    fn synced(&self) -> Result<Step> {
        let lines = self.every(0, 1).filter(|number| number % 1000 != 2).map(|number| match number % 1000 {
            0 | 1 | 500 => self.revised(number, 0),
            _ => self.line(number),
        });
        let Step { file, .. } = self.write("sync.ndjson", lines)?;
        Ok(Step { file, changes: self.size / 500, bytes: self.bytes() / 500, ..Step::default() })
    }

    fn sorted(&self) -> Result<Step> {
        let file = self.folder.path().join("sorted.ndjson");
        if !file.exists() {
            let mut sort = Command::new("sort");
            ensure!(
                sort.env("LC_ALL", "C").arg("-o").args([&file, &self.corpus.path]).status()?.success(),
                "sort failed"
            );
            File::open(&file)?.sync_all()?;
        }
        Ok(self.whole(file))
    }

    /// Only for flat records whose text has no comma or quotation mark.
    fn table(&self) -> Result<Step> {
        let row = |number, cell: fn((&String, &Value)) -> String| {
            let line = self.line(number)?;
            let mut data: Map<_, _> =
                serde_json::from_value(serde_json::from_str::<Value>(&line)?["data"].take())?;
            data.insert("id".into(), key(&line)?.1.into());
            Ok(Vec::from_iter(data.iter().map(cell)).join(",") + "\n")
        };
        let rows =
            self.every(0, 1).map(|number| row(number, |(_, value)| value.to_string().replace('"', "")));
        let step = self.write("table.csv", [row(0, |(name, _)| name.clone())].into_iter().chain(rows))?;
        Ok(Step { changes: self.size, ..step })
    }

    fn stricter_schemas(&self) -> Result<Step> {
        let (mut schemas, file) = (self.corpus.schemas.clone(), self.folder.path().join("stricter.json"));
        for schema in schemas.as_object_mut().into_iter().flat_map(Map::values_mut) {
            schema["maxProperties"] = 1000.into();
        }
        fs::write(&file, schemas.to_string())?;
        Ok(Step { file, ..Step::default() })
    }

    /// Names one of the records that `Commit` changes. Nothing before it changes or deletes them.
    fn spot(&self, turn: u64, step: impl FnOnce(u64) -> Result<Step>) -> Result<Step> {
        let number = self.size / 1000 * turn / REPEATS * 1000 + 10 + turn;
        let line = self.line(number)?;
        let (type_slug, id) = key(&line)?;
        let offset = Rng::with_seed(turn).u64(..self.size - 100);
        Ok(Step { type_slug: type_slug.into(), id: id.into(), offset, ..step(number)? })
    }

    fn day(&self, day: u64) -> Result<Step> {
        let mut random = Rng::with_seed(day);
        let numbers = self.every(0, 1).filter(|_| random.f64() < DAILY_SHARE);
        self.write(&format!("day{day}.ndjson"), numbers.map(|number| self.revised(number, 1 + day)))
    }

    /// The same on every call.
    pub fn steps(&self, operation: Operation) -> Result<Vec<Step>> {
        use Operation::*;
        let appended = |number| {
            let line = self.line(number)?;
            Ok(line.replacen(key(&line)?.1, &format!("𠀀{number:09}"), 1))
        };
        let deleted = |number| {
            let line = self.line(number)?;
            key(&line).map(|(type_slug, id)| format!("{}\n", json!({ "id": id, "type": type_slug })))
        };
        let one = |number| self.write(&format!("one{number}.ndjson"), [self.revised(number, 0)]);
        let steps: Vec<_> = match operation {
            Push => vec![Ok(self.whole(self.corpus.path.clone()))],
            Sorted => vec![self.sorted()],
            Csv => vec![self.table()],
            Sync => vec![self.synced()],
            Schema => vec![self.stricter_schemas()],
            Update => {
                vec![self.write("update.ndjson", self.every(0, 500).map(|number| self.revised(number, 0)))]
            }
            Append => vec![self.write("append.ndjson", (0..self.size / 100).map(appended))],
            Delete => {
                let step = self.write("deletes.ndjson", self.every(250, 500).map(deleted));
                vec![step.map(|step| Step { bytes: self.bytes() / 500, ..step })]
            }
            Commit => (0..REPEATS).map(|turn| self.spot(turn, one)).collect(),
            Get | Page | Diff | History | Fork => {
                (0..REPEATS).map(|turn| self.spot(turn, |_| Ok(Step::default()))).collect()
            }
            Daily => (0..DAYS).map(|day| self.day(day)).collect(),
            Manifest | Export | ExportGz | ExportTar | ExportTarGz | Pack | Upload | Clone | Verify
            | Mirror | Pull => {
                vec![Ok(Step::default())]
            }
        };
        steps.into_iter().enumerate().map(|(turn, step)| Ok(Step { turn, ..step? })).collect()
    }
}
