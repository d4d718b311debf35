//! The serial build: entries in, root out, nothing stored.

use super::{LeafBuilder, Levels, Shape, Tree, trailing_zeros};
use crate::RecordHash;

/// Computes the root of entries given in key order, in constant memory.
pub struct TreeBuilder {
    shape: Shape,
    leaf: LeafBuilder,
    levels: Levels,
}

impl TreeBuilder {
    pub fn new(shape: Shape) -> Self {
        Self { shape, leaf: LeafBuilder::default(), levels: Levels::new(shape) }
    }

    /// Adds a record's entry or, with no hash, a file's.
    pub fn push(&mut self, key: &str, hash: Option<&RecordHash>, size: u64) {
        self.leaf.push(key, hash, size);
        if self.shape.closes(0, trailing_zeros(key), self.leaf.count()) {
            self.close_leaf();
        }
    }

    fn close_leaf(&mut self) {
        if let Some(leaf) = self.leaf.take() {
            self.levels.push_leaf(leaf.as_child(leaf.hash()));
            self.levels.take_nodes();
        }
    }

    pub fn finish(mut self) -> Tree {
        self.close_leaf();
        self.levels.finish().map(|(_, root)| Tree::from(&root)).unwrap_or_default()
    }
}
