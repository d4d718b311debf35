//! What differs between two versions. Only the leaves that they do not share are read.

use std::cmp::Ordering;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};

use super::{Batch, Batches, Fetch, Selection, View, scan::Peeked};
use crate::Result;

/// What a key's entry was and is. Each batch is that one entry.
pub enum Change {
    Added(Batch),
    Updated { before: Batch, after: Batch },
    Removed(Batch),
}

impl Change {
    /// The entry as it is or, if it is gone, as it was.
    pub fn latest(&self) -> &Batch {
        match self {
            Self::Added(entry) | Self::Updated { after: entry, .. } | Self::Removed(entry) => entry,
        }
    }
}

/// Whether a record that only went from one set to the other has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moves {
    Count,
    Ignore,
}

async fn next_change(before: &mut Peeked, after: &mut Peeked, moves: Moves) -> Result<Option<Change>> {
    loop {
        let (before, after) = match futures::try_join!(before.head(), after.head())? {
            (None, None) => return Ok(None),
            (Some(before), None) => return Ok(Some(Change::Removed(before.split_to(1)))),
            (None, Some(after)) => return Ok(Some(Change::Added(after.split_to(1)))),
            (Some(before), Some(after)) => (before, after),
        };
        let comparable = before.slug == after.slug && (moves == Moves::Ignore || before.set == after.set);
        let pairs = before.items().zip(after.items());
        let same = pairs.take_while(|(a, b)| comparable && a.hash_hex() == b.hash_hex() && a.id() == b.id());
        let same = same.count();
        if same > 0 {
            before.advance(same);
            after.advance(same);
            continue;
        }
        return Ok(Some(match before.first().order().cmp(&after.first().order()) {
            Ordering::Less => Change::Removed(before.split_to(1)),
            Ordering::Greater => Change::Added(after.split_to(1)),
            Ordering::Equal => Change::Updated { before: before.split_to(1), after: after.split_to(1) },
        }));
    }
}

pub(super) fn compare(before: Batches, after: Batches, moves: Moves) -> BoxStream<'static, Result<Change>> {
    let sides = Box::new((Peeked::new(before), Peeked::new(after)));
    let changes = stream::try_unfold(sides, move |mut sides| async move {
        Ok(next_change(&mut sides.0, &mut sides.1, moves).await?.map(|change| (change, sides)))
    });
    changes.boxed()
}

impl View {
    /// The entries of this view's leaves that `other` does not have too.
    fn unshared(&self, other: Option<&Self>, selection: &Selection, moves: Moves) -> Batches {
        self.scan(selection, Fetch::ALL_ENTRIES, |source| {
            let Some(trees) = other.map(|other| other.trees(&source.slug)) else { return };
            source.unless = match moves {
                Moves::Count => vec![trees[source.set]],
                Moves::Ignore => vec![trees.public, trees.private],
            };
        })
    }

    /// The changes from `base` to this view, by type and then id. Hidden records are among them.
    pub fn changes(
        &self,
        base: Option<&Self>,
        selection: &Selection,
        moves: Moves,
    ) -> BoxStream<'static, Result<Change>> {
        let before = base.map(|base| base.unshared(Some(self), selection, moves));
        compare(
            before.unwrap_or_else(|| stream::empty().boxed()),
            self.unshared(base, selection, moves),
            moves,
        )
    }
}
