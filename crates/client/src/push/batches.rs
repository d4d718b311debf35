//! Cuts a plan's lines into requests. The same plan always gives the same batches, with the same keys.

use std::{
    fs::File,
    future::ready,
    io::{self, BufRead, BufReader, Seek},
    sync::Arc,
};

use futures::{Stream, StreamExt, stream};
use tokio::sync::mpsc;

use super::{index::Sent, plan::Plan, upload::Outgoing};
use crate::{Batch, Cause, Error, Lines, Problem, Result, parallel::blocking};

#[derive(Clone, Copy)]
pub(super) struct BatchLimits {
    /// A batch closes at this size, but one line may be as long as `line_bytes`.
    pub bytes: usize,
    pub line_bytes: usize,
    pub lines: u64,
}

/// Takes each batch, with its count of lines.
pub(super) type Emit<'a> = &'a mut dyn FnMut(Batch, u64) -> Result<()>;

/// The batches, cut on another thread a little ahead of the caller.
pub(super) fn batches(
    outgoing: Arc<dyn Outgoing>,
    limits: BatchLimits,
) -> impl Stream<Item = Result<(Batch, u64)>> {
    let (sender, mut batches) = mpsc::channel(1);
    // The channel closes only once the caller has failed, and then that error is the one reported.
    let mut emit = move |batch, lines| sender.blocking_send((batch, lines)).map_err(|_| Error::Overtaken);
    let cutting = blocking(move || outgoing.cut(limits, &mut emit));
    let failure = stream::once(cutting).filter_map(|cut| ready(cut.err().map(Err)));
    stream::poll_fn(move |context| batches.poll_recv(context)).map(Ok).chain(failure)
}

pub(super) struct Cutter<'a> {
    limits: BatchLimits,
    kind: Lines,
    body: Vec<u8>,
    lines: u64,
    emit: Emit<'a>,
}

impl<'a> Cutter<'a> {
    pub fn new(limits: BatchLimits, emit: Emit<'a>) -> Self {
        Self { limits, kind: Lines::Records, body: Vec::new(), lines: 0, emit }
    }

    /// Makes batches of their own from all the lines of a file.
    pub fn add_file(&mut self, kind: Lines, file: &File, failure: impl Fn(io::Error) -> Error) -> Result<()> {
        self.close()?;
        self.kind = kind;
        let (mut file, mut line) = (BufReader::with_capacity(256 << 10, file), Vec::new());
        file.rewind().map_err(&failure)?;
        while file.read_until(b'\n', &mut line).map_err(&failure)? > 0 {
            self.add(&line)?;
            line.clear();
        }
        self.close()
    }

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
    pub fn cut_input(&self, limits: BatchLimits, emit: Emit<'_>) -> Result<()> {
        let mut cutter = Cutter::new(limits, emit);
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
        cutter.add_file(Lines::Deletes, &self.deletes, Error::scratch)
    }
}
