//! Cuts delimited text into rows.
//!
//! CSV readers accept any text, so that one stray quote can swallow rows. This looks at each field as it was
//! written, to refuse that, and to trim only the cells that are not quoted.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr_iter, memchr3};

use crate::{
    Cause, Result,
    input::window::{Items, Window},
};

/// Ends each cell of a row. UTF-8 never holds it.
const CELL_END: u8 = 0xff;

/// The parts of `text` that each of `ends` closes.
fn split_at_each(text: &[u8], ends: impl Iterator<Item = usize>) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

pub(super) fn cells(row: &[u8]) -> impl Iterator<Item = &str> {
    split_at_each(row, memchr_iter(CELL_END, row)).map(|cell| std::str::from_utf8(cell).unwrap_or_default())
}

/// The rows that are not blank.
pub(super) struct Rows {
    pub window: Window,
    reader: Box<Reader>,
    delimiter: u8,
    quotes: bool,
    cell: Vec<u8>,
}

impl Rows {
    pub fn new(window: Window, delimiter: u8, quotes: bool) -> Self {
        let reader = Box::new(ReaderBuilder::new().delimiter(delimiter).quoting(quotes).build());
        let mut rows = Self { window, reader, delimiter, quotes, cell: Vec::new() };
        rows.reset_reader();
        rows
    }

    fn reset_reader(&mut self) {
        self.reader.reset();
        // It drops a byte-order mark from the first text that it gets, which may be any row.
        self.reader.read_field(b"\n", &mut [0]);
    }

    /// As `read`, for a row with no quotation mark, which needs no more than splitting. None for any other.
    fn read_unquoted(&self, out: &mut Vec<u8>) -> Option<usize> {
        let text = self.window.rest();
        // Spaces before a cell are skipped, so a run of them is one delimiter.
        let end =
            memchr3(b'\n', b'\r', b'"', text).filter(|&end| text[end] != b'"' && self.delimiter != b' ')?;
        for cell in split_at_each(text, memchr_iter(self.delimiter, &text[..end]).chain([end])) {
            out.extend_from_slice(cell.trim_ascii());
            out.push(CELL_END);
        }
        Some(end + 1)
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
                let (closed, quotes) = (raw.trim_ascii_end(), |text| memchr_iter(b'"', text).count());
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
            if let Some(len) = self.read_unquoted(out).map_or_else(|| self.read(out), |len| Ok(Some(len)))? {
                if simdutf8::basic::from_utf8(&self.window.rest()[..len]).is_err() {
                    return Err(self.window.fault(Cause::Encoding, "the text is not UTF-8"));
                }
                let line = self.window.line();
                self.window.advance(len);
                if out[start..].iter().any(|&byte| byte != CELL_END) {
                    return Ok(Some(line));
                }
            } else if self.window.grow()? {
                self.reset_reader();
            } else {
                return Err(self.window.fault(Cause::Quotes, "a quotation mark in this row is never closed"));
            }
            out.truncate(start);
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_in_a_row_is_text() {
        let text = Box::new("id,name\n\u{feff}1,\"a\"\n".as_bytes());
        let (mut rows, mut read) = (Rows::new(Window::new("table".into(), text), b',', true), Vec::new());
        while rows.next(&mut read).unwrap().is_some() {}
        assert_eq!(Vec::from_iter(cells(&read)), ["id", "name", "\u{feff}1", "a"]);
    }

    #[test]
    fn splitting_agrees_with_the_reader() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let delimiter = b",\t;"[rng.usize(..3)];
            let row: Vec<_> = (0..rng.usize(1..9)).map(|_| b"ab ,\t;"[rng.usize(..6)]).collect();
            let text = std::io::Cursor::new([&row[..], [&b"\n"[..], b"\r\n"][rng.usize(..2)]].concat());
            let mut rows = Rows::new(Window::new("table".into(), Box::new(text)), delimiter, true);
            rows.window.grow().unwrap();
            let (mut split, mut read) = (Vec::new(), Vec::new());
            let lengths = (rows.read_unquoted(&mut split), rows.read(&mut read).unwrap());
            if row.iter().all(|&byte| byte == b' ') {
                assert_eq!(split, [CELL_END]);
            } else {
                assert_eq!((split, lengths.0), (read, lengths.1), "{row:?}");
            }
        }
    }
}
