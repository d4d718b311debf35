//! Changes to reference counts: spilled in sorted files by range jobs, and merged by the assembler.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use serde::{Deserialize, Serialize};
use underlay_protocol::{FileHash, PerSet, SetKind};
use underlay_repository::task::compute;
use underlay_store::Result;

use super::Declarations;
use crate::{
    Staging,
    staging::{seal, unseal},
};

const MAX_HELD: usize = 1 << 18;
/// A row is a file hash and the change for each set.
const ROW_BYTES: usize = 48;
/// Rows come in pages, each with a checksum.
const PAGE_ROWS: usize = 128;
const PAGE_BYTES: u64 = (PAGE_ROWS * ROW_BYTES + 4) as u64;
const READ_BUDGET: u64 = 16 << 20;
const CHUNK: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(super) struct Delta {
    pub file: FileHash,
    pub references: PerSet<i64>,
    /// Whether the file is declared from now on, if the session says.
    pub declared: Option<bool>,
}

impl Delta {
    pub fn may_enter(&self) -> bool {
        self.references.public > 0 || self.references.private > 0 || self.declared == Some(true)
    }

    /// Takes in a later delta, if it is for the same file.
    fn absorb(&mut self, later: &Self) -> bool {
        let same = self.file == later.file;
        if same {
            self.references = PerSet::from_fn(|set| self.references[set] + later.references[set]);
            self.declared = later.declared.or(self.declared);
        }
        same
    }
}

/// A staged object of deltas, in order, each file once.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Spill {
    key: String,
    bytes: u64,
}

/// Collects one range's deltas.
pub(crate) struct Deltas {
    staging: Staging,
    held: Vec<Delta>,
    spills: Vec<Spill>,
}

impl Deltas {
    pub fn new(staging: &Staging) -> Self {
        Self { staging: staging.clone(), held: Vec::new(), spills: Vec::new() }
    }

    pub async fn add(&mut self, file: FileHash, set: SetKind, by: i64) -> Result<()> {
        self.held.push(Delta {
            file,
            references: PerSet::from_fn(|of| if of == set { by } else { 0 }),
            declared: None,
        });
        if self.held.len() >= MAX_HELD { self.spill().await } else { Ok(()) }
    }

    async fn spill(&mut self) -> Result<()> {
        let held = std::mem::take(&mut self.held);
        let bytes = compute(held.len() * ROW_BYTES, || encode(held)).await;
        if !bytes.is_empty() {
            let spill = Spill { key: self.staging.scratch_key(), bytes: bytes.len() as u64 };
            self.staging.store().put(&spill.key, bytes.into()).await?;
            self.spills.push(spill);
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Vec<Spill>> {
        self.spill().await?;
        Ok(self.spills)
    }
}

fn encode(mut deltas: Vec<Delta>) -> Vec<u8> {
    deltas.sort_unstable_by_key(|delta| delta.file);
    deltas.dedup_by(|later, earlier| earlier.absorb(later));
    deltas.retain(|delta| delta.references != PerSet::default());
    let mut bytes = Vec::new();
    for page in deltas.chunks(PAGE_ROWS) {
        let start = bytes.len();
        for delta in page {
            bytes.extend_from_slice(&delta.file.0);
            bytes.extend(SetKind::BOTH.iter().flat_map(|&set| delta.references[set].to_le_bytes()));
        }
        seal(&mut bytes, start);
    }
    bytes
}

fn decode(row: &[u8; ROW_BYTES]) -> Delta {
    let number = |at: usize| i64::from_le_bytes(std::array::from_fn(|index| row[at + index]));
    let references = PerSet { public: number(32), private: number(40) };
    Delta { file: FileHash(std::array::from_fn(|index| row[index])), references, declared: None }
}

struct Input {
    ahead: VecDeque<Delta>,
    /// The spill, and how much of it has been read.
    spill: Option<(Spill, u64)>,
}

/// The deltas of every range and the session's declarations, in order, each file once.
pub(super) struct Merged {
    staging: Staging,
    inputs: Vec<Input>,
    next: BinaryHeap<Reverse<(FileHash, usize)>>,
}

impl Merged {
    pub async fn open(staging: &Staging, spills: Vec<Spill>, declarations: &Declarations) -> Result<Self> {
        let declared =
            [(&declarations.remove, false), (&declarations.add, true)].map(|(files, declared)| Input {
                ahead: files
                    .iter()
                    .map(|&file| Delta { file, references: PerSet::default(), declared: Some(declared) })
                    .collect(),
                spill: None,
            });
        let inputs = spills
            .into_iter()
            .map(|spill| Input { ahead: VecDeque::new(), spill: Some((spill, 0)) })
            .chain(declared)
            .collect();
        let mut merged = Self { staging: staging.clone(), inputs, next: BinaryHeap::new() };
        for index in 0..merged.inputs.len() {
            merged.queue(index).await?;
        }
        Ok(merged)
    }

    /// Puts an input's next file on the heap, reading on if need be.
    async fn queue(&mut self, index: usize) -> Result<()> {
        let pages = (READ_BUDGET / PAGE_BYTES / self.inputs.len() as u64).max(1);
        let Input { ahead, spill } = &mut self.inputs[index];
        if let Some((spill, read)) =
            spill.as_mut().filter(|(spill, read)| ahead.is_empty() && *read < spill.bytes)
        {
            let end = spill.bytes.min(*read + pages * PAGE_BYTES);
            let bytes = self.staging.store().get_range(&spill.key, std::mem::replace(read, end)..end).await?;
            for page in bytes.chunks(PAGE_BYTES as usize) {
                ahead.extend(unseal(&spill.key, page)?.as_chunks().0.iter().map(decode));
            }
        }
        self.next.extend(ahead.front().map(|delta| Reverse((delta.file, index))));
        Ok(())
    }

    /// Empty at the end.
    pub async fn next_chunk(&mut self) -> Result<Vec<Delta>> {
        let mut chunk: Vec<Delta> = Vec::new();
        while let Some(&Reverse((file, index))) = self.next.peek()
            && (chunk.len() < CHUNK || chunk.last().is_some_and(|last| last.file == file))
            && let Some(delta) = self.inputs[index].ahead.pop_front()
        {
            self.next.pop();
            if !chunk.last_mut().is_some_and(|last| last.absorb(&delta)) {
                chunk.push(delta);
            }
            self.queue(index).await?;
        }
        Ok(chunk)
    }
}
