//! Bringing a collection's objects in the repository up to the catalog. Whoever finds them behind does it.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use underlay_catalog::VersionRow;
use underlay_commit::Ledger;
use underlay_protocol::{CollectionId, json::to_canonical};
use underlay_repository::keys;
use underlay_store::{ErrorKind, Tag};

use crate::{Engine, Result};

/// Each round that is lost means that another writer made progress.
const MAX_ROUNDS: usize = 20;

impl Engine {
    /// Writes `collection.json`, the missing log entries, then `head.json`.
    pub(crate) async fn write_out(&self, id: CollectionId) -> Result<()> {
        match self.write_live(id).await {
            // It is deleted, perhaps since some of these writes began.
            Err(error) if error.body().status_code == 404 => self.write_deletion(id).await,
            outcome => outcome,
        }
    }

    async fn write_live(&self, id: CollectionId) -> Result<()> {
        let store = self.repository.store();
        let (info_key, head_key) = (keys::collection(id), keys::head(id));
        for _ in 0..MAX_ROUNDS {
            // The store is read before the catalog. In the other order, the tag could be that of a newer head
            // than the one about to be written, and the head would go back.
            let (stored_info, stored_head) =
                futures::try_join!(store.get_tagged(&info_key), store.get_tagged(&head_key))?;
            let collection = self.reload(id).await?;
            if !self.converge(&info_key, stored_info, to_canonical(&collection.info)).await? {
                continue;
            }
            // It may have been deleted before it was imported, and that marker may even have landed late.
            if collection.adoptions > 0 && store.has(&keys::deletion(id)).await? {
                store.delete(&[keys::deletion(id)]).await?;
            }
            let after = collection.written_seq.min(collection.head_seq.saturating_sub(1));
            let versions = self.catalog.versions(id, after, collection.head_seq).await?;
            let head = versions.last().map(|version| to_canonical(&version.entry.head()));
            let unwritten: Vec<_> =
                versions.into_iter().filter(|version| version.entry.seq > collection.written_seq).collect();
            stream::iter(unwritten)
                .map(|version| self.write_entry(version))
                .buffered(8)
                .try_collect::<()>()
                .await?;
            if let Some(head) = head
                && !self.converge(&head_key, stored_head, head).await?
            {
                continue;
            }
            self.catalog.mark_written(&collection).await?;
            // A store that ignores conditions lets this write land on top of a newer one. Then it is ours to mend.
            if self.reload(id).await?.revision == collection.revision {
                return Ok(());
            }
        }
        Err(underlay_store::Error::new(ErrorKind::Unavailable, &head_key, "other writers kept changing it")
            .into())
    }

    /// Returns false if someone else wrote in the meantime.
    async fn converge(&self, key: &str, stored: Option<(Bytes, Tag)>, wanted: String) -> Result<bool> {
        let (bytes, tag) = stored.unzip();
        Ok(bytes.is_some_and(|bytes| bytes == wanted)
            || self.repository.store().replace(key, wanted.into(), tag.as_ref()).await?)
    }

    async fn write_entry(&self, version: VersionRow) -> Result<()> {
        self.note_former_files(&version).await?;
        let VersionRow { entry, ledger, public_only, .. } = version;
        if public_only {
            self.repository
                .store()
                .put(&keys::public_only(entry.collection_id, entry.seq), "{}".into())
                .await?;
        }
        // The layout cannot say which files are declared, so a restore from the bucket needs this.
        if ledger.parse::<Ledger>()? != Ledger::default() {
            self.repository
                .store()
                .put(&keys::ledger(entry.collection_id, entry.seq), ledger.as_str().to_owned().into())
                .await?;
        }
        Ok(self.repository.write_entry(&entry).await?)
    }
}
