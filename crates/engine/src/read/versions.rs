//! Reading a collection's versions and log.

use underlay_catalog::VersionRow;
use underlay_wire::{ListQuery, ListedSchema, Log, LogQuery, Schemas, Summary, Version, VersionRef};

use super::Cap;
use crate::{Access, Engine, Result};

const VERSIONS: Cap = Cap { default: 50, max: 1000 };
const ENTRIES: Cap = Cap { default: 1000, max: 1000 };

pub(super) fn summarize(access: &Access, VersionRow { entry, totals, .. }: VersionRow) -> Summary {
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
    pub async fn list_versions(&self, access: &Access, query: ListQuery) -> Result<Vec<Summary>> {
        let through = access.collection.head_seq.saturating_sub(query.offset.unwrap_or(0));
        let after = through.saturating_sub(VERSIONS.apply(query.limit)?);
        let rows = self.catalog.versions(access.collection_id(), after, through).await?;
        Ok(rows.into_iter().rev().map(|row| summarize(access, row)).collect())
    }

    /// It reads only the catalog.
    pub async fn summarize_version(&self, access: &Access, version: VersionRef) -> Result<Option<Summary>> {
        Ok(self.catalog.version(access.collection_id(), version).await?.map(|row| summarize(access, row)))
    }

    pub async fn describe_version(&self, access: &Access, version: VersionRef) -> Result<Version> {
        let (row, view) = self.open_version(access, version).await?;
        let schemas = view.schema_texts().await?;
        Ok(Version { summary: summarize(access, row), metadata: view.snapshot().metadata.clone(), schemas })
    }

    pub async fn list_schemas(&self, access: &Access, version: VersionRef) -> Result<Schemas> {
        let (row, view) = self.open_version(access, version).await?;
        let schemas = view.schema_texts().await?.into_iter().zip(view.types().into_values());
        let schemas = schemas.map(|((slug, schema), schema_hash)| ListedSchema { slug, schema_hash, schema });
        Ok(Schemas { semver: row.entry.semver, schemas: schemas.collect() })
    }

    pub async fn read_log(&self, access: &Access, query: LogQuery) -> Result<Log> {
        let (id, head_seq, after) =
            (access.collection_id(), access.collection.head_seq, query.after.unwrap_or(0));
        let through = after.saturating_add(ENTRIES.apply(query.limit)?).min(head_seq);
        let (head, rows) =
            futures::try_join!(self.catalog.version_at(id, head_seq), self.catalog.log(id, after, through))?;
        Ok(Log {
            collection: Some(access.collection.info.clone()),
            head: head.map(|head| head.entry.head()),
            entries: rows.into_iter().map(|row| row.entry).collect(),
        })
    }
}
