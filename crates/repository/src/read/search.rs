//! Following one path down a tree.

use std::sync::Arc;

use underlay_protocol::tree::{Leaf, Tree};

use super::Reader;
use crate::{Result, Subtree, body::StoredLeaf};

/// The first entry whose key is above `key`.
pub(super) fn first_above(leaf: &Leaf, key: &str) -> usize {
    let at = leaf.seek(0, key);
    at + usize::from(at < leaf.count() && leaf.key(at) == key)
}

/// Some of a tree's entries, counted.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub count: u64,
    pub bytes: u64,
}

impl Reader {
    /// The subtree, of at most `level`, where `key` would be, and the entries before it. None past the end.
    pub(super) async fn descend(&self, tree: Tree, key: &str, level: u8) -> Result<Option<(Subtree, Tally)>> {
        let root = self.root(tree).await?.filter(|root| *root.node.last_key >= *key);
        let (Some(mut subtree), mut before) = (root, Tally::default()) else { return Ok(None) };
        while subtree.level > level {
            let children = self.children(&subtree).await?;
            let at = children.partition_point(|child| *child.node.last_key < *key);
            for child in &children[..at] {
                before.count += child.node.count;
                before.bytes += child.node.bytes;
            }
            // The last child's key is its parent's, which is not below `key`.
            subtree = children[at].clone();
        }
        Ok(Some((subtree, before)))
    }

    /// Whether any of the trees has this very subtree.
    pub(super) async fn any_has(&self, trees: &[Tree], subtree: &Subtree) -> Result<bool> {
        for tree in trees {
            let found = self.descend(*tree, &subtree.node.last_key, subtree.level).await?;
            if found.is_some_and(|(found, _)| found.node.hash == subtree.node.hash) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The leaf that holds `key`, and its entry.
    pub(super) async fn find(&self, tree: Tree, key: &str) -> Result<Option<(Arc<StoredLeaf>, usize)>> {
        let Some((subtree, _)) = self.descend(tree, key, 0).await? else { return Ok(None) };
        let leaf = self.leaf(&subtree).await?;
        let entry = leaf.seek(0, key);
        Ok((leaf.key(entry) == key).then_some((leaf, entry)))
    }

    /// The entries whose keys are above `key`.
    pub(super) async fn tally_above(&self, tree: Tree, key: &str) -> Result<Tally> {
        let Some((subtree, before)) = self.descend(tree, key, 0).await? else { return Ok(Tally::default()) };
        let leaf = self.leaf(&subtree).await?;
        let passed = first_above(&leaf, key);
        let passed_bytes: u64 = (0..passed).map(|entry| leaf.size(entry)).sum();
        Ok(Tally {
            count: tree.count - before.count - passed as u64,
            bytes: tree.bytes - before.bytes - passed_bytes,
        })
    }
}
