//! Reading entries in order, a little ahead of the caller, and merging two such reads.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};

use super::{
    AHEAD, Batch, Reader,
    search::first_above,
    walk::{Nodes, Source},
};
use crate::{Result, Subtree, task::Task};

/// About the most that the leaves fetched ahead by one scan may hold.
const AHEAD_BYTES: u64 = 8 << 20;

/// None of them is empty.
pub type Batches = BoxStream<'static, Result<Batch>>;

/// What a scan reads.
#[derive(Debug, Clone, Copy)]
pub struct Fetch {
    /// The records as well as their entries.
    pub records: bool,
    /// How many the caller expects to take. More can be taken, but nothing beyond is read ahead.
    pub count: u64,
}

impl Fetch {
    pub const ALL_ENTRIES: Self = Self { records: false, count: u64::MAX };
    /// One leaf at a time, where what a parent states may hide how large its leaves are.
    pub(super) const WARILY: Self = Self { records: false, count: 1 };
    pub const ALL_RECORDS: Self = Self { records: true, count: u64::MAX };
}

struct Coming {
    count: u64,
    bytes: u64,
    batch: Task<Result<Batch>>,
}

struct Scan {
    reader: Reader,
    leaves: Nodes,
    /// Its count is of the entries still expected after the current leaf.
    fetch: Fetch,
    current: Option<Batch>,
    coming: VecDeque<Coming>,
}

async fn open_leaf(reader: Reader, source: Arc<Source>, subtree: Subtree, fetch: Fetch) -> Result<Batch> {
    let leaf = reader.leaf(&subtree).await?;
    let entries = source.after.as_ref().map_or(0, |after| first_above(&leaf, after))..leaf.count();
    if fetch.records {
        let expected = fetch.count.clamp(1, entries.len() as u64) as usize;
        leaf.aim(entries.start..entries.start + expected).await?;
    }
    Ok(Batch { slug: source.slug.clone(), set: source.set, leaf, entries, text: Bytes::new() })
}

impl Scan {
    /// Starts on the next leaf, if there is one.
    async fn start(&mut self, count: u64) -> Result<bool> {
        let Some((source, subtree)) = self.leaves.try_next().await? else { return Ok(false) };
        let node = &subtree.node;
        // Only the start of a large body is held, and that compressed.
        let body_bytes = if self.fetch.records { (node.bytes / 2).min(4 << 20) } else { 0 };
        self.coming.push_back(Coming {
            count: node.count,
            bytes: node.count * (node.last_key.len() as u64 + 100) + body_bytes,
            batch: Task::spawn(open_leaf(
                self.reader.clone(),
                source,
                subtree,
                Fetch { count, ..self.fetch },
            )),
        });
        Ok(true)
    }

    async fn read_ahead(&mut self) -> Result<()> {
        loop {
            let total = |of: fn(&Coming) -> u64| self.coming.iter().map(of).sum::<u64>();
            let wanted = self.fetch.count.saturating_sub(total(|leaf| leaf.count));
            let has_room = self.coming.len() < AHEAD && total(|leaf| leaf.bytes) < AHEAD_BYTES;
            if wanted == 0 || !has_room || !self.start(wanted).await? {
                return Ok(());
            }
        }
    }

    async fn next(&mut self) -> Result<Option<Batch>> {
        let mut batch = match self.current.take() {
            Some(batch) => batch,
            None => {
                if self.coming.is_empty() {
                    self.start(self.fetch.count).await?;
                }
                let Some(coming) = self.coming.pop_front() else { return Ok(None) };
                let batch = coming.batch.await?;
                self.fetch.count = self.fetch.count.saturating_sub(batch.len() as u64);
                self.read_ahead().await?;
                batch
            }
        };
        if !self.fetch.records {
            return Ok(Some(batch));
        }
        let fetched = batch.fetch().await?;
        self.current = Some(batch).filter(|rest| !rest.is_empty());
        Ok(Some(fetched))
    }
}

impl Reader {
    /// The entries of one source after another.
    pub(super) fn scan(&self, sources: Vec<Source>, fetch: Fetch) -> Batches {
        let mut count = 0;
        let needed = sources.iter().take(AHEAD).take_while(|source| {
            count += source.tree.count;
            count - source.tree.count < fetch.count
        });
        let roots = needed.count().max(1);
        let leaves = self.leaves(sources, roots).fuse().boxed();
        let scan = Scan { reader: self.clone(), leaves, fetch, current: None, coming: VecDeque::new() };
        stream::try_unfold(scan, |mut scan| async move { Ok(scan.next().await?.map(|batch| (batch, scan))) })
            .boxed()
    }
}

/// A scan, and what is left of its latest batch.
pub(super) struct Peeked {
    batches: futures::stream::Fuse<Batches>,
    head: Option<Batch>,
}

impl Peeked {
    pub fn new(batches: Batches) -> Self {
        Self { batches: batches.fuse(), head: None }
    }

    /// Never an empty batch.
    pub async fn head(&mut self) -> Result<Option<&mut Batch>> {
        if self.head.as_ref().is_none_or(Batch::is_empty) {
            self.head = self.batches.try_next().await?;
        }
        Ok(self.head.as_mut())
    }
}

/// The entries of both in order. Where both have a key, that of `first` comes first.
pub(super) fn merge(first: Batches, second: Batches) -> Batches {
    let both = Box::new((Peeked::new(first), Peeked::new(second)));
    let merged = stream::try_unfold(both, |mut both| async move {
        let batch = match futures::try_join!(both.0.head(), both.1.head())? {
            (None, None) => return Ok(None),
            (Some(only), None) | (None, Some(only)) => only.split_to(only.len()),
            (Some(first), Some(second)) => match first.count_through(second.first().order()) {
                0 => {
                    let through = second.count_through(first.first().order());
                    let is_tie = second.leaf.key(second.entries.start + through - 1) == first.first().id()
                        && second.slug == first.slug;
                    second.split_to(through - usize::from(is_tie))
                }
                through => first.split_to(through),
            },
        };
        Ok(Some((batch, both)))
    });
    merged.boxed()
}
