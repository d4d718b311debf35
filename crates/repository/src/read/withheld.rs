//! Leaving withheld records out of a view.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use underlay_protocol::{RecordHash, SetKind};

use super::{AHEAD, Batch, Batches, Position, Selection, View};
use crate::{Result, Subtree};

/// A record that may not be served. Its hash fixes its type and id, which say where to look for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WithheldRecord {
    pub position: Position,
    pub hash: RecordHash,
}

pub(super) struct HiddenRecord {
    pub position: Position,
    pub set: SetKind,
    pub size: u64,
    pub leaf: Subtree,
}

/// The withheld records that one view holds, in order. Cheap to clone.
#[derive(Clone, Default)]
pub struct Hidden(Arc<[HiddenRecord]>);

impl View {
    /// Looks for each of these records.
    pub async fn find_withheld(&self, withheld: &[WithheldRecord]) -> Result<Hidden> {
        let look = |at: usize| async move {
            let WithheldRecord { position, hash } = &withheld[at];
            let found = self.find(&position.slug, &position.id).await?;
            Result::Ok(found.filter(|found| found.first().hash() == *hash).map(|found| HiddenRecord {
                position: position.clone(),
                set: found.set,
                size: found.first().size(),
                leaf: Subtree { level: 0, node: found.leaf.as_child(found.leaf.hash()), last: false },
            }))
        };
        let found: Vec<_> = stream::iter(0..withheld.len()).map(look).buffered(AHEAD).try_collect().await?;
        let mut found: Vec<_> = found.into_iter().flatten().collect();
        found.sort_by(|a, b| a.position.cmp(&b.position));
        Ok(Hidden(found.into()))
    }

    /// This view without the records that `find_withheld` found in it.
    pub fn hiding(self, hidden: Hidden) -> Self {
        Self { hidden, ..self }
    }

    pub fn hides(&self, slug: &str, id: &str) -> bool {
        self.hidden.contains(slug, id)
    }
}

impl Hidden {
    pub(super) fn within<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = &'a HiddenRecord> {
        self.0.iter().filter(|record| selection.has(&record.position))
    }

    pub(super) fn any_in(&self, leaf: &Subtree) -> bool {
        self.0.iter().any(|record| record.leaf.node.hash == leaf.node.hash)
    }

    pub(super) fn contains(&self, slug: &str, id: &str) -> bool {
        self.0
            .binary_search_by(|record| (&*record.position.slug, &*record.position.id).cmp(&(slug, id)))
            .is_ok()
    }

    /// The runs of a batch that are not hidden.
    pub(super) fn split(&self, mut batch: Batch) -> Vec<Batch> {
        let mut runs = Vec::new();
        while !batch.is_empty() {
            let shown = batch.items().take_while(|item| !self.contains(item.slug(), &item.id())).count();
            if shown == 0 {
                batch.advance(1);
            } else {
                runs.push(batch.split_to(shown));
            }
        }
        runs
    }

    pub(super) fn remove_from(&self, batches: Batches) -> Batches {
        if self.0.is_empty() {
            return batches;
        }
        let hidden = self.clone();
        batches.map_ok(move |batch| stream::iter(hidden.split(batch)).map(Ok)).try_flatten().boxed()
    }
}
