//! The difference between two versions, with the new data.

use futures::{Stream, TryStreamExt, future::ready};
use underlay_protocol::Metadata;
use underlay_repository::read::{Change, Moves, Position, Selection, View};
use underlay_wire::{ChangeKind, Diff, DiffMeta, DiffQuery, DiffRecord, VersionRef};

use super::{
    paging::{Cap, Pager, read_cursor},
    records::data,
};
use crate::{Access, Engine, Error, Result};

const FETCHES: usize = 8;

async fn describe(change: Change) -> Result<(ChangeKind, DiffRecord)> {
    let (kind, entry) = match change {
        Change::Added(entry) => (ChangeKind::Added, entry.with_record().await?),
        Change::Updated { after, .. } => (ChangeKind::Updated, after.with_record().await?),
        Change::Removed(entry) => (ChangeKind::Removed, entry),
    };
    let item = entry.first();
    let data = (kind != ChangeKind::Removed).then(|| data(item)).transpose()?;
    Ok((kind, DiffRecord { id: item.id().into_owned(), slug: item.slug().to_owned(), data }))
}

pub(super) async fn meta(base: Option<&View>, view: &View, count_files: bool) -> Result<DiffMeta> {
    let metadata = |view| View::snapshot(view).metadata.as_ref().map(Metadata::as_str);
    let mut meta = DiffMeta {
        schema_changed: base.map(View::types).unwrap_or_default() != view.types(),
        metadata_changed: base.and_then(metadata) != metadata(view),
        files_added: 0,
        files_removed: 0,
    };
    if count_files {
        meta.files_added = view.count_files_beyond(base).await?;
        if let Some(base) = base {
            meta.files_removed = base.count_files_beyond(Some(view)).await?;
        }
    }
    Ok(meta)
}

/// The changes after a place, without those to content that is withheld.
pub(super) fn shown_changes(
    base: Option<&View>,
    view: &View,
    after: Option<Position>,
) -> impl Stream<Item = Result<Change>> {
    let changes = view.changes(base, &Selection { slug: None, after }, Moves::Ignore);
    changes.map_err(Error::from).try_filter(|change| {
        let item = change.latest().first();
        ready(!view.hides(item.slug(), &item.id()))
    })
}

impl Engine {
    pub async fn diff(&self, access: &Access, version: VersionRef, query: DiffQuery) -> Result<Diff> {
        let (limit, after) = (Cap::RECORDS.apply(query.limit)?, read_cursor(query.cursor.as_deref())?);
        let (row, view) = self.open_content(access, version).await?;
        let from = query.from.or(row.entry.base_semver.map(VersionRef::Semver));
        let (from, base) = self.open_base(access, from).await?.unzip();
        let meta = meta(base.as_ref(), &view, after.is_none()).await?;

        let mut pager = Pager::new(limit);
        let page = shown_changes(base.as_ref(), &view, after).try_take_while(|change| {
            let item = change.latest().first();
            ready(Ok(pager.takes(item, if matches!(change, Change::Removed(_)) { 0 } else { item.size() })))
        });
        let (mut added, mut updated, mut removed) = (Vec::new(), Vec::new(), Vec::new());
        for (kind, record) in page.map_ok(describe).try_buffered(FETCHES).try_collect::<Vec<_>>().await? {
            match kind {
                ChangeKind::Added => added.push(record),
                ChangeKind::Updated => updated.push(record),
                ChangeKind::Removed => removed.push(record),
            }
        }
        let (from, to) = (from.map(|from| from.entry.semver), row.entry.semver);
        Ok(Diff { from, to, added, updated, removed, pagination: pager.finish(None), meta })
    }
}
