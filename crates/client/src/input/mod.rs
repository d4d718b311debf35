//! The files that people have, read as records: JSON lines, JSON arrays, CSV and TSV.
//!
//! Input is read several times and never held whole.

mod chunk;
mod folder;
mod id;
mod json;
mod options;
mod record;
mod source;
mod table;
mod window;

use std::{path::PathBuf, sync::Arc};

pub(crate) use chunk::{Chunk, Item, Span};
pub(crate) use folder::files_under;
pub use options::{Decimal, Format, Plain, ReadOptions, TableOptions, TextEncoding};
pub(crate) use record::{Parsed, Scratch};
use source::Source;
pub use source::read_text;
use table::Table;
use window::{Items, Window};

use crate::{Cause, Observer, Place, Result};

enum Layout {
    Lines,
    Values { in_array: bool },
    Table(Table),
}

struct InputFile {
    source: Source,
    layout: Layout,
}

pub(crate) struct Input {
    files: Vec<InputFile>,
    options: ReadOptions,
}

impl Input {
    /// Works out how each file is laid out. Tables still need [`Input::settle_columns`].
    pub fn open(
        paths: &[PathBuf],
        except: &[PathBuf],
        options: ReadOptions,
        observer: &Observer,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for path in folder::expand(paths, except, observer)? {
            let source = Source::new(&path)?;
            files.push(InputFile { layout: Layout::of(&source, &options, observer)?, source });
        }
        Ok(Self { files, options })
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &Arc<str>> {
        self.files.iter().map(|file| &file.source.name)
    }

    /// All that decides what each table's rows become.
    pub fn readings(&self) -> Vec<String> {
        self.tables().map(|(_, table)| table.reading()).collect()
    }

    pub fn stored_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.source.size).sum()
    }

    pub fn place(&self, span: Span, index: usize, line: u64) -> Place {
        let InputFile { source, layout } = &self.files[span.file];
        let in_array = matches!(layout, Layout::Values { in_array: true });
        Place {
            file: source.name.clone(),
            line: Some(line),
            item: in_array.then(|| span.items_before + index as u64 + 1),
        }
    }

    pub fn place_of(&self, item: &Item<'_>) -> Place {
        self.place(item.span, item.index, item.line)
    }

    /// Reads everything from the start. `progress` hears of each stored byte.
    pub fn chunks<'a>(&'a self, progress: &'a Observer) -> impl Iterator<Item = Result<Chunk>> + 'a {
        let (mut number, mut span) = (0, Span { file: 0, items_before: 0 });
        let mut open: Option<Box<dyn Items>> = None;
        let mut next = move || {
            while let Some(file) = self.files.get(span.file) {
                let mut items = open.take().map_or_else(|| file.items(&self.options, progress), Ok)?;
                let chunk = Chunk::read(&mut *items, number, span)?;
                if chunk.count() > 0 {
                    (number, open) = (number + 1, Some(items));
                    span.items_before += chunk.count() as u64;
                    return Ok(Some(chunk));
                }
                span = Span { file: span.file + 1, items_before: 0 };
            }
            Ok(None)
        };
        std::iter::from_fn(move || next().transpose())
    }
}

impl InputFile {
    fn items(&self, options: &ReadOptions, progress: &Observer) -> Result<Box<dyn Items>> {
        let window = Window::new(self.source.name.clone(), self.source.open(options.encoding, progress)?);
        Ok(match &self.layout {
            Layout::Lines => Box::new(json::JsonLines(window)),
            Layout::Values { .. } => Box::new(json::JsonValues::new(window)),
            Layout::Table(table) => Box::new(table.body(window, &options.table)?),
        })
    }
}

impl Layout {
    fn of(source: &Source, options: &ReadOptions, observer: &Observer) -> Result<Self> {
        let open =
            || Ok(Window::new(source.name.clone(), source.open(options.encoding, &Observer::default())?));
        let mut window: Window = open()?;
        let Some(first) = window.skip(u8::is_ascii_whitespace)? else { return Ok(Self::Lines) };
        if window.rest().starts_with(b"PK\x03\x04") {
            let message = "this is a workbook or a zip archive; save it as CSV, or unpack it";
            return Err(window.fault(Cause::Syntax, message));
        }
        if window.rest().iter().take(2).any(|&byte| byte == 0) {
            return Err(window.fault(Cause::Encoding, "the text is not UTF-8"));
        }
        let by_content = if matches!(first, b'{' | b'[') { Format::Json } else { Format::Csv };
        match (
            options.format.or_else(|| source::named_format(&source.name)).unwrap_or(by_content),
            &options.plain,
        ) {
            (Format::Json, _) if json::is_lines(window.rest()) => Ok(Self::Lines),
            (Format::Json, _) => Ok(Self::Values { in_array: first == b'[' }),
            (format, Some(plain)) => {
                Table::find(open, format, &plain.id, &options.table, observer).map(Self::Table)
            }
            (_, None) => Err(window.fault(Cause::NotRecordLines, "a table needs a type and an id column")),
        }
    }
}
