//! The planner: estimates where a commit's work lies, and cuts the key space into ranges of equal work.
//!
//! Work is counted in records handled. It reads the runs' indexes and the upper levels of the base, no more.
//! The estimate decides only how well the work is shared: any cuts give the same result.

use futures::{StreamExt, TryStreamExt, stream};
use underlay_protocol::SetKind;
use underlay_repository::{Opened, Result, Subtree};

use crate::{
    Commit, Key, KeyRange, Run,
    commit::Fate,
    run::{Block, indexes_at_once},
};

/// A record of this size counts as one; larger ones count as more.
const RECORD_BYTES: u64 = 4096;
/// So does this much of the runs' indexes, which a job holds in memory for its range.
const INDEX_BYTES: u64 = 32;
/// The planner keeps about this many samples, whatever the size of the commit.
const SAMPLES: u64 = 100_000;

/// When and how finely commits are divided.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Division {
    /// Up to this much work is one range.
    pub above: u64,
    /// More is cut into ranges of about this much.
    pub per_range: u64,
}

impl Default for Division {
    fn default() -> Self {
        Self { above: 2_000_000, per_range: 1_000_000 }
    }
}

fn weigh(records: u64, bytes: u64) -> f64 {
    records.max(bytes / RECORD_BYTES) as f64
}

fn weigh_run(run: &Run) -> f64 {
    weigh(run.changes.max(run.index_bytes() / INDEX_BYTES), run.bytes)
}

fn weigh_block(block: &Block) -> f64 {
    let row_bytes = (block.first.1.len() + block.last.1.len()) as u64;
    weigh(block.changes.max(row_bytes / INDEX_BYTES), block.bytes)
}

/// A base tree as a row of subtrees, each small beside a range, and the changes expected in each.
struct Cells {
    cells: Vec<Subtree>,
    /// The entries before each cell, and the total at the end.
    ranks: Vec<u64>,
    /// Where changes per entry rise and fall, from one cell to the next.
    steps: Vec<f64>,
}

impl Cells {
    fn new(cells: Vec<Subtree>) -> Self {
        let mut ranks = vec![0];
        cells.iter().for_each(|cell| ranks.push(ranks[ranks.len() - 1] + cell.node.count));
        Self { steps: vec![0.0; ranks.len()], cells, ranks }
    }

    /// Spreads a block's changes evenly over the entries that it spans.
    fn expect(&mut self, block: &Block) {
        let Some(last_cell) = self.cells.len().checked_sub(1) else { return };
        let cell = |key: &Key| self.cells.partition_point(|cell| cell.node.last_key < key.1).min(last_cell);
        let (from, to) = (cell(&block.first), cell(&block.last) + 1);
        let density = block.changes as f64 / (self.ranks[to] - self.ranks[from]) as f64;
        self.steps[from] += density;
        self.steps[to] -= density;
    }

    /// The work that the base adds to the changes' own: each cell's last key, with the records carried over.
    fn work(self, sweep: bool, leaf_entries: f64) -> impl Iterator<Item = (String, f64)> {
        self.cells.into_iter().zip(self.steps).scan(0.0, move |density, (Subtree { node, .. }, step)| {
            *density += step;
            // A change drags its whole leaf along.
            let touched = if sweep { 1.0 } else { (*density * leaf_entries).min(1.0) };
            Some((node.last_key, (touched - *density).max(0.0) * weigh(node.count, node.bytes)))
        })
    }
}

impl Commit {
    fn leaf_entries(&self) -> f64 {
        // A random key is likelier to fall in a long leaf, which doubles the mean.
        f64::from(2u32 << self.repository.shape().leaf_bits)
    }

    fn run_work(&self) -> f64 {
        self.request.runs.iter().map(weigh_run).sum()
    }

    /// A generous estimate of the work, which reads nothing.
    pub fn rough_work(&self) -> u64 {
        let changes = self.request.runs.iter().map(|run| run.changes).sum::<u64>() as f64;
        let carried = |fate: &Fate, set| {
            let tree = fate.base[set];
            let touched = if fate.sweep[set] {
                1.0
            } else {
                (changes * self.leaf_entries() / tree.count.max(1) as f64).min(1.0)
            };
            touched * weigh(tree.count, tree.bytes)
        };
        let trees =
            (0..).zip(&self.fates).flat_map(|(ordinal, fate)| SetKind::BOTH.map(|set| (ordinal, fate, set)));
        let carried: f64 = trees
            .filter(|&(ordinal, fate, set)| self.may_read(ordinal, fate, set))
            .map(|(_, fate, set)| carried(fate, set))
            .sum();
        (self.run_work() + carried) as u64
    }

    fn may_read(&self, ordinal: u32, fate: &Fate, set: SetKind) -> bool {
        fate.sweep[set] || self.request.runs.iter().any(|run| (run.first.0..=run.last.0).contains(&ordinal))
    }

    /// Ranges that cover every key, in order.
    pub async fn plan(&self, division: Division) -> crate::Result<Vec<KeyRange>> {
        let rough = self.rough_work();
        if rough <= division.above {
            return Ok(KeyRange::between(&[]));
        }
        let mut bases = Vec::new();
        for (ordinal, fate) in (0..).zip(&self.fates) {
            let cells = |set| self.cells(ordinal, fate, set, (division.per_range / 16).max(rough / SAMPLES));
            let (public, private) = futures::try_join!(cells(SetKind::Public), cells(SetKind::Private))?;
            bases.push([public, private]);
        }
        let mut samples = self.sample_runs(&mut bases).await?;
        for ((ordinal, fate), cells) in (0..).zip(&self.fates).zip(bases) {
            for (set, cells) in SetKind::BOTH.into_iter().zip(cells) {
                samples.extend(
                    cells
                        .work(fate.sweep[set], self.leaf_entries())
                        .map(|(id, work)| (Key(ordinal, id), work)),
                );
            }
        }
        Ok(KeyRange::between(&cut(samples, division)))
    }

    /// Opens a base tree until its subtrees are leaves or hold at most `max_work`.
    async fn cells(&self, ordinal: u32, fate: &Fate, set: SetKind, max_work: u64) -> Result<Cells> {
        let tree = if self.may_read(ordinal, fate, set) { fate.base[set] } else { Default::default() };
        let mut cells = match self.repository.open_tree(tree).await? {
            None => Vec::new(),
            Some((root, Opened::Leaf(_))) => vec![root],
            Some((_, Opened::Children(children))) => children,
        };
        let too_large =
            |cell: &Subtree| cell.level > 0 && weigh(cell.node.count, cell.node.bytes) > max_work as f64;
        while cells.iter().any(too_large) {
            let open = |cell: Subtree| async move {
                if too_large(&cell) { self.repository.children(&cell).await } else { Ok(vec![cell]) }
            };
            cells = stream::iter(cells).map(open).buffered(32).try_concat().await?;
        }
        Ok(Cells::new(cells))
    }

    /// Keys of the runs, each with the work since that run's sample before it.
    async fn sample_runs(&self, bases: &mut [[Cells; 2]]) -> Result<Vec<(Key, f64)>> {
        let grain = self.run_work() / SAMPLES as f64;
        let mut samples = Vec::new();
        let reading: Vec<_> = self.request.runs.iter().map(|run: &Run| run.blocks(&self.staging)).collect();
        let mut indexes = stream::iter(reading).buffered(indexes_at_once(&self.request.runs));
        while let Some(blocks) = indexes.try_next().await? {
            let (mut work, count) = (0.0, blocks.len());
            for (index, block) in blocks.into_iter().enumerate() {
                bases[block.first.0 as usize].iter_mut().for_each(|cells| cells.expect(&block));
                work += weigh_block(&block);
                if work >= grain || index + 1 == count {
                    samples.push((block.last, std::mem::take(&mut work)));
                }
            }
        }
        Ok(samples)
    }
}

fn cut(mut samples: Vec<(Key, f64)>, division: Division) -> Vec<Key> {
    let total: f64 = samples.iter().map(|(_, work)| work).sum();
    if total.round() <= division.above as f64 {
        return Vec::new();
    }
    let ranges = (total / division.per_range.max(1) as f64).round().max(2.0);
    samples.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    samples.pop();
    let (mut cuts, mut done) = (Vec::new(), 0.0);
    let share = |done: f64| (done / total * ranges).floor().min(ranges - 1.0);
    for (key, work) in samples {
        if share(done + work) > share(done) && cuts.last() != Some(&key) {
            cuts.push(key);
        }
        done += work;
    }
    cuts
}
