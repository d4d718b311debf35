//! Editing one tree: reading the base, writing leaves, and joining pieces under interior levels.

mod joiner;
mod output;
mod source;
mod writer;

pub(crate) use joiner::Joiner;
pub(crate) use output::{OpenBody, Output};
use serde::{Deserialize, Serialize};
pub(crate) use source::{Source, Step, Want};
use underlay_protocol::tree::Child;
use underlay_repository::Subtree;
pub(crate) use writer::{Content, LeafWriter, PART_BYTES};

/// A stretch of the new tree's entries.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Piece {
    /// A subtree of the base with no change in it. It may still have to be divided anew.
    Kept(Subtree),
    /// A finished leaf of the new tree, in the repository.
    Built(Child),
    /// Entries whose leaf could not be known inside one range, stored as a leaf in the staging area.
    Seam(Child),
}
