//! Cuts a plan's lines into requests. The same plan always gives the same batches, with the same keys.

use std::io::{BufRead, BufReader, Seek};

use super::{index::Sent, plan::Plan};
use crate::{Batch, Cause, Error, Lines, Problem, Result};

#[derive(Clone, Copy)]
pub(super) struct BatchLimits {
    /// A batch closes at this size, but one line may be as long as `line_bytes`.
    pub bytes: usize,
    pub line_bytes: usize,
    pub lines: u64,
}

struct Cutter<F> {
    limits: BatchLimits,
    kind: Lines,
    body: Vec<u8>,
    lines: u64,
    emit: F,
}

impl<F: FnMut(Batch, u64) -> Result<()>> Cutter<F> {
    fn add(&mut self, line: &[u8]) -> Result<()> {
        if self.body.len() + line.len() > self.limits.bytes || self.lines >= self.limits.lines {
            self.close()?;
            self.body.reserve_exact(self.limits.bytes);
        }
        self.body.extend_from_slice(line);
        self.lines += 1;
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        if self.lines == 0 {
            return Ok(());
        }
        let body = std::mem::take(&mut self.body);
        let key = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&body));
        let batch = Batch { lines: self.kind, body: body.into(), encoding: None, key: Some(key) };
        (self.emit)(batch, std::mem::take(&mut self.lines))
    }
}

impl Plan {
    /// Passes each batch, with its count of lines, to `emit`. Blocks.
    pub fn cut(&self, limits: BatchLimits, emit: impl FnMut(Batch, u64) -> Result<()>) -> Result<()> {
        let mut cutter = Cutter { limits, kind: Lines::Records, body: Vec::new(), lines: 0, emit };
        self.selection.revisit(
            |item, sent, scratch, (text, ends): &mut (Vec<u8>, Vec<usize>)| {
                let start = text.len();
                self.selection.input.write_line(item, sent == Sent::KeptPrivate, scratch, text)?;
                ends.push(text.len());
                if text.len() - start > limits.line_bytes {
                    let message = format!(
                        "the record is over the server's limit of {} bytes a request",
                        limits.line_bytes
                    );
                    return Err(Problem::new(Cause::TooLarge, message));
                }
                Ok(())
            },
            |(text, ends)| {
                let mut start = 0;
                ends.into_iter()
                    .try_for_each(|end| cutter.add(&text[std::mem::replace(&mut start, end)..end]))
            },
        )?;
        cutter.close()?;
        cutter.kind = Lines::Deletes;
        let (mut deletes, mut line) = (BufReader::new(&self.deletes), Vec::new());
        deletes.rewind().map_err(Error::scratch)?;
        while deletes.read_until(b'\n', &mut line).map_err(Error::scratch)? > 0 {
            cutter.add(&line)?;
            line.clear();
        }
        cutter.close()
    }
}
