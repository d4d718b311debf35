//! Prolly trees: their nodes, the boundary rule, and building levels from leaves.

mod builder;
mod interior;
mod leaf;
mod levels;
mod shape;

use serde::{Deserialize, Serialize};

pub use builder::TreeBuilder;
pub use interior::{Child, Interior};
pub use leaf::{Leaf, LeafBuilder};
pub use levels::Levels;
pub use shape::{Shape, trailing_zeros};

use crate::NodeHash;

/// A tree as a set names it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tree {
    pub root: Option<NodeHash>,
    pub count: u64,
    pub bytes: u64,
}

impl From<&Child> for Tree {
    fn from(root: &Child) -> Self {
        Self { root: Some(root.hash), count: root.count, bytes: root.bytes }
    }
}

/// The largest count or size that JSON numbers hold exactly.
const MAX_TOTAL: u64 = (1 << 53) - 1;

/// A node's text that is not canonical, or breaks a rule that one node can break.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadNode(&'static str);

pub enum Node {
    Leaf(Leaf),
    Interior(Interior),
}

impl Node {
    pub fn parse(bytes: Vec<u8>) -> Result<Self, BadNode> {
        let text = String::from_utf8(bytes).map_err(|_| BadNode("the node is not UTF-8"))?;
        if text.ends_with(leaf::CLOSE) {
            Leaf::parse(text).map(Self::Leaf)
        } else {
            Interior::parse(&text).map(Self::Interior)
        }
    }
}
