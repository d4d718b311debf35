//! The assembler: joins the ranges' pieces into trees, then updates the file trees and makes the sets.

use std::{collections::HashMap, pin::pin, sync::Arc};

use futures::{Stream, TryStreamExt, future::try_join_all};
use serde::{Deserialize, Serialize};
use underlay_protocol::{Bump, NodeHash, PerSet, Set, SetKind, TypeTree, tree::Tree};
use underlay_repository::{Snapshot, Subtree, body::StoredLeaf};

use crate::{
    BadRecords, Commit, Error, HeldFiles, Ledger, RangeOutput, Result,
    files::Files,
    range::PerType,
    tree::{Content, Joiner, Output, Piece},
};

/// How many ranges ahead seams are fetched, and the most seams fetched for one range.
const RANGES_AHEAD: usize = 6;
const SEAMS_AHEAD: usize = 4;

/// How many records changed. A move between sets is one removal and one addition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changed {
    pub added: u64,
    pub removed: u64,
    pub updated: u64,
}

impl std::ops::AddAssign for Changed {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            added: self.added + other.added,
            removed: self.removed + other.removed,
            updated: self.updated + other.updated,
        };
    }
}

/// A version whose trees are all stored. Its root is not written yet.
#[derive(Debug)]
pub struct Assembled {
    pub snapshot: Snapshot,
    pub ledger: Ledger,
    pub changed: Changed,
    pub bump: Bump,
}

#[derive(Debug)]
pub enum Outcome {
    Assembled(Box<Assembled>),
    /// Carried-over records fail their new schema.
    Invalid(BadRecords),
    /// The collection does not hold these files.
    FilesNeeded(Vec<underlay_protocol::FileHash>),
}

type Seams = HashMap<NodeHash, Arc<StoredLeaf>>;

/// The trees of the type whose pieces are coming in.
struct OpenType {
    ordinal: u32,
    joiners: PerSet<Option<Joiner>>,
    changed: PerSet<Changed>,
}

impl Commit {
    /// `outputs` are those of ranges that cover the key space, in order. It is safe to run twice.
    pub async fn assemble(
        &self,
        outputs: impl Stream<Item = Result<RangeOutput>>,
        held: &dyn HeldFiles,
    ) -> Result<Outcome> {
        let output = Output::new(&self.staging);
        let mut trees: Vec<_> = self.fates.iter().map(|fate| fate.base).collect();
        let (mut changed, mut bad, mut spills) = (Changed::default(), BadRecords::default(), Vec::new());
        let mut open: Option<OpenType> = None;
        let mut outputs = pin!(outputs.map_ok(|range| self.fetch_seams(range)).try_buffered(RANGES_AHEAD));
        while let Some((range, mut seams)) = outputs.try_next().await? {
            bad.append(range.bad, 0);
            spills.extend(range.spills);
            for part in range.trees.into_iter().filter(|_| bad.total == 0) {
                if let Some(done) = open.take_if(|open| open.ordinal != part.ordinal) {
                    self.close_type(done, &mut trees, &mut changed).await?;
                }
                let open = open.get_or_insert(OpenType {
                    ordinal: part.ordinal,
                    joiners: PerSet::default(),
                    changed: PerSet::default(),
                });
                self.join(open, part, &mut seams, &output).await?;
            }
        }
        if bad.total > 0 {
            return Ok(Outcome::Invalid(bad));
        }
        if let Some(done) = open {
            self.close_type(done, &mut trees, &mut changed).await?;
        }
        let (files, ledger) = match self.update_files(spills, held, &output).await? {
            Files::Updated(files, ledger) => (files, *ledger),
            Files::Needed(needed) => return Ok(Outcome::FilesNeeded(needed)),
        };
        let dropped = self.fates.iter().filter(|fate| fate.schema.is_none());
        changed.removed += dropped.map(|fate| fate.base.public.count + fate.base.private.count).sum::<u64>();
        let snapshot = Snapshot {
            metadata: self.request.metadata.clone(),
            sets: PerSet::from_fn(|set| self.list(set, &trees, files[set])),
        };
        Ok(Outcome::Assembled(Box::new(Assembled { snapshot, ledger, changed, bump: self.bump(changed) })))
    }

    async fn open_seam(&self, node: underlay_protocol::tree::Child) -> Result<Arc<StoredLeaf>> {
        let leaf = self.staging.seams().open_leaf(&Subtree { level: 0, node, last: false }).await?;
        leaf.member(0).await?;
        Ok(leaf)
    }

    async fn fetch_seams(&self, range: RangeOutput) -> Result<(RangeOutput, Seams)> {
        let pieces = range
            .trees
            .iter()
            .flat_map(|part| SetKind::BOTH.map(|set| &part.pieces[set]))
            .flatten()
            .flatten();
        let seams =
            pieces.filter_map(|piece| if let Piece::Seam(node) = piece { Some(node.clone()) } else { None });
        let opening: Vec<_> = seams.take(SEAMS_AHEAD).map(|node| self.open_seam(node)).collect();
        let seams = try_join_all(opening).await?.into_iter().map(|leaf| (leaf.hash(), leaf)).collect();
        Ok((range, seams))
    }

    async fn join(
        &self,
        open: &mut OpenType,
        mut part: PerType,
        seams: &mut Seams,
        output: &Output,
    ) -> Result<()> {
        for set in SetKind::BOTH {
            open.changed[set] += part.changed[set];
            let Some(pieces) = part.pieces[set].take() else { continue };
            let joiner = open.joiners[set]
                .get_or_insert_with(|| Joiner::new(&self.repository, output, Content::Records));
            for piece in pieces {
                match piece {
                    Piece::Kept(subtree) => joiner.add_kept(subtree).await?,
                    Piece::Built(leaf) => joiner.add_built(leaf).await?,
                    Piece::Seam(node) => match seams.remove(&node.hash) {
                        Some(seam) => joiner.add_seam(&seam).await?,
                        None => joiner.add_seam(&self.open_seam(node).await?).await?,
                    },
                }
            }
        }
        Ok(())
    }

    async fn close_type(
        &self,
        mut done: OpenType,
        trees: &mut [PerSet<Tree>],
        total: &mut Changed,
    ) -> Result<()> {
        for set in SetKind::BOTH {
            let (tree, changed) = (&mut trees[done.ordinal as usize][set], done.changed[set]);
            let before = tree.count;
            if let Some(joiner) = done.joiners[set].take() {
                *tree = joiner.finish().await?;
            }
            // A piece that went missing or came twice could still leave every joint sound.
            if tree.count + changed.removed != before + changed.added {
                // Not its name, which may be private.
                let ordinal = done.ordinal;
                return Err(Error::Inconsistent(format!(
                    "the pieces of type number {ordinal} do not add up to its records"
                )));
            }
            *total += changed;
        }
        Ok(())
    }

    /// A type is listed in its own set always, and in the private set while it has records there.
    fn list(&self, set: SetKind, trees: &[PerSet<Tree>], files: Tree) -> Set {
        let types = self.request.types.iter().zip(trees);
        let listed = types
            .filter(|((_, schema), trees)| SetKind::of(schema.is_private()) == set || trees[set].count > 0);
        Set {
            types: listed
                .map(|((slug, schema), trees)| {
                    (slug.clone(), TypeTree { schema: schema.hash(), tree: trees[set] })
                })
                .collect(),
            files,
        }
    }

    fn bump(&self, changed: Changed) -> Bump {
        let sets = &self.base.snapshot.sets;
        let is_new = |slug| !sets.public.types.contains_key(slug) && !sets.private.types.contains_key(slug);
        if self.fates.iter().any(|fate| fate.revalidate || fate.schema.is_none() || is_new(&fate.slug)) {
            Bump::Major
        } else if changed != Changed::default() {
            Bump::Minor
        } else {
            Bump::Patch
        }
    }
}
