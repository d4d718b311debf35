//! Reading one run's slice of a range, fetching ahead.

use std::collections::VecDeque;

use bytes::Bytes;
use underlay_repository::task::Task;
use underlay_store::{Result, Store};

use super::Block;
use crate::{Key, KeyRange, Run, Staging, batch::Batch};

pub(super) struct Cursor {
    store: Store,
    key: String,
    /// The blocks not yet decoded. `fetched` holds the first of them, and `fetching` those after.
    blocks: VecDeque<Block>,
    fetched: Bytes,
    fetching: Option<Task<Result<Bytes>>>,
    pub batch: Batch,
}

impl Cursor {
    pub async fn open(staging: &Staging, run: &Run, range: &KeyRange) -> Result<Self> {
        let blocks =
            run.blocks(staging).await?.into_iter().filter(|block| range.overlaps(&block.first, &block.last));
        Ok(Self {
            store: staging.store().clone(),
            key: staging.run_key(run.id),
            blocks: Vec::from_iter(blocks).into_boxed_slice().into_vec().into(),
            fetched: Bytes::new(),
            fetching: None,
            batch: Batch::default(),
        })
    }

    /// The first and last keys of the blocks still to come.
    pub fn span(&self) -> Option<(&Key, &Key)> {
        Some((&self.blocks.front()?.first, &self.blocks.back()?.last))
    }

    /// Starts fetching about `bytes` more, unless that is under way.
    pub fn fetch_ahead(&mut self, bytes: u64) {
        let (Some(front), None) = (self.blocks.front(), &self.fetching) else { return };
        let start = front.at.start + self.fetched.len() as u64;
        let reaching =
            self.blocks.partition_point(|block| block.at.end < start + bytes).min(self.blocks.len() - 1);
        let end = self.blocks[reaching].at.end;
        if start < end {
            let (store, key) = (self.store.clone(), self.key.clone());
            self.fetching = Some(Task::spawn(async move { store.get_range(&key, start..end).await }));
        }
    }

    /// Decodes the next block into `batch`. Returns false at the end.
    pub async fn next_block(&mut self, fetch_bytes: u64) -> Result<bool> {
        if self.fetched.is_empty() {
            self.fetch_ahead(fetch_bytes);
            let Some(fetching) = self.fetching.take() else { return Ok(false) };
            self.fetched = fetching.await?;
            self.fetch_ahead(fetch_bytes);
        }
        let Some(block) = self.blocks.pop_front() else { return Ok(false) };
        let stored = self.fetched.split_to((block.at.end - block.at.start) as usize);
        block.decode(&self.key, &stored, &mut self.batch)?;
        Ok(true)
    }
}
