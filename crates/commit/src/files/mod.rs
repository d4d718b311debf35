//! File trees, kept up to date in proportion to the change.
//!
//! A file is in a set while a record of that set refers to it, so the references are counted. The counts are
//! not part of the protocol: they live in the *ledger*, a tree per set in an area of its own.

mod deltas;
mod editor;
mod recount;

use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use deltas::{Delta, Merged};
pub(crate) use deltas::{Deltas, Spill};
use editor::Editor;
pub use recount::recount;
use serde::{Deserialize, Serialize};
use underlay_protocol::{FileHash, PerSet, SetKind, tree::Tree};
use underlay_repository::keys::LEDGER_AREA;

use crate::{Commit, Error, Result, tree::Output};

/// The most files that a refusal names. Committing again names the next ones.
const MAX_NEEDED: usize = 100_000;

/// The files that a session declares, and those whose declaration it ends. One in both stays declared.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declarations {
    pub add: BTreeSet<FileHash>,
    pub remove: BTreeSet<FileHash>,
}

/// A version's reference counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// Entries are `[fileHash, 2 × records that refer to it + 1 if it is declared]`.
    pub counts: PerSet<Tree>,
    /// The files that are in both sets, and their size.
    pub shared_files: u64,
    pub shared_bytes: u64,
}

impl Ledger {
    /// Notes whether a file was in both sets, and whether it is now.
    fn share(&mut self, was: bool, is: bool, size: u64) {
        let change = i64::from(is) - i64::from(was);
        self.shared_files = self.shared_files.saturating_add_signed(change);
        self.shared_bytes = self.shared_bytes.saturating_add_signed(change * size as i64);
    }
}

/// The files that the collection holds besides those of the base version.
#[async_trait]
pub trait HeldFiles: Sync {
    /// The size of each of `files` that is held.
    async fn sizes(&self, files: &[FileHash]) -> underlay_store::Result<HashMap<FileHash, u64>>;
}

pub(crate) enum Files {
    Updated(PerSet<Tree>, Box<Ledger>),
    Needed(Vec<FileHash>),
}

impl Commit {
    pub(crate) async fn update_files(
        &self,
        spills: Vec<Spill>,
        held: &dyn HeldFiles,
        output: &Output,
    ) -> Result<Files> {
        let base = PerSet::from_fn(|set| self.base.snapshot.sets[set].files);
        let mut deltas = Merged::open(&self.staging, spills, &self.request.files).await?;
        let mut chunk = deltas.next_chunk().await?;
        if chunk.is_empty() {
            return Ok(Files::Updated(base, self.base.ledger.into()));
        }
        let area = self.repository.area(LEDGER_AREA);
        let mut update = Update {
            files: Editor::open_both(&self.repository, base, output).await?,
            counts: Editor::open_both(&area, self.base.ledger.counts, output).await?,
            ledger: self.base.ledger,
            needed: Vec::new(),
        };
        while !chunk.is_empty() && update.needed.len() < MAX_NEEDED {
            let gaining: Vec<_> =
                chunk.iter().filter(|delta| delta.may_enter()).map(|delta| delta.file).collect();
            let sizes = held.sizes(&gaining).await?;
            let keys: Vec<_> = chunk.iter().map(|delta| delta.file.to_string()).collect();
            for (index, delta) in chunk.iter().enumerate() {
                update.apply(delta, &keys[index..], sizes.get(&delta.file).copied()).await?;
            }
            chunk = deltas.next_chunk().await?;
        }
        let Update { files, counts, ledger, needed } = update;
        if !needed.is_empty() {
            return Ok(Files::Needed(needed));
        }
        let (files, counts) = futures::try_join!(Editor::finish_both(files), Editor::finish_both(counts))?;
        Ok(Files::Updated(files, Ledger { counts, ..ledger }.into()))
    }
}

struct Update {
    files: PerSet<Editor>,
    counts: PerSet<Editor>,
    ledger: Ledger,
    needed: Vec<FileHash>,
}

impl Update {
    /// `keys` are this file's and those to come.
    async fn apply(&mut self, delta: &Delta, keys: &[String], held_size: Option<u64>) -> Result<()> {
        let (mut was, mut stays) = (PerSet::default(), PerSet::default());
        for set in SetKind::BOTH {
            was[set] = self.files[set].seek(keys).await?;
            let count = self.counts[set].seek(keys).await?.unwrap_or(0);
            let declared = delta.declared.filter(|_| set == SetKind::Private).unwrap_or(count % 2 == 1);
            let references = (count / 2)
                .checked_add_signed(delta.references[set])
                .filter(|_| was[set].is_some() == (count > 0));
            let references = references.ok_or_else(|| {
                Error::Inconsistent(format!("the reference count of file {} is wrong", delta.file))
            })?;
            let count = 2 * references + u64::from(declared);
            stays[set] = count > 0;
            self.counts[set].set(&keys[0], stays[set].then_some(count)).await?;
        }
        let size = was.public.or(was.private).or(held_size);
        if size.is_none() && (stays.public || stays.private) {
            self.needed.push(delta.file);
        }
        for set in SetKind::BOTH {
            self.files[set].set(&keys[0], size.filter(|_| stays[set])).await?;
        }
        self.ledger.share(
            was.public.and(was.private).is_some(),
            stays.public && stays.private,
            size.unwrap_or(0),
        );
        Ok(())
    }
}
