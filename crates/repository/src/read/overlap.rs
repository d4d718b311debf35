//! Looking for a type and id that both sets of a version have.

use std::sync::Arc;

use futures::TryStreamExt;
use underlay_protocol::{SetKind, tree::Tree};

use super::{Fetch, Position, Reader, walk::Source};
use crate::{Result, Snapshot, body::StoredLeaf};

impl Reader {
    /// `base` must have no such id, and the leaves that it shares with `version` are not compared again.
    pub(crate) async fn id_in_both_sets(
        &self,
        version: &Snapshot,
        base: &Snapshot,
    ) -> Result<Option<Position>> {
        for slug in version.sets.private.types.keys() {
            let slug = slug.as_str();
            for (set, other) in [(SetKind::Private, SetKind::Public), (SetKind::Public, SetKind::Private)] {
                let (tree, was) = (version.sets[set].tree(slug), base.sets[set].tree(slug));
                let fresh = Source { unless: vec![was], ..Source::new(slug, set, tree) };
                if let Some(id) = self.first_also_in(fresh, version.sets[other].tree(slug)).await? {
                    return Ok(Some(Position { slug: slug.to_owned(), id }));
                }
                if was.root.is_none() {
                    // That was the whole tree.
                    break;
                }
            }
        }
        Ok(None)
    }

    async fn first_also_in(&self, source: Source, other: Tree) -> Result<Option<String>> {
        if other.root.is_none() {
            return Ok(None);
        }
        let mut batches = self.scan(vec![source], Fetch::WARILY);
        let (mut current, mut at) = (None::<Arc<StoredLeaf>>, 0);
        while let Some(batch) = batches.try_next().await? {
            for entry in batch.entries.clone() {
                let id = batch.leaf.key(entry);
                let leaf = match current.take().filter(|leaf| leaf.key(leaf.count() - 1) >= id) {
                    Some(leaf) => leaf,
                    None => {
                        let Some((subtree, _)) = self.descend(other, &id, 0).await? else { return Ok(None) };
                        at = 0;
                        self.leaf(&subtree).await?
                    }
                };
                at = leaf.seek(at, &id);
                if leaf.key(at) == id {
                    return Ok(Some(id.into_owned()));
                }
                current = Some(leaf);
            }
        }
        Ok(None)
    }
}
