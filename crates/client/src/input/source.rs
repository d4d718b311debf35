//! One input that can be read again and again as UTF-8 text, whatever its compression and encoding.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    path::{Path, PathBuf},
    sync::Arc,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Format, TextEncoding};
use crate::{Cause, Error, Observer, Place, Problem, Result};

pub(super) type Text = Box<dyn Read + Send>;

enum Bytes {
    Path(PathBuf),
    /// A pipe can be read only once, so this is a nameless copy of it.
    Copied(File),
}

pub(super) struct Source {
    pub name: Arc<str>,
    /// As stored, before any inflating.
    pub size: u64,
    bytes: Bytes,
}

impl Source {
    /// `-` is standard input.
    pub fn new(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::copy("standard input".into(), io::stdin().lock());
        }
        let (name, metadata) = (path.display().to_string().into(), path.metadata().map_err(Error::at(path))?);
        if metadata.is_file() {
            Ok(Self { name, size: metadata.len(), bytes: Bytes::Path(path.to_owned()) })
        } else {
            Self::copy(name, File::open(path).map_err(Error::at(path))?)
        }
    }

    fn copy(name: Arc<str>, mut pipe: impl Read) -> Result<Self> {
        let mut file = tempfile::tempfile().map_err(Error::scratch)?;
        let failed = |cause| Error::Io { what: format!("copying {name} to a temporary file"), cause };
        let size = io::copy(&mut pipe, &mut file).map_err(failed)?;
        Ok(Self { name, size, bytes: Bytes::Copied(file) })
    }

    /// The text from its start. `progress` hears of each stored byte read.
    pub fn open(&self, encoding: Option<TextEncoding>, progress: &Observer) -> Result<Text> {
        let open = || -> io::Result<Text> {
            let mut file = match &self.bytes {
                Bytes::Path(path) => File::open(path)?,
                Bytes::Copied(file) => file.try_clone()?,
            };
            file.rewind()?;
            let mut stored = BufReader::with_capacity(64 << 10, Counted(file, progress.clone()));
            let inflated: Text = match stored.fill_buf()? {
                [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
                // The second form is the skippable frame that parallel compressors start with.
                [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                    Box::new(zstd::Decoder::with_buffer(stored)?)
                }
                _ => Box::new(stored),
            };
            let mut decoder = DecodeReaderBytesBuilder::new();
            decoder
                .encoding(encoding.map(|known| known.0))
                .bom_override(true)
                .strip_bom(true)
                .utf8_passthru(true);
            Ok(Box::new(decoder.build(inflated)))
        };
        open().map_err(Error::at(Path::new(&*self.name)))
    }
}

struct Counted(File, Observer);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&read| self.1.advance(read as u64))
    }
}

/// The format that a file's name promises, looking past `.gz` and `.zst`.
pub(super) fn named_format(name: &str) -> Option<Format> {
    let name = name.to_ascii_lowercase();
    match name.rsplit('.').find(|part| !matches!(*part, "gz" | "zst" | "zstd"))? {
        "json" | "jsonl" | "ndjson" => Some(Format::Json),
        "csv" => Some(Format::Csv),
        "tsv" | "tab" => Some(Format::Tsv),
        _ => None,
    }
}

/// Reads a small file whole, such as schemas or a README. It is UTF-8, or has a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let source = Source::new(path)?;
    let mut bytes = Vec::new();
    source.open(None, &Observer::default())?.read_to_end(&mut bytes).map_err(Error::at(path))?;
    let not_text =
        |_| Problem::new(Cause::Syntax, "the text is not UTF-8").at(Place::file(source.name)).into();
    String::from_utf8(bytes).map_err(not_text)
}
