//! Checks that stored trees are the ones that their entries build.
//!
//! That holds exactly when keys increase, no node runs past a boundary, every node but the last of its level ends
//! at one, and the root is a leaf or has several children. Each of these is about one node and its place, so
//! a subtree that a sound base has in as good a place need not be opened.

use std::{pin::pin, sync::Arc};

use futures::{Stream, StreamExt, stream};
use underlay_protocol::{
    TypeSlug,
    tree::{Tree, trailing_zeros},
};

use super::{
    Checker, Problems,
    checker::at_once,
    leaf::{Checked, Facts},
};
use crate::{Error, ErrorKind, Result, Subtree, keys, task::Task};

/// A tree to check, less what it shares with some that are checked already.
pub(super) struct Wanted {
    /// None for a file tree.
    pub slug: Option<TypeSlug>,
    pub tree: Tree,
    pub bases: Vec<Tree>,
}

struct Placed {
    subtree: Subtree,
    /// The key before its first. It is empty, as no key is, at the start of the tree.
    after: String,
    is_last: bool,
}

impl Placed {
    fn root(subtree: Subtree) -> Self {
        Self { subtree, after: String::new(), is_last: true }
    }

    fn child(&self, children: &[Subtree], at: usize) -> Self {
        let after = at.checked_sub(1).map_or(&self.after, |before| &children[before].node.last_key);
        Self {
            subtree: children[at].clone(),
            after: after.clone(),
            is_last: self.is_last && at + 1 == children.len(),
        }
    }

    fn damaged(&self, problem: &str) -> Error {
        Error::damaged(&keys::node(&self.subtree.node.hash), problem)
    }
}

struct Walk {
    checker: Checker,
    wanted: Arc<Wanted>,
    is_open: bool,
    /// What is left, the next subtree on top.
    stack: Vec<Placed>,
}

impl Walk {
    /// After an error it goes on beside the node that had it.
    async fn next_leaf(&mut self) -> Result<Option<Placed>> {
        if !std::mem::replace(&mut self.is_open, true) && !self.wanted.bases.contains(&self.wanted.tree) {
            self.stack.extend(self.checker.reader.root(self.wanted.tree).await?.map(Placed::root));
        }
        while let Some(placed) = self.stack.pop() {
            // What was sound lower down in the base need not be sound as a root.
            let is_top = placed.subtree.level > 0 && Some(placed.subtree.node.hash) == self.wanted.tree.root;
            if !is_top && self.is_shared(&placed).await? {
                continue;
            }
            if placed.subtree.level == 0 {
                return Ok(Some(placed));
            }
            let children = self.checker.reader.children(&placed.subtree).await?;
            self.check_interior(&placed, &children)?;
            self.stack.extend((0..children.len()).rev().map(|at| placed.child(&children, at)));
        }
        Ok(None)
    }

    fn check_interior(&self, placed: &Placed, children: &[Subtree]) -> Result<()> {
        let shape = self.checker.repository.shape();
        let closes = |len: usize| {
            shape.closes(placed.subtree.level, trailing_zeros(&children[len - 1].node.last_key), len)
        };
        let problem = if children[0].node.last_key <= placed.after {
            "the node's keys do not follow those before it"
        } else if (1..children.len()).any(closes) {
            "the node runs past a boundary"
        } else if !placed.is_last && !closes(children.len()) {
            "the node ends before a boundary"
        } else if children.len() == 1 && Some(placed.subtree.node.hash) == self.wanted.tree.root {
            "the root has only one child"
        } else {
            return Ok(());
        };
        Err(placed.damaged(problem))
    }

    async fn is_shared(&self, placed: &Placed) -> Result<bool> {
        for base in &self.wanted.bases {
            match self.counterpart(*base, &placed.subtree).await {
                Ok(Some(was))
                    if was.subtree == placed.subtree
                        && was.after >= placed.after
                        && (placed.is_last || !was.is_last) =>
                {
                    return Ok(true);
                }
                // Damage to the base only means that it vouches for nothing.
                Err(error) if !matches!(error.kind, ErrorKind::Missing | ErrorKind::Damaged) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// The subtree of `base`, at the same level if it has one, where the other's last key would be.
    async fn counterpart(&self, base: Tree, other: &Subtree) -> Result<Option<Placed>> {
        let (reader, key) = (&self.checker.reader, &other.node.last_key);
        let Some(root) = reader.root(base).await?.filter(|root| root.node.last_key >= *key) else {
            return Ok(None);
        };
        let mut placed = Placed::root(root);
        while placed.subtree.level > other.level {
            let children = reader.children(&placed.subtree).await?;
            placed = placed.child(&children, children.partition_point(|child| child.node.last_key < *key));
        }
        Ok(Some(placed))
    }
}

impl Checker {
    /// The leaves that no base vouches for, each checked in its place, and what is wrong on the way to them.
    pub(super) fn fresh_leaves(
        &self,
        trees: Vec<Wanted>,
    ) -> impl Stream<Item = Checked<Arc<Facts>>> + Send + use<> {
        let checker = self.clone();
        let walks = stream::iter(trees).flat_map(move |wanted| {
            let walk =
                Walk { checker: checker.clone(), wanted: wanted.into(), is_open: false, stack: Vec::new() };
            stream::unfold(walk, |mut walk| async move {
                let placed = walk.next_leaf().await.transpose()?;
                let (checker, wanted) = (walk.checker.clone(), walk.wanted.clone());
                let check = Task::spawn(async move { checker.placed_leaf(&wanted, placed?).await });
                Some((check, walk))
            })
        });
        walks.buffered(2 * at_once()).boxed()
    }

    pub(super) async fn trees(&self, trees: Vec<Wanted>, problems: &mut Problems) -> Result<()> {
        let mut leaves = pin!(self.fresh_leaves(trees));
        while !problems.is_full()
            && let Some(checked) = leaves.next().await
        {
            checked
                .err()
                .into_iter()
                .flat_map(|faults| faults.0)
                .try_for_each(|fault| problems.add(fault))?;
        }
        Ok(())
    }

    async fn placed_leaf(&self, wanted: &Wanted, placed: Placed) -> Checked<Arc<Facts>> {
        let node = &placed.subtree.node;
        let facts = match self.leaf(node.hash).await {
            Err(mut faults) if wanted.slug.is_some() && faults.0[0].key == keys::node(&node.hash) => {
                // Without its leaf, all that can be said of a body is whether it is there.
                let body = keys::body(&node.hash);
                if !self.repository.store().has(&body).await? {
                    faults.0.push(Error::missing(&body));
                }
                return Err(faults);
            }
            checked => checked?,
        };
        let closes = self.repository.shape().closes(0, trailing_zeros(&node.last_key), node.count as usize);
        let problem = if facts.node != *node {
            return Err(self.repository.misdescribed(node.hash).into());
        } else if facts.slug != wanted.slug {
            "the leaf's entries are not of its tree's type"
        } else if facts.first_key <= placed.after {
            "the leaf's keys do not follow those before it"
        } else if !closes && !placed.is_last {
            "the leaf ends before a boundary"
        } else {
            return Ok(facts);
        };
        Err(placed.damaged(problem).into())
    }
}
