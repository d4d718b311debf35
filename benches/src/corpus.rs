//! The inputs: the standard corpora, and others made from them.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, BufWriter, Write},
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{Bench, process::children_cpu};

/// What an independent implementation gives for `small` at these sizes.
pub const SMALL_1_000_000: &str = "ulv2:5006af631a53d35eb579d1430213e1ae91043441ff2eb71970386c8a0cccda90";
pub const SMALL_5_500_000: &str = "ulv2:166916e8ef2b6095b46ca1d820efb34e8cf8db79b83060df2711c382606c1fba";

#[derive(Clone)]
pub struct Corpus {
    pub path: PathBuf,
    pub schemas: Value,
    /// Above one, the file is sent this many times, each time with another digit added to every id.
    pub copies: u8,
}

impl Bench {
    /// A file in the scratch folder, made by `write` the first time.
    pub fn cached(&self, name: &str, write: impl FnOnce(File) -> Result<()>) -> Result<PathBuf> {
        let path = self.scratch.join(name);
        if !path.exists() {
            let draft = tempfile::NamedTempFile::new_in(&self.scratch)?;
            write(draft.reopen()?)?;
            // Written back now, and not during a measurement.
            draft.persist(&path)?.sync_all()?;
        }
        Ok(path)
    }

    fn generate(&self, arguments: &str) -> Result<PathBuf> {
        self.cached(&arguments.replace(' ', "_"), |file| {
            let status = Command::new("node")
                .arg(&self.generator)
                .args(arguments.split(' '))
                .stdout(file)
                .status()
                .context("cannot run node")?;
            ensure!(status.success(), "{} failed; name it with --generator", self.generator.display());
            Ok(())
        })
    }

    /// `shape` is `small` or `works`, and `arguments` are the generator's, starting with the count.
    pub fn corpus(&self, shape: &str, arguments: &str) -> Result<Corpus> {
        let schemas = serde_json::from_slice(&fs::read(self.generate(&format!("{shape} --schemas"))?)?)?;
        Ok(Corpus { path: self.generate(&format!("{shape} {arguments}"))?, schemas, copies: 1 })
    }

    /// Records of 60 KB, just small enough to stay inline, whose text is that of `works`.
    pub fn large_records(&self, count: usize) -> Result<Corpus> {
        let path = self.cached(&format!("large_{count}"), |file| {
            let text = fs::read(self.corpus("works", "300000")?.path)?;
            let mut out = BufWriter::new(file);
            for (number, slice) in text.chunks_exact(60_000).cycle().take(count).enumerate() {
                let plain = slice.iter().map(|&byte| {
                    if byte.is_ascii_graphic() && !b"\"\\".contains(&byte) { byte as char } else { ' ' }
                });
                let id = format!("doc-{:08x}", (number as u32).wrapping_mul(0x9e37_79b1));
                let text = String::from_iter(plain);
                writeln!(out, r#"{{"id":"{id}","type":"Document","data":{{"text":"{text}"}}}}"#)?;
            }
            Ok(out.flush()?)
        })?;
        Ok(Corpus { path, schemas: json!({ "Document": { "type": "object" } }), copies: 1 })
    }
}

impl Corpus {
    /// G: the CPU seconds that `gzip -6` takes over the file.
    pub fn gzip_cpu(&self) -> Result<f64> {
        let before = children_cpu()?;
        ensure!(
            Command::new("gzip")
                .arg("-6")
                .stdin(File::open(&self.path)?)
                .stdout(Stdio::null())
                .status()?
                .success(),
            "gzip failed"
        );
        Ok(children_cpu()? - before)
    }

    /// Requests of up to this many lines, and about 16 MiB.
    pub fn batches(&self, max_lines: usize) -> Result<impl Iterator<Item = Result<Vec<u8>>>> {
        let open = |copy| {
            Ok((
                BufReader::with_capacity(1 << 20, File::open(&self.path)?),
                (self.copies > 1).then_some(b'0' + copy),
            ))
        };
        let files = (0..self.copies).map(open).collect::<Result<Vec<_>>>()?;
        Ok(files.into_iter().flat_map(move |(mut file, digit)| {
            std::iter::from_fn(move || read_batch(&mut file, max_lines, digit).transpose())
        }))
    }
}

fn read_batch(file: &mut impl BufRead, max_lines: usize, digit: Option<u8>) -> Result<Option<Vec<u8>>> {
    let mut batch = Vec::new();
    for _ in 0..max_lines {
        let id_start = batch.len() + "{\"id\":\"".len();
        if batch.len() >= 16 << 20 || file.read_until(b'\n', &mut batch)? == 0 {
            break;
        }
        if let Some(digit) = digit {
            batch.insert(
                id_start + memchr::memchr(b'"', &batch[id_start..]).context("a line has no id")?,
                digit,
            );
        }
    }
    Ok((!batch.is_empty()).then_some(batch))
}
