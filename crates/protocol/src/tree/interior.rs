//! Interior nodes.

use serde::{Deserialize, Serialize};

use super::{BadNode, MAX_TOTAL, Shape};
use crate::{MAX_ID_BYTES, NodeHash, names::is_record_id};

/// What a parent states about a node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Row", into = "Row")]
pub struct Child {
    pub last_key: String,
    pub hash: NodeHash,
    pub count: u64,
    pub bytes: u64,
}

type Row = (String, NodeHash, u64, u64);

impl From<Row> for Child {
    fn from((last_key, hash, count, bytes): Row) -> Self {
        Self { last_key, hash, count, bytes }
    }
}

impl From<Child> for Row {
    fn from(child: Child) -> Self {
        (child.last_key, child.hash, child.count, child.bytes)
    }
}

#[derive(Serialize, Deserialize)]
enum Tag {
    #[serde(rename = "node")]
    Node,
}

/// A node above the leaves. It has at least one child.
// The fields are in canonical order, and serde_json spells strings and integers canonically.
#[derive(Serialize, Deserialize)]
pub struct Interior {
    #[serde(rename = "e")]
    children: Vec<Child>,
    #[serde(rename = "l")]
    level: u8,
    t: Tag,
}

impl Interior {
    pub(super) fn new(level: u8, children: Vec<Child>) -> Self {
        Self { children, level, t: Tag::Node }
    }

    pub(super) fn parse(text: &str) -> Result<Self, BadNode> {
        // A child's row holds a key, each byte of which may take six, and under 128 bytes more.
        if text.len() > Shape::V2.max_children * (6 * MAX_ID_BYTES + 128) {
            return Err(BadNode("the node is longer than any valid one"));
        }
        let node: Self = serde_json::from_str(text).map_err(|_| BadNode("the text is not a tree node"))?;
        let total = |of: fn(&Child) -> u64| node.children.iter().map(of).fold(0, u64::saturating_add);
        let problem = if node.text() != text {
            "the node is not canonical"
        } else if !(1..64).contains(&node.level)
            || !(1..=Shape::V2.max_children).contains(&node.children.len())
        {
            "the node's level or number of children is out of range"
        } else if !node.children.is_sorted_by(|a, b| a.last_key < b.last_key) {
            "the node's keys do not increase"
        } else if node.children.iter().any(|child| child.count == 0 || !is_record_id(&child.last_key)) {
            "a child is empty or has an invalid key"
        } else if total(|child| child.count).max(total(|child| child.bytes)) > MAX_TOTAL {
            "the node's totals are out of range"
        } else {
            return Ok(node);
        };
        Err(BadNode(problem))
    }

    pub fn level(&self) -> u8 {
        self.level
    }

    pub fn children(&self) -> &[Child] {
        &self.children
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("a node is plain data")
    }

    /// What a parent would state about this node, given its hash.
    pub fn as_child(&self, hash: NodeHash) -> Child {
        Child {
            last_key: self.children.last().map(|child| child.last_key.clone()).unwrap_or_default(),
            hash,
            count: self.children.iter().map(|child| child.count).sum(),
            bytes: self.children.iter().map(|child| child.bytes).sum(),
        }
    }
}
