//! Staging: one request's lines in, one sorted run out. Nothing parses or hashes those records again.

mod bad_records;
mod piece;
mod sort;

use std::collections::VecDeque;

pub use bad_records::{BadRecord, BadRecords};
use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use piece::Piece;
use sort::Sorted;
use underlay_repository::task::{Task, compute, offload};
use xxhash_rust::xxh3::Xxh3;

use crate::{Run, Staging, TypeSet};

/// A request is checked in pieces of about this size, while the rest of it is still arriving.
const PIECE_BYTES: usize = 512 << 10;

/// What kind of lines a request holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lines {
    Records { strip_unknown_fields: bool },
    Deletes,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub bytes: u64,
    pub lines: u64,
}

#[derive(Debug)]
pub enum StageError<E> {
    /// The request's body could not be read.
    Body(E),
    NoLines,
    TooManyBytes,
    TooManyLines,
    Refused(BadRecords),
}

/// A request that passed every check and is ready to store.
pub struct Staged {
    /// The request's non-empty lines. The run has fewer changes if a key was repeated.
    pub lines: u64,
    pub bytes: u64,
    /// Tells this request from another that was sent under the same idempotency key.
    pub fingerprint: u128,
    sorted: Sorted,
}

impl Staged {
    /// `room` is dropped once the request holds no more memory.
    pub async fn store(self, staging: &Staging, room: impl Send) -> underlay_store::Result<Run> {
        self.sorted.store(staging, room).await
    }
}

struct Checker {
    types: TypeSet,
    kind: Lines,
    max_lines: u64,
    started: bool,
    checking: VecDeque<Task<Piece>>,
    pieces: Vec<Piece>,
    lines: u64,
    bad: BadRecords,
}

impl Checker {
    fn start(&mut self, text: Vec<u8>) {
        let (types, kind, max_lines) = (self.types.clone(), self.kind, self.max_lines);
        let is_first = !std::mem::replace(&mut self.started, true);
        // Even a short line can be slow under a publisher's schema, so this never runs on the caller's thread.
        self.checking.push_back(Task::spawn(offload(move || {
            let unmarked = text.strip_prefix("\u{feff}".as_bytes()).filter(|_| is_first);
            Piece::check(unmarked.unwrap_or(&text), &types, kind, max_lines)
        })));
    }

    /// Collects pieces until at most `in_flight` are being checked.
    async fn settle<E>(&mut self, in_flight: usize) -> Result<(), StageError<E>> {
        while self.checking.len() > in_flight
            && let Some(checking) = self.checking.pop_front()
        {
            let mut piece = checking.await;
            self.bad.append(std::mem::take(&mut piece.bad), self.lines);
            self.lines += piece.lines;
            if self.lines > self.max_lines {
                return Err(StageError::TooManyLines);
            }
            if piece.gave_up {
                return Err(StageError::Refused(std::mem::take(&mut self.bad)));
            }
            self.pieces.push(piece);
        }
        Ok(())
    }
}

/// Applies the input rules and schemas to a request's body. One bad line refuses all of it.
pub async fn stage<E>(
    types: &TypeSet,
    kind: Lines,
    limits: Limits,
    mut body: impl Stream<Item = Result<Bytes, E>> + Unpin,
) -> Result<Staged, StageError<E>> {
    let mut checker = Checker {
        types: types.clone(),
        kind,
        max_lines: limits.lines,
        started: false,
        checking: VecDeque::new(),
        pieces: Vec::new(),
        lines: 0,
        bad: BadRecords::default(),
    };
    let mut fingerprint = Box::new(Xxh3::with_seed((kind == Lines::Deletes).into()));
    let (mut text, mut bytes) = (Vec::new(), 0);
    while let Some(chunk) = body.try_next().await.map_err(StageError::Body)? {
        bytes += chunk.len() as u64;
        if bytes > limits.bytes {
            return Err(StageError::TooManyBytes);
        }
        fingerprint.update(&chunk);
        let mut rest = &chunk[..];
        while let Some(past) = rest.get(PIECE_BYTES.saturating_sub(text.len())..)
            && let Some(newline) = memchr::memchr(b'\n', past)
        {
            let ending;
            (ending, rest) = rest.split_at(rest.len() - past.len() + newline + 1);
            text.extend_from_slice(ending);
            checker.start(std::mem::replace(&mut text, Vec::with_capacity(PIECE_BYTES + PIECE_BYTES / 8)));
            checker.settle(2 * rayon::current_num_threads()).await?;
        }
        text.extend_from_slice(rest);
    }
    checker.start(text);
    checker.settle(0).await?;
    let Checker { pieces, lines, bad, .. } = checker;
    if bad.total > 0 {
        return Err(StageError::Refused(bad));
    }
    let sorted = compute(bytes as usize, || Sorted::new(pieces)).await.ok_or(StageError::NoLines)?;
    Ok(Staged { lines, bytes, fingerprint: fingerprint.digest128(), sorted })
}
