//! Cuts delimited text into rows.
//!
//! CSV readers accept any text, so that one stray quote can swallow rows. This looks at each field as it was
//! written, to refuse that, and to trim only the cells that are not quoted.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::{
    Cause, Result,
    input::window::{Items, Window},
};

/// Ends each cell of a row. UTF-8 never holds it.
const CELL_END: u8 = 0xff;

pub(super) fn cells(row: &[u8]) -> impl Iterator<Item = &str> {
    let cells = row.strip_suffix(&[CELL_END]).unwrap_or(row).split(|&byte| byte == CELL_END);
    cells.map(|cell| std::str::from_utf8(cell).unwrap_or_default())
}

/// The rows that are not blank.
pub(super) struct Rows {
    pub window: Window,
    reader: Box<Reader>,
    quotes: bool,
    cell: Vec<u8>,
}

impl Rows {
    pub fn new(window: Window, delimiter: u8, quotes: bool) -> Self {
        let reader = Box::new(ReaderBuilder::new().delimiter(delimiter).quoting(quotes).build());
        Self { window, reader, quotes, cell: Vec::new() }
    }

    /// Appends the row at the start of the window, and returns its length; `None` if the window ends first.
    fn read(&mut self, out: &mut Vec<u8>) -> Result<Option<usize>> {
        let (text, mut at) = (self.window.rest(), 0);
        if self.cell.len() <= text.len() {
            self.cell.resize(text.len() + 1, 0);
        }
        loop {
            at += text[at..].iter().take_while(|&&byte| byte == b' ').count();
            match text.get(at) {
                None => return Ok(None),
                Some(b'\r' | b'\n') if text[..at].iter().all(|&byte| byte == b' ') => return Ok(Some(at)),
                Some(_) => {}
            }
            let (result, read, written) = self.reader.read_field(&text[at..], &mut self.cell);
            let ReadFieldResult::Field { record_end } = result else { return Ok(None) };
            let (raw, cell) = (&text[at..at + read - 1], &self.cell[..written]);
            if self.quotes && raw.starts_with(b"\"") {
                let (closed, quotes) = (raw.trim_ascii_end(), |text| memchr::memchr_iter(b'"', text).count());
                if !closed.ends_with(b"\"") || quotes(closed) != 2 + 2 * quotes(cell) {
                    let message = "a cell starts with a quotation mark and does not end with its partner";
                    return Err(self.window.fault(Cause::Quotes, message));
                }
                out.extend_from_slice(&cell[..cell.len() - (raw.len() - closed.len())]);
            } else {
                out.extend_from_slice(cell.trim_ascii());
            }
            out.push(CELL_END);
            at += read;
            if record_end {
                return Ok(Some(at));
            }
        }
    }
}

impl Items for Rows {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>> {
        let start = out.len();
        while self.window.skip(|byte| matches!(byte, b'\r' | b'\n'))?.is_some() {
            if let Some(len) = self.read(out)? {
                if simdutf8::basic::from_utf8(&self.window.rest()[..len]).is_err() {
                    return Err(self.window.fault(Cause::Encoding, "the text is not UTF-8"));
                }
                let line = self.window.line();
                self.window.advance(len);
                if out[start..].iter().any(|&byte| byte != CELL_END) {
                    return Ok(Some(line));
                }
            } else if self.window.grow()? {
                self.reader.reset();
            } else {
                return Err(self.window.fault(Cause::Quotes, "a quotation mark in this row is never closed"));
            }
            out.truncate(start);
        }
        Ok(None)
    }
}
