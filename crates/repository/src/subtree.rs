//! Going down a stored tree one node at a time, checking each against what its parent states.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use underlay_protocol::{
    NodeHash,
    tree::{Child, Node, Tree},
};

use crate::{Error, Repository, Result, body::StoredLeaf, keys};

/// A stored node and everything below it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subtree {
    pub level: u8,
    pub node: Child,
    /// It holds its tree's last key, so its rightmost nodes may have closed for that reason alone.
    pub last: bool,
}

pub enum Opened {
    Leaf(Arc<StoredLeaf>),
    Children(Vec<Subtree>),
}

impl Repository {
    /// Reads a node that is known only by its hash.
    async fn describe(&self, hash: NodeHash, last: bool) -> Result<(Subtree, Opened)> {
        Ok(match self.read_node(hash).await? {
            Node::Leaf(leaf) => {
                let leaf = StoredLeaf::new(self.clone(), hash, leaf);
                (Subtree { level: 0, node: leaf.as_child(hash), last }, Opened::Leaf(leaf))
            }
            Node::Interior(node) => {
                let count = node.children().len();
                let children = node.children().iter().enumerate().map(|(index, child)| Subtree {
                    level: node.level() - 1,
                    node: child.clone(),
                    last: last && index + 1 == count,
                });
                (
                    Subtree { level: node.level(), node: node.as_child(hash), last },
                    Opened::Children(children.collect()),
                )
            }
        })
    }

    pub(crate) fn misdescribed(&self, hash: NodeHash) -> Error {
        Error::damaged(&self.key(keys::node(&hash)), "the node is not what its parent states")
    }

    /// Reads a tree's root node; none for an empty tree.
    pub async fn open_tree(&self, tree: Tree) -> Result<Option<(Subtree, Opened)>> {
        let Some(hash) = tree.root else { return Ok(None) };
        let (root, opened) = self.describe(hash, true).await?;
        if Tree::from(&root.node) == tree { Ok(Some((root, opened))) } else { Err(self.misdescribed(hash)) }
    }

    pub async fn open(&self, subtree: &Subtree) -> Result<Opened> {
        let (found, opened) = self.describe(subtree.node.hash, subtree.last).await?;
        if found == *subtree { Ok(opened) } else { Err(self.misdescribed(subtree.node.hash)) }
    }

    pub async fn open_leaf(&self, leaf: &Subtree) -> Result<Arc<StoredLeaf>> {
        match self.open(leaf).await? {
            Opened::Leaf(leaf) => Ok(leaf),
            Opened::Children(_) => Err(self.misdescribed(leaf.node.hash)),
        }
    }

    pub async fn children(&self, parent: &Subtree) -> Result<Vec<Subtree>> {
        match self.open(parent).await? {
            Opened::Children(children) => Ok(children),
            Opened::Leaf(_) => Err(self.misdescribed(parent.node.hash)),
        }
    }
}
