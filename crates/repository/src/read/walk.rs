//! Listing the nodes of trees in order, without reading a leaf or entering what another tree has too.

use std::sync::Arc;

use futures::{
    Stream, StreamExt, TryStreamExt,
    future::ready,
    stream::{self, BoxStream},
};
use underlay_protocol::{SetKind, tree::Tree};

use super::Reader;
use crate::{Result, Subtree};

/// A tree to read, or a part of one.
pub(super) struct Source {
    /// Empty for a file tree.
    pub slug: Arc<str>,
    pub set: SetKind,
    pub tree: Tree,
    /// Only the keys above this one.
    pub after: Option<String>,
    /// Subtrees that any of these has are left out.
    pub unless: Vec<Tree>,
}

impl Source {
    pub fn new(slug: &str, set: SetKind, tree: Tree) -> Self {
        Self { slug: slug.into(), set, tree, after: None, unless: Vec::new() }
    }
}

pub(super) type Nodes = BoxStream<'static, Result<(Arc<Source>, Subtree)>>;

struct Walk {
    reader: Reader,
    source: Arc<Source>,
    /// What is left, the next subtree on top.
    stack: Vec<Subtree>,
    /// The last key left behind.
    passed: String,
}

impl Walk {
    async fn open(
        reader: Reader,
        source: Source,
    ) -> Result<impl Stream<Item = Result<(Arc<Source>, Subtree)>>> {
        let root = if source.unless.contains(&source.tree) { None } else { reader.root(source.tree).await? };
        let walk = Self { reader, source: source.into(), stack: Vec::from_iter(root), passed: String::new() };
        Ok(stream::try_unfold(walk, |mut walk| async move {
            Ok(walk.next().await?.map(|subtree| ((walk.source.clone(), subtree), walk)))
        }))
    }

    async fn next(&mut self) -> Result<Option<Subtree>> {
        while let Some(subtree) = self.stack.pop() {
            // Or a few nodes that list each other over and over would make a walk without end.
            if subtree.node.last_key <= self.passed {
                return Err(self.reader.repository.misdescribed(subtree.node.hash));
            }
            let is_left_out = self.source.after.as_ref().is_some_and(|after| subtree.node.last_key <= *after)
                || self.reader.any_has(&self.source.unless, &subtree).await?;
            if is_left_out || subtree.level == 0 {
                self.passed.clone_from(&subtree.node.last_key);
            }
            if is_left_out {
                continue;
            }
            if subtree.level > 0 {
                self.stack.extend(self.reader.children(&subtree).await?.iter().rev().cloned());
            }
            return Ok(Some(subtree));
        }
        Ok(None)
    }
}

impl Reader {
    /// The nodes of one source after another, parents first. `roots` of them are fetched at a time.
    pub(super) fn nodes(&self, sources: Vec<Source>, roots: usize) -> Nodes {
        let reader = self.clone();
        let walks = stream::iter(sources).map(move |source| Walk::open(reader.clone(), source));
        walks.buffered(roots).try_flatten().boxed()
    }

    pub(super) fn leaves(&self, sources: Vec<Source>, roots: usize) -> Nodes {
        self.nodes(sources, roots).try_filter(|(_, subtree)| ready(subtree.level == 0)).boxed()
    }
}
