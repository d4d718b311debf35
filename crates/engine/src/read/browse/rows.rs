//! Numbered pages of one type. Every page has the same number of rows, however large its records are.

use futures::TryStreamExt;
use underlay_repository::read::{Fetch, Item, Position, Selection, View};
use underlay_wire::VersionRef;

use crate::{Access, Engine, Result};

/// A larger record is listed without being read.
const ROW_BYTES: u64 = 128 << 10;

pub enum Start<'a> {
    /// Counted from 1. Past the end it is the last.
    Page(u64),
    /// The page that has this id, or the next one above it.
    Id(&'a str),
}

pub struct Rows {
    pub rows: Vec<Row>,
    pub page: u64,
    /// How many records the type has.
    pub total: u64,
}

pub struct Row {
    pub id: String,
    pub size: u64,
    pub is_private: bool,
    /// JSON text. None for a large record.
    pub data: Option<Vec<u8>>,
}

fn row(item: Item<'_>) -> Row {
    let data = (!item.text.is_empty()).then(|| item.data().to_vec());
    Row { id: item.id().into_owned(), size: item.size(), is_private: item.is_private(), data }
}

async fn take(view: &View, selection: &Selection, fetch: Fetch) -> Result<Vec<Row>> {
    let (mut batches, mut rows) = (view.records(selection, fetch), Vec::new());
    while let wanted @ 1.. = fetch.count as usize - rows.len()
        && let Some(batch) = batches.try_next().await?
    {
        rows.extend(batch.items().take(wanted).map(row));
    }
    Ok(rows)
}

/// How many of the type's `total` records sort before `id`.
async fn rank(view: &View, slug: &str, id: &str, total: u64) -> Result<u64> {
    let after = Some(Position { slug: slug.into(), id: id.into() });
    let above = view.extent(&Selection { after, ..Selection::of_type(slug) }).await?.records;
    let is_there = !view.hides(slug, id) && view.find(slug, id).await?.is_some();
    Ok(total - above - u64::from(is_there))
}

impl Engine {
    /// `count` rows make a page.
    pub async fn rows(
        &self,
        access: &Access,
        version: VersionRef,
        slug: &str,
        start: Start<'_>,
        count: u64,
    ) -> Result<Rows> {
        let (_, view) = self.open_content(access, version).await?;
        let total = view.extent(&Selection::of_type(slug)).await?.records;
        let page = match start {
            Start::Page(page) => page,
            Start::Id(id) => rank(&view, slug, id, total).await? / count + 1,
        };
        let page = page.min(total.div_ceil(count)).max(1);
        let selection = view.skip(Some(slug.into()), (page - 1) * count).await?;
        let mut rows = take(&view, &selection, Fetch { records: false, count }).await?;
        if rows.iter().all(|row| row.size <= ROW_BYTES) {
            rows = take(&view, &selection, Fetch { records: true, count }).await?;
        }
        for unread in rows.iter_mut().filter(|row| row.data.is_none() && row.size <= ROW_BYTES) {
            if let Some(found) = view.find(slug, &unread.id).await? {
                *unread = row(found.with_record().await?.first());
            }
        }
        Ok(Rows { rows, page, total })
    }
}
