//! The difference between two versions, with the data before and after.

use futures::{TryStreamExt, future::ready};
use underlay_repository::read::{Batch, Change, View};
use underlay_wire::{DiffMeta, DiffQuery, Page, Summary, VersionRef};

use crate::{
    Access, Engine, Result,
    read::{
        diff::shown_changes,
        paging::{Cap, Pager, read_cursor},
        versions::summarize,
    },
};

const FETCHES: usize = 8;

pub struct Comparison {
    pub from: Option<Summary>,
    pub to: Summary,
    pub revisions: Vec<Revision>,
    pub pagination: Page,
    pub meta: DiffMeta,
}

/// What happened to one record. A side is absent where its version has no such record.
pub struct Revision {
    pub slug: String,
    pub id: String,
    pub before: Option<Content>,
    pub after: Option<Content>,
}

pub struct Content {
    pub is_private: bool,
    /// JSON text. None if it is withheld.
    pub data: Option<Vec<u8>>,
}

fn sides(change: &Change) -> [Option<&Batch>; 2] {
    match change {
        Change::Added(after) => [None, Some(after)],
        Change::Updated { before, after } => [Some(before), Some(after)],
        Change::Removed(before) => [Some(before), None],
    }
}

async fn content(view: Option<&View>, entry: Option<&Batch>) -> Result<Option<Content>> {
    let Some((view, entry)) = view.zip(entry) else { return Ok(None) };
    let is_private = entry.first().is_private();
    if view.hides(entry.first().slug(), &entry.first().id()) {
        return Ok(Some(Content { is_private, data: None }));
    }
    Ok(Some(Content { is_private, data: Some(entry.clone().with_record().await?.first().data().to_vec()) }))
}

async fn revision(base: Option<&View>, view: &View, change: Change) -> Result<Revision> {
    let [before, after] = sides(&change);
    let (before, after) = futures::try_join!(content(base, before), content(Some(view), after))?;
    let position = change.latest().first().position();
    Ok(Revision { slug: position.slug, id: position.id, before, after })
}

impl Engine {
    pub async fn compare(
        &self,
        access: &Access,
        version: VersionRef,
        query: DiffQuery,
    ) -> Result<Comparison> {
        let (limit, after) = (Cap::RECORDS.apply(query.limit)?, read_cursor(query.cursor.as_deref())?);
        let (row, view) = self.open_content(access, version).await?;
        let (from, base) = match query.from.or(row.entry.base_semver.map(VersionRef::Semver)) {
            Some(from) => Some(self.open_content(access, from).await?).unzip(),
            None => (None, None),
        };
        let meta = view.diff_meta(base.as_ref(), after.is_none()).await?;
        let mut pager = Pager::new(limit);
        let page = shown_changes(base.as_ref(), &view, after).try_take_while(|change| {
            let bytes = sides(change).into_iter().flatten().map(|side| side.first().size()).sum();
            ready(Ok(pager.takes(change.latest().first(), bytes)))
        });
        let read = page.map_ok(|change| revision(base.as_ref(), &view, change));
        Ok(Comparison {
            revisions: read.try_buffered(FETCHES).try_collect().await?,
            from: from.map(|from| summarize(access, from)),
            to: summarize(access, row),
            pagination: pager.finish(None),
            meta,
        })
    }
}
