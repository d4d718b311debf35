//! Listing and serving the files that a caller may read.

use std::{ops::Range, time::Duration};

use futures::{StreamExt, TryStreamExt};
use underlay_commit::Ledger;
use underlay_protocol::FileHash;
use underlay_repository::{body::exactly, keys, read::FileEntry};
use underlay_store::{ByteStream, Store};
use underlay_wire::{FilesQuery, ListedFile, VersionRef};

use crate::{Access, Engine, Error, Result, read::Cap, takedowns::unavailable};

const LISTED: Cap = Cap { default: 10_000, max: 10_000 };
/// A download must begin within this. A takedown or a revoked token does not recall a URL.
const URL_LIFE: Duration = Duration::from_secs(300);

/// A file that the caller may read.
pub struct File {
    pub hash: FileHash,
    pub size: u64,
    pub media_type: Option<String>,
    store: Store,
}

impl File {
    /// Where the store itself serves it, if it does.
    pub async fn direct_url(&self) -> Result<Option<String>> {
        let Some(direct) = self.store.direct() else { return Ok(None) };
        Ok(Some(direct.download_url(&keys::file(&self.hash), self.hash.hex().as_str(), URL_LIFE).await?))
    }

    /// `range` must lie inside the file.
    pub async fn read(&self, range: Range<u64>) -> Result<ByteStream> {
        let (key, len) = (keys::file(&self.hash), range.end - range.start);
        Ok(exactly(&key, len, self.store.read(&key, Some(range).filter(|_| len < self.size)).await?))
    }
}

impl Engine {
    pub async fn list_files(
        &self,
        access: &Access,
        version: VersionRef,
        query: FilesQuery,
    ) -> Result<Vec<ListedFile>> {
        let limit = LISTED.apply(query.limit)?;
        let (row, view) = self.open_version(access, version).await?;
        let entries: Vec<_> = view.files(query.after, limit).take(limit as usize).try_collect().await?;
        let hashes: Vec<_> = entries.iter().map(|entry| entry.hash).collect();
        let mut media_types = self.catalog.media_types(access.collection_id(), &hashes).await?;
        let (Ledger { counts, .. }, mut listed) = (row.ledger.parse()?, Vec::new());
        for FileEntry { hash, size } in entries {
            let (media_type, reference_count) =
                (media_types.remove(&hash).flatten(), view.references(counts, hash).await?);
            listed.push(ListedFile { hash, size, media_type, reference_count });
        }
        Ok(listed)
    }

    /// The file's size, if a set that the caller may read has it in any version.
    async fn readable_size(&self, access: &Access, hash: FileHash) -> Result<Option<u64>> {
        let (id, collection) = (access.collection_id(), &access.collection);
        // What a version dropped is noted when it is written out, so later ones are searched themselves.
        let recent =
            self.catalog.versions(id, collection.written_seq.saturating_sub(1), collection.head_seq).await?;
        for row in recent.iter().rev() {
            if let Some(size) = self.view(access, row).await?.file_size(hash).await? {
                return Ok(Some(size));
            }
        }
        Ok(self.catalog.former_file(id, hash, access.reads_private()).await?)
    }

    pub async fn open_file(&self, access: &Access, hash: FileHash) -> Result<File> {
        let size = self.readable_size(access, hash).await?.ok_or_else(Error::not_found)?;
        if self.withholding(access.collection.takedown_revision).await?.files.contains(&hash) {
            return Err(unavailable("The file is"));
        }
        let media_type =
            self.catalog.media_types(access.collection_id(), &[hash]).await?.remove(&hash).flatten();
        Ok(File { hash, size, media_type, store: self.repository.store().clone() })
    }
}
