//! Merging runs into one sequence in key order, in which the latest upload of each key wins.

use std::{
    cmp::{Ordering, Reverse},
    collections::{BinaryHeap, VecDeque, binary_heap::PeekMut},
};

use futures::{StreamExt, TryStreamExt, stream};
use underlay_store::Result;

use super::cursor::Cursor;
use crate::{
    Key, KeyRange, Run, Staging,
    batch::{Batch, sort_prefix},
};

const BATCH_WEIGHT: usize = 1 << 20;
/// What all the cursors together may hold, fetched and on its way.
const FETCH_BUDGET: u64 = 24 << 20;
const MAX_FETCH_BYTES: u64 = 512 << 10;
/// How many runs that the merge has not reached yet start fetching.
const RUNS_AHEAD: usize = 8;

/// A cursor that stands on a change.
struct Active {
    /// The ordinal and the id's first bytes, which decide most comparisons.
    prefix: u128,
    /// The run's place in the order of upload.
    rank: usize,
    at: usize,
    cursor: Box<Cursor>,
}

impl Active {
    #[inline]
    fn key(&self) -> (u32, &str) {
        (self.cursor.batch.head(self.at).ordinal, self.cursor.batch.id(self.at))
    }

    #[inline]
    fn move_to(&mut self, at: usize) {
        self.at = at;
        let (ordinal, id) = self.key();
        self.prefix = u128::from(ordinal) << 96 | u128::from_be_bytes(sort_prefix(id.as_bytes())) >> 32;
    }
}

/// The heap's greatest is the lowest key, and of equal keys the latest.
impl Ord for Active {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other
            .prefix
            .cmp(&self.prefix)
            .then_with(|| (Reverse(self.key()), self.rank).cmp(&(Reverse(other.key()), other.rank)))
    }
}

impl PartialOrd for Active {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Active {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl Eq for Active {}

pub(super) struct Merge {
    range: KeyRange,
    active: BinaryHeap<Active>,
    /// Runs whose first key the merge has not reached, by that key. Sorted uploads keep most runs here.
    waiting: VecDeque<(Key, usize, Cursor)>,
    fetch_bytes: u64,
}

impl Merge {
    /// `runs` are in the order of upload.
    pub async fn open(staging: &Staging, runs: &[Run], range: KeyRange) -> Result<Self> {
        let overlapping = runs.iter().filter(|run| range.overlaps(&run.first, &run.last));
        let opening: Vec<_> = overlapping.map(|run| Cursor::open(staging, run, &range)).collect();
        let cursors: Vec<Cursor> =
            stream::iter(opening).buffered(super::indexes_at_once(runs)).try_collect().await?;
        let depth = deepest_overlap(cursors.iter().filter_map(Cursor::span));
        let ranked = cursors.into_iter().enumerate();
        let mut waiting: Vec<_> =
            ranked.filter_map(|(rank, cursor)| Some((cursor.span()?.0.clone(), rank, cursor))).collect();
        waiting.sort_by(|a, b| a.0.cmp(&b.0));
        let fetch_bytes = (FETCH_BUDGET / (2 * depth + RUNS_AHEAD) as u64).clamp(1, MAX_FETCH_BYTES);
        waiting
            .iter_mut()
            .take(depth + RUNS_AHEAD)
            .for_each(|(_, _, cursor)| cursor.fetch_ahead(fetch_bytes));
        Ok(Self { range, active: BinaryHeap::new(), waiting: waiting.into(), fetch_bytes })
    }

    #[inline]
    fn next_run_is_due(&self) -> bool {
        self.waiting.front().is_some_and(|(first, ..)| {
            self.active.peek().is_none_or(|top| (first.0, first.1.as_str()) <= top.key())
        })
    }

    async fn activate(&mut self) -> Result<()> {
        let Some((_, rank, cursor)) = self.waiting.pop_front() else { return Ok(()) };
        self.waiting
            .iter_mut()
            .take(RUNS_AHEAD)
            .for_each(|(_, _, cursor)| cursor.fetch_ahead(self.fetch_bytes));
        self.enter_next_block(rank, Box::new(cursor)).await
    }

    async fn enter_next_block(&mut self, rank: usize, mut cursor: Box<Cursor>) -> Result<()> {
        if cursor.next_block(self.fetch_bytes).await? {
            let mut active = Active { prefix: 0, rank, at: 0, cursor };
            active.move_to(0);
            self.active.push(active);
        }
        Ok(())
    }

    /// The next changes, all of one type; none at the end of the range.
    pub async fn next_batch(&mut self) -> Result<Option<Batch>> {
        let (mut batch, mut weight, mut previous) = (Batch::default(), 0, 0);
        loop {
            while self.next_run_is_due() {
                self.activate().await?;
            }
            let Some(mut top) = self.active.peek_mut() else { break };
            let (ordinal, id) = top.key();
            let latest = batch.len().checked_sub(1);
            // A batch ends only before a new key, so an overridden change always follows its winner here.
            let overridden = latest.is_some_and(|latest| top.prefix == previous && batch.id(latest) == id);
            if !overridden && !self.range.is_before(ordinal, id) {
                let full = latest
                    .is_some_and(|latest| weight >= BATCH_WEIGHT || batch.head(latest).ordinal != ordinal);
                if full || self.range.is_beyond(ordinal, id) {
                    break;
                }
                if batch.len() == 256 {
                    batch.text.reserve(BATCH_WEIGHT);
                }
                let change = top.cursor.batch.get(top.at);
                weight += change.weight();
                previous = top.prefix;
                batch.push(change);
            }
            let next = top.at + 1;
            if next < top.cursor.batch.len() {
                top.move_to(next);
            } else {
                // Off the heap first: a cursor between blocks has no key to be compared by.
                let Active { rank, cursor, .. } = PeekMut::pop(top);
                self.enter_next_block(rank, cursor).await?;
            }
        }
        Ok((batch.len() > 0).then_some(batch))
    }
}

/// The most spans that share a key.
pub(super) fn deepest_overlap<'a>(spans: impl Iterator<Item = (&'a Key, &'a Key)>) -> usize {
    let mut edges: Vec<_> = spans.flat_map(|(first, last)| [(first, false), (last, true)]).collect();
    edges.sort_unstable();
    let depths = edges.iter().scan(0, |depth, (_, ends)| {
        *depth = if *ends { *depth - 1 } else { *depth + 1 };
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}
