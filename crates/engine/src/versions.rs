//! Reading a collection's versions and log.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::value::RawValue;
use underlay_catalog::VersionRow;
use underlay_repository::read::View;
use underlay_wire::{Log, Summary, Version, VersionRef};

use crate::{Access, Engine, Error, Result};

const MAX_PAGE: u64 = 1000;

fn summarize(access: &Access, VersionRow { entry, totals, .. }: VersionRow) -> Summary {
    let totals = if access.reads_private() { totals.all } else { totals.public };
    Summary {
        semver: entry.semver,
        hash: entry.version_hash,
        base_semver: entry.base_semver,
        message: entry.message.clone(),
        app_id: entry.app_id.clone(),
        created_at: entry.created_at.clone(),
        record_count: totals.records(),
        file_count: totals.files,
        total_bytes: totals.bytes,
        type_counts: totals.type_counts,
        ark: None,
    }
}

impl Engine {
    /// Newest first.
    pub async fn list_versions(
        &self,
        access: &Access,
        limit: Option<u64>,
        offset: u64,
    ) -> Result<Vec<Summary>> {
        let through = access.collection.head_seq.saturating_sub(offset);
        let after = through.saturating_sub(limit.unwrap_or(50).min(MAX_PAGE));
        let rows = self.catalog.versions(access.collection_id(), after, through).await?;
        Ok(rows.into_iter().rev().map(|row| summarize(access, row)).collect())
    }

    /// A version, with the sets that the caller may read.
    pub(crate) async fn open_version(
        &self,
        access: &Access,
        version: VersionRef,
    ) -> Result<(VersionRow, View)> {
        let row =
            self.catalog.version(access.collection_id(), version).await?.ok_or_else(Error::not_found)?;
        let view = self.reader.view(row.entry.version_hash, access.reads_private()).await?;
        Ok((row, view))
    }

    pub async fn describe_version(&self, access: &Access, version: VersionRef) -> Result<Version> {
        let (row, view) = self.open_version(access, version).await?;
        let read = |(slug, hash)| async move {
            let text = self.repository.read_schema(hash).await?;
            RawValue::from_string(text)
                .map(|schema| (slug, schema))
                .map_err(|error| Error::Bug(format!("schema {hash}: {error}")))
        };
        let schemas = stream::iter(view.types()).map(read).buffered(16).try_collect().await?;
        Ok(Version { summary: summarize(access, row), metadata: view.snapshot().metadata.clone(), schemas })
    }

    pub async fn read_log(&self, access: &Access, after: u64, limit: Option<u64>) -> Result<Log> {
        let (id, head_seq) = (access.collection_id(), access.collection.head_seq);
        let through = after.saturating_add(limit.unwrap_or(MAX_PAGE).min(MAX_PAGE)).min(head_seq);
        let (head, rows) = futures::try_join!(
            self.catalog.version_at(id, head_seq),
            self.catalog.versions(id, after, through)
        )?;
        Ok(Log {
            collection: Some(access.collection.info.clone()),
            head: head.map(|head| head.entry.head()),
            entries: rows.into_iter().map(|row| row.entry).collect(),
        })
    }
}
