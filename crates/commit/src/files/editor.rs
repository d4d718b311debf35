//! Editing a tree of keys and numbers, one increasing key at a time.

use std::{ops::Bound, sync::Arc};

use underlay_protocol::{PerSet, tree::Tree};
use underlay_repository::{Repository, Subtree, body::StoredLeaf};

use crate::{
    Result,
    tree::{Content, Joiner, Output, Source, Step, Want},
};

pub(super) struct Editor {
    base: Tree,
    source: Source,
    joiner: Joiner,
    /// The entry that `seek` found, until `set` decides on it.
    found: Option<(Arc<StoredLeaf>, usize)>,
    edited: bool,
}

impl Editor {
    pub async fn open_both(
        repository: &Repository,
        trees: PerSet<Tree>,
        output: &Output,
    ) -> Result<PerSet<Self>> {
        let open = |base| async move {
            let source = Source::open(repository, base, None).await?;
            Result::Ok(Self {
                base,
                source,
                joiner: Joiner::new(repository, output, Content::Files),
                found: None,
                edited: false,
            })
        };
        let (public, private) = futures::try_join!(open(trees.public), open(trees.private))?;
        Ok(PerSet { public, private })
    }

    /// Moves to the first of `keys`, and returns its number. The others will be sought next.
    pub async fn seek(&mut self, keys: &[String]) -> Result<Option<u64>> {
        self.carry(keys).await?;
        self.found = self.source.take(&keys[0]);
        Ok(self.found.as_ref().map(|(leaf, entry)| leaf.size(*entry)))
    }

    /// Carries over everything below the first of `keys`; with no keys, all that is left.
    async fn carry(&mut self, keys: &[String]) -> Result<()> {
        let want = |before: Option<&str>, subtree: &Subtree| match keys
            .get(keys.partition_point(|key| Some(key.as_str()) <= before))
        {
            None => Want::Unknown,
            Some(key) if *key > subtree.node.last_key => Want::Nothing,
            Some(_) => Want::Entries,
        };
        loop {
            self.source.scout(want).await?;
            match self.source.next(keys.first().map_or(Bound::Unbounded, |key| Bound::Excluded(key))).await? {
                None => return self.joiner.collect(false).await,
                Some(Step::Entries(leaf, entries)) => self.joiner.writer.carry(&leaf, entries).await?,
                Some(Step::Whole(slot)) if self.joiner.writer.keep(&slot.subtree, !keys.is_empty()) => {}
                Some(Step::Whole(slot)) => self.source.descend(slot).await?,
            }
        }
    }

    /// Gives the key just sought a number, or takes it out.
    pub async fn set(&mut self, key: &str, number: Option<u64>) -> Result<()> {
        let found = self.found.take();
        let same = found.as_ref().map(|(leaf, entry)| leaf.size(*entry)) == number;
        self.edited |= !same;
        match (found, number) {
            (Some((leaf, entry)), _) if same => self.joiner.writer.carry(&leaf, entry..entry + 1).await?,
            (_, Some(number)) => self.joiner.writer.put_number(key, number).await?,
            (_, None) => {}
        }
        Ok(())
    }

    async fn finish(mut self) -> Result<Tree> {
        if !self.edited {
            return Ok(self.base);
        }
        self.carry(&[]).await?;
        self.joiner.finish().await
    }

    pub async fn finish_both(editors: PerSet<Self>) -> Result<PerSet<Tree>> {
        let (public, private) = futures::try_join!(editors.public.finish(), editors.private.finish())?;
        Ok(PerSet { public, private })
    }
}
