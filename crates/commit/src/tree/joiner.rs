//! Joining pieces into a tree: rebuilding the seams, checking every joint, and making the interior levels.

use std::{collections::VecDeque, sync::Arc};

use underlay_protocol::tree::{Child, Levels, Tree, trailing_zeros};
use underlay_repository::{Opened, Repository, Subtree, body::StoredLeaf, task::Task};

use super::{Content, LeafWriter, Output, Piece};
use crate::{Error, Result};

pub(crate) struct Joiner {
    /// It starts at the tree's start, so everything that it closes is final.
    pub writer: LeafWriter,
    /// The latest kept subtree, until it is known whether anything follows it.
    undecided: Option<Subtree>,
    levels: Levels,
    /// The latest piece under `levels`. Its `last` says that it did not close by rule.
    previous: Option<Subtree>,
    joined: u64,
    writing: VecDeque<Task<underlay_store::Result<()>>>,
}

fn bad_joint(node: &Child, problem: &str) -> Error {
    Error::Inconsistent(format!("node {} {problem}", node.hash))
}

impl Joiner {
    pub fn new(repository: &Repository, output: &Output, content: Content) -> Self {
        Self {
            writer: LeafWriter::new(repository, output, content, true),
            undecided: None,
            levels: Levels::new(repository.shape()),
            previous: None,
            joined: 0,
            writing: VecDeque::new(),
        }
    }

    pub async fn add_kept(&mut self, subtree: Subtree) -> Result<()> {
        self.decide(true).await?;
        self.undecided = Some(subtree);
        self.collect(false).await
    }

    pub async fn add_seam(&mut self, seam: &Arc<StoredLeaf>) -> Result<()> {
        self.decide(true).await?;
        Ok(self.writer.carry(seam, 0..seam.count()).await?)
    }

    pub async fn add_built(&mut self, leaf: Child) -> Result<()> {
        self.decide(true).await?;
        if !self.writer.is_at_boundary() {
            return Err(bad_joint(&leaf, "starts where no leaf ends"));
        }
        self.writer.emit(Piece::Built(leaf));
        self.collect(false).await
    }

    /// Keeps as much of the undecided subtree as lines up with the boundaries so far, and divides the rest anew.
    async fn decide(&mut self, followed: bool) -> Result<()> {
        let mut stack = Vec::from_iter(self.undecided.take());
        while let Some(subtree) = stack.pop() {
            if !self.writer.keep(&subtree, followed) {
                match self.writer.repository.open(&subtree).await? {
                    Opened::Leaf(leaf) => self.writer.carry(&leaf, 0..leaf.count()).await?,
                    Opened::Children(children) => stack.extend(children.into_iter().rev()),
                }
            }
        }
        Ok(())
    }

    /// Moves the writer's stored pieces under the interior levels.
    pub async fn collect(&mut self, wait: bool) -> Result<()> {
        let repository = self.writer.repository.clone();
        while let Some(piece) = self.writer.next_piece(wait).await? {
            let subtree = match piece {
                Piece::Kept(subtree) => subtree,
                Piece::Built(node) => {
                    let closes =
                        repository.shape().closes(0, trailing_zeros(&node.last_key), node.count as usize);
                    Subtree { level: 0, node, last: !closes }
                }
                Piece::Seam(node) => return Err(bad_joint(&node, "is a seam that was not joined")),
            };
            match self.previous.replace(subtree.clone()) {
                Some(previous) if previous.last => {
                    return Err(bad_joint(&previous.node, "ends where no leaf may end"));
                }
                Some(previous) if previous.node.last_key >= subtree.node.last_key => {
                    return Err(bad_joint(&subtree.node, "is out of order"));
                }
                _ => self.joined += 1,
            }
            let mut stack = vec![subtree];
            while let Some(Subtree { level, node, last }) = stack.pop() {
                if let Err(node) = self.levels.push(level, node) {
                    stack
                        .extend(repository.children(&Subtree { level, node, last }).await?.into_iter().rev());
                }
            }
            self.write_nodes(64).await?;
        }
        Ok(())
    }

    /// Starts writing the new interior nodes, and waits until at most `in_flight` are left.
    async fn write_nodes(&mut self, in_flight: usize) -> Result<()> {
        for (hash, text) in self.levels.take_nodes() {
            self.writing
                .push_back(self.writer.output.write_interior(&self.writer.repository, hash, text).await);
        }
        while self.writing.len() > in_flight
            && let Some(writing) = self.writing.pop_front()
        {
            writing.await?;
        }
        Ok(())
    }

    /// The tree, once all of it is stored.
    pub async fn finish(mut self) -> Result<Tree> {
        self.decide(false).await?;
        self.writer.finish(true).await?;
        self.collect(true).await?;
        let top = self.levels.finish();
        self.write_nodes(0).await?;
        let Some(mut only) = self.previous.filter(|_| self.joined == 1) else {
            return Ok(top.map(|(_, root)| Tree::from(&root)).unwrap_or_default());
        };
        // All that is left is one subtree. The root is the lowest node that holds all of it.
        while only.level > 0
            && let Ok([child]) = <[Subtree; 1]>::try_from(self.writer.repository.children(&only).await?)
        {
            only = child;
        }
        Ok(Tree::from(&only.node))
    }
}
