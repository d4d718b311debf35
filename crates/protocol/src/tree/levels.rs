//! Builds the interior levels over a sequence of leaves and whole subtrees.
//!
//! Invariants:
//! - `open[i]` holds the level-`i` nodes that have no parent yet, and every one of them lies to the right of
//!   everything in `open[i + 1]`.
//! - A parent that is due closes only when something follows it. So no node is ever made above the root,
//!   which is the only node of the lowest level that has just one.

use super::{Child, Interior, Shape, trailing_zeros};
use crate::NodeHash;

pub struct Levels {
    shape: Shape,
    open: Vec<Vec<Child>>,
    /// The trailing zeros of the last key so far, which is also the last key of each parent about to close.
    zeros: u8,
    made: Vec<(NodeHash, String)>,
}

impl Levels {
    pub fn new(shape: Shape) -> Self {
        Self { shape, open: Vec::new(), zeros: 0, made: Vec::new() }
    }

    /// Adds the next node, if a node of its level may start here: every level up to its own must be at a
    /// boundary. A refused node comes back, for the caller to add its children.
    pub fn push(&mut self, level: u8, child: Child) -> Result<(), Child> {
        let level = usize::from(level);
        if self.open.len() <= level {
            self.open.resize_with(level + 1, Vec::new);
        }
        let mut at = 0;
        while let Some(waiting) = self.open.get(at).map(Vec::len) {
            if waiting > 0 {
                if self.shape.closes(at as u8 + 1, self.zeros, waiting) {
                    self.close(at);
                } else if at < level {
                    return Err(child);
                } else {
                    break;
                }
            }
            at += 1;
        }
        self.zeros = trailing_zeros(&child.last_key);
        self.open[level].push(child);
        Ok(())
    }

    pub fn push_leaf(&mut self, leaf: Child) {
        self.push(0, leaf).expect("there is no level below a leaf to refuse it");
    }

    fn close(&mut self, level: usize) {
        let node = Interior::new(level as u8 + 1, std::mem::take(&mut self.open[level]));
        let text = node.text();
        let hash = NodeHash::of(text.as_bytes());
        if self.open.len() == level + 1 {
            self.open.push(Vec::new());
        }
        self.open[level + 1].push(node.as_child(hash));
        self.made.push((hash, text));
    }

    /// Closes what is still open, and returns the top node with its level; none if nothing was added.
    /// The top node is the root, unless it is a subtree that was added whole and has a single child.
    pub fn finish(&mut self) -> Option<(u8, Child)> {
        let mut level = 0;
        loop {
            let waiting = self.open.get(level)?.len();
            if waiting == 1 && self.open[level + 1..].iter().all(Vec::is_empty) {
                return self.open[level].pop().map(|child| (level as u8, child));
            }
            if waiting > 0 {
                self.close(level);
            }
            level += 1;
        }
    }

    /// Takes the hash and text of each node made since the last call, children before parents.
    pub fn take_nodes(&mut self) -> Vec<(NodeHash, String)> {
        std::mem::take(&mut self.made)
    }
}
