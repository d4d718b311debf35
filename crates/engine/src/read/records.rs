//! Pages of records, and single ones.

use futures::TryStreamExt;
use underlay_repository::read::{Fetch, Selection};
use underlay_wire::{Record, RecordPage, RecordsQuery, VersionRef};

use super::paging::{Cap, Pager, read_cursor};
use crate::{Access, Engine, Error, Result, takedowns::unavailable};

impl Engine {
    pub async fn list_records(
        &self,
        access: &Access,
        version: VersionRef,
        query: RecordsQuery,
    ) -> Result<RecordPage> {
        let (limit, after) = (Cap::RECORDS.apply(query.limit)?, read_cursor(query.cursor.as_deref())?);
        let (_, view) = self.open_content(access, version).await?;
        let all = Selection { slug: query.slug, after: None };
        let total = Some(view.extent(&all).await?.records);
        let selection = match after {
            Some(_) => Selection { after, ..all },
            None => view.skip(all.slug, query.offset.unwrap_or(0)).await?,
        };
        let (mut pager, mut records) = (Pager::new(limit), Vec::new());
        let mut batches = view.records(&selection, Fetch { records: true, count: limit + 1 });
        'page: while let Some(batch) = batches.try_next().await? {
            for item in batch.items() {
                if !pager.takes(item, item.size()) {
                    break 'page;
                }
                records.push(item.to_record()?);
            }
        }
        Ok(RecordPage { records, pagination: pager.finish(total) })
    }

    pub async fn read_record(
        &self,
        access: &Access,
        version: VersionRef,
        slug: &str,
        id: &str,
    ) -> Result<Record> {
        let (row, view) = self.open_content(access, version).await?;
        if view.hides(slug, id) {
            return Err(unavailable("The record is"));
        }
        let found = view.find(slug, id).await?.ok_or_else(Error::not_found)?.with_record().await?;
        Ok(Record { semver: Some(row.entry.semver), ..found.first().to_record()? })
    }
}
