//! Runs: changes in key order, each key once, as one object of the session's staging area.
//!
//! An object is its large records, then its blocks, then an index of the blocks.

mod block;
mod compact;
mod cursor;
mod merge;
mod window;

use std::ops::Range;

pub(crate) use block::Block;
pub use compact::compact;
use serde::{Deserialize, Serialize};
use underlay_store::Result;
pub(crate) use window::Changes;

use crate::{Key, Staging, staging};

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

/// A run's object as it is put together.
pub(crate) struct RunWriter {
    id: RunId,
    bytes: Vec<u8>,
    blocks: Vec<Block>,
}

impl RunWriter {
    /// `blobs` are the run's large records, which the object starts with.
    pub fn new(id: RunId, blobs: Vec<u8>) -> Self {
        Self { id, bytes: blobs, blocks: Vec::new() }
    }

    /// Adds encoded blocks, whose places count from the start of `encoded`.
    pub fn append(&mut self, blocks: Vec<Block>, encoded: &[u8]) {
        let base = self.bytes.len() as u64;
        self.blocks.extend(
            blocks.into_iter().map(|block| Block { at: base + block.at.start..base + block.at.end, ..block }),
        );
        self.bytes.extend_from_slice(encoded);
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve_exact(bytes);
    }

    /// None if it has no change.
    pub fn finish(mut self) -> Option<(Run, Vec<u8>)> {
        let start = self.bytes.len() as u64;
        self.bytes.extend_from_slice(&staging::encode(&self.blocks));
        let run = Run {
            id: self.id,
            changes: self.blocks.iter().map(|block| block.changes).sum(),
            bytes: self.blocks.iter().map(|block| block.bytes).sum(),
            first: self.blocks.first()?.first.clone(),
            last: self.blocks.last()?.last.clone(),
            index: start..self.bytes.len() as u64,
        };
        Some((run, self.bytes))
    }
}
