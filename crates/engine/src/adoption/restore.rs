//! Rebuilding the catalog from the repository alone. It reads logs and roots, and leaves the trees to `verify`.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, future::ready, stream};
use serde::Serialize;
use underlay_catalog::Locator;
use underlay_commit::Staging;
use underlay_protocol::{CollectionId, CollectionInfo, Handle, log::Entry};
use underlay_repository::keys;
use underlay_store::{INTERNAL, unless_missing};
use underlay_wire::{Adopted, Takedown};

use super::{begin, summary};
use crate::{Engine, Error, Result, collections::check_handle};

/// For an owner that the repository gives no handle that can be used here.
const NAMELESS: &str = "restored";

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    pub collections: Vec<Adopted>,
    /// Those that the catalog had already, in full.
    pub already_there: u64,
    pub deleted: u64,
    pub takedowns: u64,
    /// One for each collection that was left out.
    pub problems: Vec<String>,
}

impl Engine {
    /// The log through its head, and on for as long as listed entries follow: a head can be late, or have gone back.
    async fn stored_log(&self, info: &CollectionInfo) -> Result<Vec<Entry>> {
        let (repository, id) = (&self.repository, info.id);
        let listed = repository.store().list(&format!("{}{id}/log/", keys::COLLECTIONS));
        let listed: BTreeSet<_> =
            listed.try_filter_map(|object| ready(Ok(keys::seq_of(id, &object.key)))).try_collect().await?;
        let head = repository.read_head(id).await?;
        let promised = head.map_or(0, |head| head.seq);
        let seqs = (1..).take_while(|seq| *seq <= promised || listed.contains(seq));
        let mut entries = stream::iter(seqs).map(|seq| repository.read_entry(id, seq)).buffered(16).boxed();
        let mut log: Vec<Entry> = Vec::new();
        while let Some(entry) = entries.try_next().await? {
            let seq = log.len() as u64 + 1;
            let damaged =
                |key: String, cause: &dyn std::fmt::Display| underlay_store::Error::damaged(&key, cause);
            let previous = log.last().map(Entry::head);
            entry
                .verify(id, previous.as_ref(), &info.keys)
                .map_err(|error| damaged(keys::log_entry(id, seq), &error))?;
            if seq == promised && Some(entry.head()) != head {
                return Err(damaged(keys::head(id), &"the head does not name its entry").into());
            }
            log.push(entry);
        }
        Ok(log)
    }

    async fn restore_collection(
        &self,
        id: CollectionId,
        accept_public_only: bool,
    ) -> Result<Option<Adopted>> {
        let repository = &self.repository;
        let info = repository.read_collection(id).await?;
        let log = self.stored_log(&info).await?;
        if let Some(known) = self.catalog.collection(&Locator::Id(id)).await? {
            if known.head_seq < log.len() as u64 {
                return Err(Error::refused(
                    409,
                    "the catalog has it, but with fewer versions; restore into an empty catalog",
                ));
            }
            return self.write_out(id).await.map(|()| None);
        }
        let bug = |error| Error::Bug(format!("{error}"));
        let handle: Option<Handle> = info
            .owner
            .handle
            .as_ref()
            .and_then(|handle| handle.parse().ok())
            .filter(|handle| check_handle(handle).is_ok());
        let owner = handle.is_some().then(|| info.owner.clone());
        let (handle, by_id) =
            (handle.map_or_else(|| NAMELESS.parse(), Ok).map_err(bug)?, id.to_string().parse().map_err(bug)?);
        let slug = info.slug.parse().unwrap_or_else(|_| Clone::clone(&by_id));
        let (mut adoption, staging) = (begin(info, handle, slug)?, Staging::new(repository, id));
        adoption.owner = owner;
        for entry in log {
            let root = repository.read_root(entry.version_hash).await?;
            let is_marked =
                root.private.is_some() && repository.store().has(&keys::public_only(id, entry.seq)).await?;
            let private =
                if is_marked { None } else { unless_missing(repository.read_salted(&root).await)?.flatten() };
            let public_only = root.private.is_some() && private.is_none();
            if public_only && !is_marked && !accept_public_only {
                let advice = "repair it with `underlay verify`, or give it up with --drop-private";
                return Err(Error::refused(
                    422,
                    format!("the private set of {} is missing: {advice}", entry.semver),
                ));
            }
            let has_files =
                root.public.files.count + private.as_ref().map_or(0, |private| private.set.files.count) > 0;
            let ledger = match has_files {
                false => Some(Default::default()),
                true if public_only && !is_marked => None,
                true => unless_missing(repository.read_json(&keys::ledger(id, entry.seq)).await)?,
            };
            self.adopt_version(
                &mut adoption,
                &staging,
                entry,
                private.map(|private| private.salt),
                public_only,
                ledger,
            )
            .await?;
        }
        staging.clear().await?;
        // Two can have one name, if the catalog was lost before a renaming was written out.
        if !self.catalog.restore(&adoption).await? {
            adoption.collection.slug = by_id;
            if !self.catalog.restore(&adoption).await? {
                return Err(Error::refused(409, "the catalog has it as deleted"));
            }
        }
        self.write_out(id).await.map(|()| Some(summary(&adoption)))
    }

    /// Adds to the catalog what the repository has and it lacks. It is safe to run again, but not beside a server.
    pub async fn restore(&self, accept_public_only: bool) -> Result<Restored> {
        let (mut restored, store) = (Restored::default(), self.repository.store());
        // First, so that nothing withheld is ever in the catalog without its takedown.
        let mut markers = store.list(keys::TAKEDOWNS);
        while let Some(marker) = markers.try_next().await? {
            self.catalog.add_takedown(&self.repository.read_json::<Takedown>(&marker.key).await?).await?;
            restored.takedowns += 1;
        }
        // Sessions and uploads went with the catalog, and nothing else would ever remove what they staged.
        if self.catalog.collections_after(None).await?.is_empty() {
            for area in ["staging/", "uploads/", "imports/"] {
                store.delete_under(&format!("{INTERNAL}{area}")).await?;
            }
        }
        restored.deleted = store.list(keys::DELETIONS).try_fold(0, |count, _| ready(Ok(count + 1))).await?;
        for id in self.repository.collections().await? {
            if self.catalog.collection(&Locator::Id(id)).await?.is_none()
                && store.has(&keys::deletion(id)).await?
            {
                for prefix in keys::collection_prefixes(id) {
                    store.delete_under(&prefix).await?;
                }
                continue;
            }
            match self.restore_collection(id, accept_public_only).await {
                Ok(Some(adopted)) => restored.collections.push(adopted),
                Ok(None) => restored.already_there += 1,
                Err(error) if error.retry_after().is_some() => return Err(error),
                Err(error) => restored.problems.push(format!("collection {id}: {error}")),
            }
        }
        Ok(restored)
    }
}
