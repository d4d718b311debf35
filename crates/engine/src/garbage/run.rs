//! One run of the collector: mark, condemn, mark what was published meanwhile, delete.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, SystemTime},
};

use futures::{StreamExt, TryStreamExt, stream};
use underlay_catalog::{Collection, Doomed, Json, Lease, Locator};
use underlay_protocol::CollectionId;
use underlay_repository::keys;
use underlay_wire::{Amount, CollectGarbage, Garbage};

use super::{BATCH, Keys, marks::Marks};
use crate::{Engine, Error, Result};

const VERSIONS_AT_A_TIME: u64 = 100;
/// A deletion that is never confirmed keeps this many keys from being published for a while.
const DELETED_AT_A_TIME: u64 = 250;

struct Run<'a> {
    engine: &'a Engine,
    lease: &'a Lease,
    marks: Marks,
    /// How far each log is marked. A collection that is deleted and imported again may hold more, so it starts anew.
    marked: HashMap<(CollectionId, u64), u64>,
    /// Once it is, a key that is newly reachable may be among the condemned.
    is_sentenced: bool,
}

impl Run<'_> {
    async fn mark_keys(&mut self, keys: Keys<'_>) -> Result<()> {
        let mut batches = keys.chunks(BATCH);
        while let Some(batch) = batches.next().await {
            let mut batch = batch.into_iter().collect::<Result<Vec<_>>>()?;
            if !self.is_sentenced {
                batch.iter().for_each(|key| self.marks.insert(key));
                continue;
            }
            // The marks are left as they were: a key that they have was never condemned.
            batch.retain(|key| !self.marks.may_have(key));
            if !batch.is_empty() {
                self.engine.catalog.pardon(self.lease, &batch).await?;
            }
        }
        Ok(())
    }

    async fn mark_collection(&mut self, collection: &Collection) -> Result<()> {
        let (id, head) = (collection.info.id, collection.head_seq);
        let (engine, mut after) = (self.engine, None);
        while let files @ [.., last] = &engine.catalog.uploaded_files(id, after).await?[..] {
            after = Some(*last);
            self.mark_keys(stream::iter(files).map(|file| Ok(keys::file(file))).boxed()).await?;
        }
        let mut seq = self.marked.insert((id, collection.adoptions), head).unwrap_or(0);
        let mut base = if seq < head { engine.catalog.version_at(id, seq).await? } else { None };
        while seq < head {
            for row in engine.catalog.versions(id, seq, head.min(seq + VERSIONS_AT_A_TIME)).await? {
                self.mark_keys(engine.keys_beyond(&row, base.as_ref())).await?;
                base = Some(row);
            }
            seq += VERSIONS_AT_A_TIME;
        }
        Ok(())
    }

    /// Marks what the catalog has and is not marked yet. An object that is missing stops the run, since all that
    /// lies below it would be taken for garbage.
    async fn mark(&mut self) -> Result<()> {
        let mut after = None;
        while let page @ [.., last] = &self.engine.catalog.collections_after(after).await?[..] {
            after = Some(last.info.id);
            for collection in page {
                self.mark_collection(collection).await?;
            }
        }
        Ok(())
    }

    /// Sorts every object of the layout into live, young and unreachable.
    async fn survey(&self, request: CollectGarbage) -> Result<Garbage> {
        let (mut garbage, now) = (Garbage::default(), SystemTime::now());
        let (store, grace) = (self.engine.repository.store(), Duration::from_secs(request.grace_seconds));
        let folders = keys::HASHED.into_iter().chain([keys::LEDGER_AREA]);
        let listings: Vec<_> = folders.map(|folder| store.list(folder)).collect();
        let mut batches = stream::iter(listings).flatten().chunks(BATCH);
        while let Some(batch) = batches.next().await {
            let mut condemned = BTreeMap::new();
            for object in batch {
                let object = object?;
                let ledger_node =
                    object.key.strip_prefix(keys::LEDGER_AREA).filter(|key| key.starts_with("nodes/"));
                if !keys::is_hashed(ledger_node.unwrap_or(&object.key)) {
                    continue;
                }
                let amount = Amount { objects: 1, bytes: object.size };
                if self.marks.may_have(&object.key) {
                    garbage.live += amount;
                } else if now.duration_since(object.modified).unwrap_or_default() < grace {
                    garbage.young += amount;
                } else {
                    garbage.unreachable += amount;
                    condemned.insert(object.key, object.size);
                }
            }
            if !request.dry_run && !condemned.is_empty() {
                self.engine.catalog.condemn(self.lease, &condemned).await?;
            }
        }
        Ok(garbage)
    }

    async fn delete(&self) -> Result<Amount> {
        let (Engine(shared), mut removed) = (self.engine, Amount::default());
        loop {
            let too_late = tokio::time::sleep(Doomed::SEND_WITHIN);
            let Some(doomed) = shared.catalog.take_doomed(self.lease, DELETED_AT_A_TIME).await? else {
                return Ok(removed);
            };
            // Biased, so that a process that wakes from a long pause sees the time before it sends anything.
            tokio::select! {
                biased;
                () = too_late => return Err(underlay_catalog::Error::Fenced.into()),
                deleted = shared.repository.store().delete(&doomed.keys) => deleted?,
            }
            shared.catalog.confirm_deleted(&doomed).await?;
            removed += doomed.amount;
        }
    }
}

impl Engine {
    /// Refuses a catalog that is not this repository's, or is an old backup of it.
    async fn check_catalog_is_whole(&self) -> Result<()> {
        let check = |id| async move {
            // The store is read first. A head reaches it only after the catalog.
            let stored = self.repository.read_head(id).await?.map_or(0, |head| head.seq);
            let problem = match self.catalog.collection(&Locator::Id(id)).await? {
                Some(collection) if collection.head_seq >= stored => return Ok(()),
                Some(_) => "has versions in the repository that the catalog does not know",
                None if self.catalog.deleted_at(id).await?.is_some() => return Ok(()),
                None if self.repository.store().has(&keys::deletion(id)).await? => return Ok(()),
                None => "is in the repository, but the catalog does not know it",
            };
            Err(Error::refused(
                409,
                format!("Nothing was removed: the collection {id} {problem}. See `underlay restore`"),
            ))
        };
        stream::iter(self.repository.collections().await?).map(check).buffer_unordered(8).try_collect().await
    }

    pub(crate) async fn run_collector(&self, lease: &Lease, request: CollectGarbage) -> Result<()> {
        self.check_catalog_is_whole().await?;
        self.catalog.clear_garbage(lease).await?;
        let mut run =
            Run { engine: self, lease, marks: Marks::new(), marked: HashMap::new(), is_sentenced: false };
        run.mark().await?;
        let mut garbage = run.survey(request).await?;
        if !request.dry_run && garbage.unreachable.objects > 0 {
            self.catalog.pass_sentence(lease).await?;
            // Whatever is published from here on has been checked by its writer. This finds what came before.
            run.is_sentenced = true;
            run.mark().await?;
            garbage.removed = run.delete().await?;
        }
        tracing::info!(objects = garbage.removed.objects, bytes = garbage.removed.bytes, "collected garbage");
        Ok(self.catalog.finish_job(lease, &Json::of(&garbage)).await?)
    }
}
