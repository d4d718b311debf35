//! A sliding view of a text that knows which line it is on.

use std::{
    io::{ErrorKind, Read},
    sync::Arc,
};

use super::source::Text;
use crate::{Cause, Error, Place, Problem, Result};

const READ_BYTES: usize = 256 << 10;
/// Room for the largest record with generous whitespace.
const MAX_ITEM_BYTES: usize = 32 << 20;

pub(super) struct Window {
    name: Arc<str>,
    text: Text,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    line: u64,
    after_return: bool,
}

impl Window {
    pub fn new(name: Arc<str>, text: Text) -> Self {
        // With a line end after everything, no reader has a last line to treat apart.
        let text = Box::new(text.chain(&b"\n"[..]));
        Self { name, text, buffer: Vec::new(), start: 0, end: 0, line: 1, after_return: false }
    }

    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    pub fn place(&self, line: u64) -> Place {
        Place { line: Some(line), ..Place::file(self.name.clone()) }
    }

    /// A fault here, past which the file cannot be read.
    pub fn fault(&self, cause: Cause, message: impl std::fmt::Display) -> Error {
        Problem::new(cause, message).at(self.place(self.line)).into()
    }

    /// Makes `rest` longer; false at the end of the text.
    pub fn grow(&mut self) -> Result<bool> {
        let kept = self.rest().len();
        if kept >= MAX_ITEM_BYTES {
            let message = format!("the record that starts here does not end within {MAX_ITEM_BYTES} bytes");
            return Err(self.fault(Cause::TooLarge, message));
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, kept);
        // Doubling keeps the rescans of a long item linear.
        let wanted = kept + kept.max(READ_BYTES);
        if self.buffer.len() < wanted {
            self.buffer.resize(wanted, 0);
        }
        while self.end < wanted {
            match self.text.read(&mut self.buffer[self.end..wanted]) {
                Ok(0) => break,
                Ok(read) => self.end += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => {
                    let message = format!("the file is damaged or cut short: {error}");
                    return Err(Problem::new(Cause::Syntax, message)
                        .at(Place::file(self.name.clone()))
                        .into());
                }
            }
        }
        Ok(self.end > kept)
    }

    /// Moves past bytes that hold no line end.
    pub fn advance_in_line(&mut self, len: usize) {
        self.start += len;
        self.after_return &= len == 0;
    }

    /// Moves past one byte, counting LF, CRLF and CR as one line end each.
    #[inline]
    fn step(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\r' || byte == b'\n' && !self.after_return);
        (self.start, self.after_return) = (self.start + 1, byte == b'\r');
    }

    /// Moves past bytes of any kind.
    pub fn advance(&mut self, len: usize) {
        let end = self.start + len;
        while self.start < end {
            let passed = &self.buffer[self.start..end];
            let in_line = memchr::memchr2(b'\n', b'\r', passed).unwrap_or(passed.len() - 1);
            let byte = passed[in_line];
            self.advance_in_line(in_line);
            self.step(byte);
        }
    }

    /// Moves past the bytes that `skipped` accepts, and peeks at the next.
    #[inline]
    pub fn skip(&mut self, skipped: impl Fn(&u8) -> bool) -> Result<Option<u8>> {
        loop {
            match self.rest().first().copied() {
                Some(byte) if skipped(&byte) => self.step(byte),
                None if self.grow()? => {}
                next => return Ok(next),
            }
        }
    }
}

/// Cuts a text into items: JSON values, or rows.
pub(super) trait Items: Send {
    /// Appends the next item to `out`, and returns the line that it starts on.
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>>;
}
