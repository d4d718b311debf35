//! A range's merged changes, with a view of what is coming so that leaves can be fetched ahead.

use std::{collections::VecDeque, sync::Arc};

use tokio::sync::mpsc;
use underlay_repository::task::Task;
use underlay_store::Result;

use super::merge::Merge;
use crate::{
    KeyRange, Run, Staging,
    batch::{Batch, Change},
};

const BATCHES_AHEAD: usize = 8;

pub(crate) struct Changes {
    batches: mpsc::Receiver<Batch>,
    merging: Option<Task<Result<()>>>,
    /// The batch being applied, then those that have arrived since.
    window: VecDeque<Arc<Batch>>,
}

impl Changes {
    pub async fn open(staging: &Staging, runs: &[Run], range: KeyRange) -> Result<Self> {
        let mut merge = Merge::open(staging, runs, range).await?;
        let (sender, batches) = mpsc::channel(2);
        let merging = Task::spawn(async move {
            while let Some(batch) = merge.next_batch().await?
                && sender.send(batch).await.is_ok()
            {
                tokio::task::yield_now().await;
            }
            Ok(())
        });
        Ok(Self { batches, merging: Some(merging), window: VecDeque::new() })
    }

    /// The batch to apply; none at the end.
    pub async fn current(&mut self) -> Result<Option<Arc<Batch>>> {
        if self.window.is_empty() {
            match (self.batches.recv().await, &mut self.merging) {
                (Some(batch), _) => self.window.push_back(Arc::new(batch)),
                // The channel also closes when the merge fails, which must not look like the end.
                (None, merging) => {
                    if let Some(merging) = merging.take() {
                        merging.await?;
                    }
                }
            }
        }
        while self.window.len() < BATCHES_AHEAD
            && let Ok(batch) = self.batches.try_recv()
        {
            self.window.push_back(Arc::new(batch));
        }
        Ok(self.window.front().cloned())
    }

    pub fn finish_batch(&mut self) {
        self.window.pop_front();
    }

    /// The known changes of a type above `id`, in order.
    pub fn above<'a>(&'a self, ordinal: u32, id: &'a str) -> impl Iterator<Item = Change<'a>> {
        let of_type = self.window.iter().take_while(move |batch| batch.head(0).ordinal == ordinal);
        of_type.flat_map(|batch| (batch.first_above(id)..batch.len()).map(|index| batch.get(index)))
    }
}
