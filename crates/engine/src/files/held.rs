//! Which files a collection holds: those of the base, those once public in it, and those uploaded to it.

use std::collections::HashMap;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use underlay_catalog::{Catalog, VersionRow};
use underlay_commit::{HeldFiles, Ledger};
use underlay_protocol::{CollectionId, FileHash, SetKind};
use underlay_store::ErrorKind;

use crate::{Engine, Result};

const ROWS: usize = 5000;

/// The held files that the catalog knows of. A commit looks in its base itself.
pub(crate) struct Uploaded<'a>(pub &'a Catalog, pub CollectionId);

#[async_trait]
impl HeldFiles for Uploaded<'_> {
    async fn sizes(&self, files: &[FileHash]) -> underlay_store::Result<HashMap<FileHash, u64>> {
        self.0
            .file_sizes(self.1, files)
            .await
            .map_err(|error| underlay_store::Error::new(ErrorKind::Unavailable, "files", error))
    }
}

impl Engine {
    /// Those of `files` that the collection does not hold.
    pub(crate) async fn files_needed(
        &self,
        id: CollectionId,
        base: Option<&VersionRow>,
        mut files: Vec<FileHash>,
    ) -> Result<Vec<FileHash>> {
        let held = self.catalog.file_sizes(id, &files).await?;
        files.retain(|file| !held.contains_key(file));
        let Some(base) = base.filter(|_| !files.is_empty()) else { return Ok(files) };
        let (base, mut needed) = (self.whole_view(base).await?, Vec::new());
        for file in files {
            if base.file_size(file).await?.is_none() {
                needed.push(file);
            }
        }
        Ok(needed)
    }

    /// Notes the files that a published version took out of a set, so that they can still be found without
    /// searching every version.
    pub(crate) async fn note_former_files(&self, version: &VersionRow) -> Result<()> {
        let id = version.entry.collection_id;
        let Some(base) = self.catalog.version_at(id, version.entry.seq - 1).await? else { return Ok(()) };
        if base.ledger == version.ledger || base.ledger.parse::<Ledger>()? == Ledger::default() {
            return Ok(());
        }
        let trees = async |row: &VersionRow| self.whole_view(row).await.map(|view| view.file_trees());
        let (before, after) = futures::try_join!(trees(&base), trees(version))?;
        for set in SetKind::BOTH {
            let lost = self.reader.files_lost(before[set], after[set]).map_ok(|file| (file.hash, file.size));
            let mut chunks = lost.chunks(ROWS);
            while let Some(chunk) = chunks.next().await {
                let files = chunk.into_iter().collect::<underlay_store::Result<_>>()?;
                self.catalog.add_former_files(id, set, &files).await?;
            }
        }
        Ok(())
    }
}
