//! Runs: changes in key order, each key once, as one object of the session's staging area.
//!
//! An object is its large records, then its blocks, then an index of the blocks.

mod block;
mod compact;
mod cursor;
mod merge;
mod window;

use std::ops::Range;

pub(crate) use block::{Block, Packing};
use bytes::Bytes;
pub use compact::compact;
use serde::{Deserialize, Serialize};
use underlay_store::Result;
pub(crate) use window::Changes;

use crate::{Key, Staging, batch::Change, staging};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RunId(u64);

impl RunId {
    pub const UNSET: Self = Self(0);

    pub fn generate() -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self(high ^ low)
    }
}

impl std::fmt::Display for RunId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// What the catalog keeps about a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub(crate) id: RunId,
    pub changes: u64,
    /// The size of its records.
    pub bytes: u64,
    pub(crate) first: Key,
    pub(crate) last: Key,
    index: Range<u64>,
}

/// How many of these runs' indexes may be read at once.
pub(crate) fn indexes_at_once(runs: &[Run]) -> usize {
    ((32 << 20) / runs.iter().map(Run::index_bytes).max().unwrap_or(1)).clamp(1, 64) as usize
}

impl Run {
    /// An index is large beside its run when ids are long, or many types have a few changes each.
    pub(crate) fn index_bytes(&self) -> u64 {
        self.index.end - self.index.start
    }

    pub(crate) async fn blocks(&self, staging: &Staging) -> Result<Vec<Block>> {
        let key = staging.run_key(self.id);
        staging::decode(&key, &staging.store().get_range(&key, self.index.clone()).await?)
    }
}

/// Consecutive blocks, whose places count from the start of their bytes.
pub(crate) struct Share {
    blocks: Vec<Block>,
    bytes: Vec<u8>,
}

impl Share {
    /// `weight` is about that of the changes, which are sorted. This is CPU work.
    pub fn encode<'a>(changes: impl Iterator<Item = Change<'a>>, weight: usize, packing: Packing) -> Self {
        let mut bytes = Vec::with_capacity(if packing == Packing::Plain { weight } else { weight / 2 });
        let blocks = Block::encode_all(changes, packing, &mut bytes);
        // Text that compresses well would leave most of this unused, for as long as the share is held.
        bytes.shrink_to_fit();
        Self { blocks, bytes }
    }
}

/// Keeps a run's index while the pieces of its object go by.
pub(crate) struct RunWriter {
    id: RunId,
    len: u64,
    blocks: Vec<Block>,
}

impl RunWriter {
    /// The object starts with `blob_bytes` of large records.
    pub fn new(id: RunId, blob_bytes: usize) -> Self {
        Self { id, len: blob_bytes as u64, blocks: Vec::new() }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Returns the next piece of the object.
    pub fn add(&mut self, Share { blocks, bytes }: Share) -> Bytes {
        let moved = |block: Block| Block { at: self.len + block.at.start..self.len + block.at.end, ..block };
        self.blocks.extend(blocks.into_iter().map(moved));
        self.len += bytes.len() as u64;
        bytes.into()
    }

    /// The run, and the last piece of its object; none if it has no change.
    pub fn finish(&self) -> Option<(Run, Bytes)> {
        let index = staging::encode(&self.blocks);
        let run = Run {
            id: self.id,
            changes: self.blocks.iter().map(|block| block.changes).sum(),
            bytes: self.blocks.iter().map(|block| block.bytes).sum(),
            first: self.blocks.first()?.first.clone(),
            last: self.blocks.last()?.last.clone(),
            index: self.len..self.len + index.len() as u64,
        };
        Some((run, index.into()))
    }
}
