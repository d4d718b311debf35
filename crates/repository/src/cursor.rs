//! Listing a tree's leaves in key order, reading only interior nodes.

use futures::{Stream, stream};
use underlay_protocol::tree::Tree;

use crate::{Opened, Repository, Result, Subtree};

pub struct Leaves {
    repository: Repository,
    /// What is left of the tree, the next subtree on top.
    stack: Vec<Subtree>,
    after: Option<String>,
}

impl Leaves {
    /// The leaves of `tree` that hold a key above `after`.
    pub async fn open(repository: &Repository, tree: Tree, after: Option<&str>) -> Result<Self> {
        let stack = match repository.open_tree(tree).await? {
            None => Vec::new(),
            Some((root, Opened::Leaf(_))) => vec![root],
            Some((_, Opened::Children(children))) => children.into_iter().rev().collect(),
        };
        Ok(Self { repository: repository.clone(), stack, after: after.map(str::to_owned) })
    }

    pub async fn next(&mut self) -> Result<Option<Subtree>> {
        while let Some(subtree) = self.stack.pop() {
            if self.after.as_ref().is_some_and(|after| subtree.node.last_key <= *after) {
                continue;
            }
            if subtree.level == 0 {
                return Ok(Some(subtree));
            }
            self.stack.extend(self.repository.children(&subtree).await?.into_iter().rev());
        }
        Ok(None)
    }

    pub fn into_stream(self) -> impl Stream<Item = Result<Subtree>> {
        stream::try_unfold(self, async |mut leaves| Ok(leaves.next().await?.map(|leaf| (leaf, leaves))))
    }
}
