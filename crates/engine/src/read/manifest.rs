//! A version's keys and hashes, whole, since another or for chosen keys. It reads no bodies, and so lists withheld records too.

use futures::{StreamExt, TryStreamExt};
use underlay_repository::read::{Change, Fetch, Item, Moves, Selection, View};
use underlay_wire::{
    Delta, LookedUp, Lookup, MAX_LOOKUP_KEYS, Manifest, ManifestQuery, ManifestRecord, VersionRef,
};

use super::paging::{Cap, Pager, read_cursor};
use crate::{Access, Engine, Error, Result};

const ENTRIES: Cap = Cap { default: 10_000, max: 50_000 };
const MAX_FILES: usize = 25_000;

async fn entries(
    view: &View,
    selection: &Selection,
    limit: u64,
    pager: &mut Pager,
) -> Result<Vec<ManifestRecord>> {
    let (mut batches, mut entries) =
        (view.records(selection, Fetch { records: false, count: limit + 1 }), Vec::new());
    while let Some(batch) = batches.try_next().await? {
        let before = entries.len();
        entries.extend(batch.items().take_while(|item| pager.takes(*item, 0)).map(Item::to_entry));
        if entries.len() - before < batch.len() {
            break;
        }
    }
    Ok(entries)
}

async fn delta(base: &View, view: &View, selection: &Selection, pager: &mut Pager) -> Result<Delta> {
    let (mut changes, mut delta) = (view.changes(Some(base), selection, Moves::Count), Delta::default());
    while let Some(change) =
        changes.try_next().await?.filter(|change| pager.takes(change.latest().first(), 0))
    {
        let latest = change.latest().first().to_entry();
        match change {
            Change::Added(_) => delta.added.push(latest),
            Change::Removed(_) => delta.removed.push(latest),
            Change::Updated { before, .. } => delta.updated.push(ManifestRecord {
                previous_hash: Some(before.first().hash()),
                previous_private: Some(before.first().is_private()).filter(|was| *was != latest.private),
                ..latest
            }),
        }
    }
    Ok(delta)
}

impl Engine {
    pub async fn look_up(&self, access: &Access, version: VersionRef, lookup: Lookup) -> Result<LookedUp> {
        if lookup.keys.len() > MAX_LOOKUP_KEYS {
            return Err(Error::refused(413, format!("A lookup takes at most {MAX_LOOKUP_KEYS} keys")));
        }
        Ok(self.open_version(access, version).await?.1.look_up(lookup).await?)
    }

    pub async fn manifest(
        &self,
        access: &Access,
        version: VersionRef,
        query: ManifestQuery,
    ) -> Result<Manifest> {
        let (limit, after) = (ENTRIES.apply(query.limit)?, read_cursor(query.cursor.as_deref())?);
        let (row, view) = self.open_version(access, version).await?;
        let (since, base) = self.open_base(access, query.since).await?.unzip();
        let wanted = if after.is_none() { MAX_FILES + 1 } else { 0 };
        let files = view.files(None, wanted as u64).take(wanted).map_ok(|file| file.hash);
        let mut files: Vec<_> = files.try_collect().await?;
        let files_truncated = files.len() > MAX_FILES;
        files.truncate(MAX_FILES);

        let (selection, mut pager) = (Selection { slug: None, after }, Pager::new(limit));
        let (records, delta) = match &base {
            Some(base) => (None, Some(delta(base, &view, &selection, &mut pager).await?)),
            None => (Some(entries(&view, &selection, limit, &mut pager).await?), None),
        };
        Ok(Manifest {
            semver: row.entry.semver,
            hash: view.hash(),
            schemas: view.types(),
            records,
            since: since.map(|since| since.entry.semver),
            delta,
            files,
            files_truncated,
            pagination: pager.finish(None),
        })
    }
}
