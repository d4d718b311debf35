//! Finding the record at an offset into two interleaved trees, by the counts in their interior nodes.

use std::{borrow::Cow, sync::Arc};

use underlay_protocol::{PerSet, tree::Tree};

use super::Reader;
use crate::{Result, Subtree, body::StoredLeaf};

/// What is left of a tree: the rest of an open leaf, then whole subtrees, the next on top.
struct Rest {
    leaf: Option<(Arc<StoredLeaf>, usize)>,
    stack: Vec<Subtree>,
}

impl Rest {
    /// The last key and the count of the next piece, which is one entry or a whole subtree.
    fn piece(&self) -> Option<(Cow<'_, str>, u64)> {
        match &self.leaf {
            Some((leaf, entry)) => Some((leaf.key(*entry), 1)),
            None => self.stack.last().map(|next| (Cow::from(&next.node.last_key), next.node.count)),
        }
    }

    fn skip(&mut self) {
        match self.leaf.take() {
            Some((leaf, entry)) => self.leaf = (entry + 1 < leaf.count()).then_some((leaf, entry + 1)),
            None => drop(self.stack.pop()),
        }
    }

    /// Breaks the next piece, which must be a subtree, into smaller ones.
    async fn open(&mut self, reader: &Reader) -> Result<()> {
        match self.stack.pop() {
            Some(leaf) if leaf.level == 0 => self.leaf = Some((reader.leaf(&leaf).await?, 0)),
            Some(parent) => self.stack.extend(reader.children(&parent).await?.iter().rev().cloned()),
            None => {}
        }
        Ok(())
    }
}

impl Reader {
    /// The last of the first `count` keys of two trees that share none.
    pub(super) async fn last_of_first(&self, trees: PerSet<Tree>, mut count: u64) -> Result<String> {
        let (public, private) = futures::try_join!(self.root(trees.public), self.root(trees.private))?;
        let [mut low, mut high] =
            [public, private].map(|root| Rest { leaf: None, stack: Vec::from_iter(root) });
        let mut last = String::new();
        while count > 0 {
            if high.piece().is_some_and(|(high, _)| low.piece().is_none_or(|(low, _)| high < low)) {
                std::mem::swap(&mut low, &mut high);
            }
            let Some((key, low_count)) = low.piece() else { break };
            // Of the other tree, at most all but the last of its next piece can come before this key.
            let high_count = high.piece().map_or(1, |(_, count)| count);
            if low_count + high_count - 1 <= count {
                if *key > *last {
                    key.as_ref().clone_into(&mut last);
                }
                count -= low_count;
                low.skip();
            } else if low_count >= high_count {
                low.open(self).await?;
            } else {
                high.open(self).await?;
            }
        }
        Ok(last)
    }
}
