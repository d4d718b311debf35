//! A range job: merges its slice of the runs with the base, for both sets in one pass.

use std::{
    ops::{Bound, Range},
    sync::Arc,
};

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use underlay_protocol::{PerSet, SetKind, tree::Tree};
use underlay_repository::{Result, Subtree, body::StoredLeaf};

use crate::{
    BadRecords, Changed, Commit, KeyRange,
    batch::Change,
    commit::Fate,
    files::Spill,
    inspect::{Inspector, Question},
    key::IdRange,
    run::Changes,
    tree::{Content, LeafWriter, Output, Piece, Source, Step, Want},
};

/// What a range job hands to the assembler.
#[derive(Debug, Serialize, Deserialize)]
pub struct RangeOutput {
    pub(crate) trees: Vec<PerType>,
    /// Carried-over records that fail their new schema.
    pub(crate) bad: BadRecords,
    pub(crate) spills: Vec<Spill>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PerType {
    pub ordinal: u32,
    /// None if the range holds the whole tree and left it as it was.
    pub pieces: PerSet<Option<Vec<Piece>>>,
    pub changed: PerSet<Changed>,
}

impl Commit {
    /// Builds the leaves of one range. It is safe to run twice, even at the same time.
    pub fn build<'a>(&'a self, range: &'a KeyRange) -> BoxFuture<'a, crate::Result<RangeOutput>> {
        // Boxed here, so that the loop over records is compiled in this crate and not in each caller's.
        Box::pin(self.build_range(range))
    }

    async fn build_range(&self, range: &KeyRange) -> crate::Result<RangeOutput> {
        let output = Output::new(&self.staging);
        let mut changes = Changes::open(&self.staging, &self.request.runs, range.clone()).await?;
        let mut inspector = Inspector::new(&self.staging);
        let mut finished = Vec::new();
        for (ordinal, fate) in (0..).zip(&self.fates) {
            let Some(ids) = range.within(ordinal) else { continue };
            let has_changes = changes.current().await?.is_some_and(|batch| batch.head(0).ordinal == ordinal);
            if has_changes || fate.sweep.public || fate.sweep.private || !ids.is_whole() {
                let pass = Pass::open(self, ordinal, ids, &output, &mut changes, &mut inspector).await?;
                let writers = pass.run().await?;
                finished.extend(fate.schema.is_some().then_some((ordinal, ids.is_whole(), writers)));
            }
        }
        let (bad, spills) = inspector.finish().await?;
        // Waiting for the writes only now lets those of many small types overlap.
        let mut trees = Vec::new();
        for (ordinal, whole, mut targets) in finished {
            let mut pieces = PerSet::default();
            for set in SetKind::BOTH {
                targets[set].collect(true).await?;
                let unchanged = whole && targets[set].changed == Changed::default();
                pieces[set] = (!unchanged).then(|| std::mem::take(&mut targets[set].pieces));
            }
            trees.push(PerType { ordinal, pieces, changed: PerSet::from_fn(|set| targets[set].changed) });
        }
        Ok(RangeOutput { trees, bad, spills })
    }
}

/// One set's new tree, within the range.
struct Target {
    writer: LeafWriter,
    pieces: Vec<Piece>,
    changed: Changed,
}

impl Target {
    async fn collect(&mut self, wait: bool) -> Result<()> {
        while let Some(piece) = self.writer.next_piece(wait).await? {
            self.pieces.push(piece);
        }
        Ok(())
    }
}

/// The pass over one type.
struct Pass<'a> {
    commit: &'a Commit,
    ordinal: u32,
    fate: &'a Fate,
    ids: IdRange<'a>,
    changes: &'a mut Changes,
    inspector: &'a mut Inspector,
    sources: PerSet<Source>,
    targets: PerSet<Target>,
}

impl<'a> Pass<'a> {
    async fn open(
        commit: &'a Commit,
        ordinal: u32,
        ids: IdRange<'a>,
        output: &Output,
        changes: &'a mut Changes,
        inspector: &'a mut Inspector,
    ) -> Result<Self> {
        let fate = &commit.fates[ordinal as usize];
        let open = |set| {
            let needed = fate.schema.is_some() || fate.sweep[set];
            Source::open(&commit.repository, if needed { fate.base[set] } else { Tree::default() }, ids.after)
        };
        let (public, private) = futures::try_join!(open(SetKind::Public), open(SetKind::Private))?;
        let targets = PerSet::from_fn(|_| Target {
            writer: LeafWriter::new(&commit.repository, output, Content::Records, ids.after.is_none()),
            pieces: Vec::new(),
            changed: Changed::default(),
        });
        Ok(Self {
            commit,
            ordinal,
            fate,
            ids,
            changes,
            inspector,
            sources: PerSet { public, private },
            targets,
        })
    }

    async fn run(mut self) -> Result<PerSet<Target>> {
        while let Some(batch) =
            self.changes.current().await?.filter(|batch| batch.head(0).ordinal == self.ordinal)
        {
            for index in 0..batch.len() {
                self.apply(batch.get(index)).await?;
            }
            self.changes.finish_batch();
            for set in SetKind::BOTH {
                self.targets[set].collect(false).await?;
            }
        }
        self.carry_both(self.ids.through.map_or(Bound::Unbounded, Bound::Included)).await?;
        for set in SetKind::BOTH {
            self.targets[set].writer.finish(self.ids.through.is_none()).await?;
        }
        Ok(self.targets)
    }

    async fn apply(&mut self, change: Change<'_>) -> Result<()> {
        let mut replaces = false;
        if !(self.sources.public.is_finished() && self.sources.private.is_finished()) {
            self.carry_both(Bound::Excluded(change.id)).await?;
            for set in SetKind::BOTH {
                let Some((leaf, entry)) = self.sources[set].take(change.id) else { continue };
                let stays = change.head.set == Some(set);
                if stays && leaf.record_hash(entry) == Some(change.head.hash) {
                    return self.targets[set].writer.carry(&leaf, entry..entry + 1).await;
                }
                replaces |= stays;
                self.targets[set].changed.removed += u64::from(!stays);
                if self.commit.has_files(set) {
                    self.inspector
                        .ask(
                            &leaf,
                            entry..entry + 1,
                            Question { validate: None, leave: Some(set), enter: None },
                        )
                        .await?;
                }
            }
        }
        let Some(set) = change.head.set else { return Ok(()) };
        for file in change.files() {
            self.inspector.deltas.add(*file, set, 1).await?;
        }
        let Target { writer, changed, .. } = &mut self.targets[set];
        *if replaces { &mut changed.updated } else { &mut changed.added } += 1;
        writer.put_record(change).await
    }

    /// Carries over the base's records up to `limit`.
    async fn carry_both(&mut self, limit: Bound<&str>) -> Result<()> {
        // When a type turns private its two trees become one, so they take turns by key.
        while self.fate.destination.public == self.fate.destination.private
            && !self.sources.public.is_finished()
            && let Some(public) = self.sources.public.peek().await?
            && let Some(private) = self.sources.private.peek().await?
        {
            let (first, other) =
                if public <= private { (SetKind::Public, private) } else { (SetKind::Private, public) };
            if matches!(limit, Bound::Included(limit) | Bound::Excluded(limit) if limit <= other.as_str()) {
                self.carry(first, limit).await?;
                break;
            }
            self.carry(first, Bound::Included(&other)).await?;
        }
        for set in SetKind::BOTH {
            if !self.sources[set].is_finished() {
                self.carry(set, limit).await?;
            }
        }
        Ok(())
    }

    async fn carry(&mut self, set: SetKind, limit: Bound<&str>) -> Result<()> {
        let (sweep, to) = (self.fate.sweep[set], self.fate.destination[set]);
        loop {
            let (changes, ordinal, through) = (&*self.changes, self.ordinal, self.ids.through);
            let want = |before: Option<&str>, subtree: &Subtree| match (sweep, before.zip(through)) {
                (true, Some((before, through))) if before >= through => Want::Unknown,
                (true, _) => Want::Records,
                (false, _) => {
                    want_for_changes(changes.above(ordinal, before.unwrap_or_default()), set, subtree)
                }
            };
            self.sources[set].scout(want).await?;
            match self.sources[set].next(limit).await? {
                None => return Ok(()),
                // A member at a time, or the inspector would run ahead of the writer, and the body be read again.
                Some(Step::Entries(leaf, mut entries)) if sweep => {
                    while !entries.is_empty() {
                        let (_, held) = leaf.next_member(&mut entries).await?;
                        self.carry_entries(set, &leaf, held).await?;
                    }
                }
                Some(Step::Entries(leaf, entries)) => self.carry_entries(set, &leaf, entries).await?,
                Some(Step::Whole(slot)) => {
                    if sweep
                        || !self.targets[to].writer.keep(&slot.subtree, matches!(limit, Bound::Excluded(_)))
                    {
                        self.sources[set].descend(slot).await?;
                    }
                }
            }
        }
    }

    async fn carry_entries(
        &mut self,
        set: SetKind,
        leaf: &Arc<StoredLeaf>,
        entries: Range<usize>,
    ) -> Result<()> {
        let to = self.fate.schema.is_some().then_some(self.fate.destination[set]);
        if self.fate.sweep[set] {
            let files_move = to != Some(set) && self.commit.has_files(set);
            let validate = self.fate.schema.clone().filter(|_| self.fate.revalidate);
            let question =
                Question { validate, leave: files_move.then_some(set), enter: to.filter(|_| files_move) };
            self.inspector.ask(leaf, entries.clone(), question).await?;
        }
        let Some(to) = to else { return Ok(()) };
        if to != set {
            self.targets[set].changed.removed += entries.len() as u64;
            self.targets[to].changed.added += entries.len() as u64;
        }
        self.targets[to].writer.carry(leaf, entries).await
    }
}

/// What the coming changes will need of a subtree of `set`. Those for the other set only look for their key.
fn want_for_changes<'a>(coming: impl Iterator<Item = Change<'a>>, set: SetKind, subtree: &Subtree) -> Want {
    let mut want = Want::Unknown;
    for change in coming {
        if change.id > subtree.node.last_key.as_str() {
            return if want == Want::Unknown { Want::Nothing } else { want };
        }
        if subtree.level > 0 || change.head.set.is_none_or(|to| to == set) {
            return Want::Records;
        }
        want = Want::Entries;
    }
    want
}
