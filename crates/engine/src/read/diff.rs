//! The difference between two versions, with the new data.

use futures::{Stream, TryFutureExt, TryStreamExt, future::ready};
use underlay_repository::read::{Change, Moves, Position, Selection, View};
use underlay_wire::{ChangeKind, Diff, DiffQuery, VersionRef};

use super::paging::{Cap, Pager, read_cursor};
use crate::{Access, Engine, Error, Result};

const FETCHES: usize = 8;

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
        let meta = view.diff_meta(base.as_ref(), after.is_none()).await?;

        let mut pager = Pager::new(limit);
        let page = shown_changes(base.as_ref(), &view, after).try_take_while(|change| {
            let item = change.latest().first();
            ready(Ok(pager.takes(item, if matches!(change, Change::Removed(_)) { 0 } else { item.size() })))
        });
        let (mut added, mut updated, mut removed) = (Vec::new(), Vec::new(), Vec::new());
        for (kind, record) in page
            .map_ok(|change| change.describe().err_into())
            .try_buffered(FETCHES)
            .try_collect::<Vec<_>>()
            .await?
        {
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
