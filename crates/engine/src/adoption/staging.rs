//! An import's requests: beginning it, staging its objects outside the layout, and asking how it stands.

use bytes::Bytes;
use futures::Stream;
use underlay_catalog::{ImportRow, Locator};
use underlay_repository::keys;
use underlay_store::INTERNAL;
use underlay_wire::{BeginImport, Import, ImportId, TaskState};

use crate::{
    BodySize, Engine, Error, Operator, Result,
    collections::{check_handle, slug_taken},
    files::Expected,
    garbage::outcome,
};

/// Where the copy waits.
pub(super) fn prefix(id: ImportId) -> String {
    format!("{INTERNAL}imports/{id}/")
}

fn describe(row: &ImportRow, resumed: bool) -> Result<Import> {
    let (status, result, error) = row.job.as_ref().map_or(Ok((TaskState::Staging, None, None)), outcome)?;
    Ok(Import { id: row.id, status, resumed, result, error, expires_at: row.expires_at })
}

impl Engine {
    pub(super) async fn import_row(&self, id: ImportId) -> Result<ImportRow> {
        self.catalog.import_row(id).await?.ok_or_else(Error::not_found)
    }

    /// Refuses a name or an id that is in use.
    pub(super) async fn check_vacant(
        &self,
        BeginImport { collection, owner, slug }: &BeginImport,
    ) -> Result<()> {
        if let Some(here) = self.catalog.collection(&Locator::Id(*collection)).await? {
            let (owner, slug) = (here.info.owner.handle.unwrap_or_default(), here.info.slug);
            return Err(Error::refused(
                409,
                format!("The collection {collection} is here already, as {owner}/{slug}"),
            ));
        }
        let taken = self.catalog.collection(&Locator::Name(owner.clone(), slug.clone())).await?;
        taken.map_or(Ok(()), |_| Err(slug_taken(owner, slug)))
    }

    /// Asked again in the same words, it gives the import that is not finished.
    pub async fn begin_import(&self, _: Operator, request: BeginImport) -> Result<Import> {
        check_handle(&request.owner)?;
        self.check_vacant(&request).await?;
        let (id, resumed) = self.catalog.begin_import(&request).await?;
        describe(&self.import_row(id).await?, resumed)
    }

    pub async fn import_status(&self, _: Operator, id: ImportId) -> Result<Import> {
        let row = self.import_row(id).await?;
        let import = describe(&row, false)?;
        // It is done only once the repository shows it too, as a commit is.
        if import.status == TaskState::Done
            && let Some(collection) = self.catalog.collection(&Locator::Id(row.request.collection)).await?
            && collection.written_seq < import.result.as_ref().map_or(0, |result| result.versions)
        {
            return Ok(Import { status: TaskState::Running, result: None, ..import });
        }
        Ok(import)
    }

    async fn staged_key(&self, id: ImportId, key: &str) -> Result<String> {
        let row = self.import_row(id).await?;
        if row.job.is_some() || row.expires_at <= self.catalog.now() {
            return Err(Error::refused(409, "The import takes no more objects"));
        }
        let collection = row.request.collection;
        let is_its_own = [keys::collection(collection), keys::head(collection)].iter().any(|own| own == key);
        if is_its_own || keys::seq_of(collection, key).is_some() || keys::is_hashed(key) {
            return Ok(prefix(id) + key);
        }
        Err(Error::refused(400, "The key is not one of the protocol's layout, or is another collection's"))
    }

    pub async fn is_staged(&self, _: Operator, id: ImportId, key: &str) -> Result<bool> {
        Ok(self.repository.store().has(&self.staged_key(id, key).await?).await?)
    }

    pub async fn stage_object(
        &self,
        _: Operator,
        (id, key): (ImportId, &str),
        size: BodySize,
        body: impl Stream<Item = Result<Bytes>> + Send + Unpin,
    ) -> Result<()> {
        let (key, expected) =
            (self.staged_key(id, key).await?, Expected::AtMost(self.settings.large_file_bytes));
        let _room = self.admit_file(expected, size).await?;
        self.store_checked(&key, None, expected, body).await.map(drop)
    }

    /// Everything is staged. A job now verifies it.
    pub async fn complete_import(&self, operator: Operator, id: ImportId) -> Result<Import> {
        self.catalog.complete_import(id).await?;
        self.import_status(operator, id).await
    }

    /// Removes whatever is left of imports that have expired.
    pub async fn sweep_imports(&self) -> Result<()> {
        for id in self.catalog.imports_to_forget().await? {
            self.clear_import(id).await?;
            self.catalog.forget_import(id).await?;
        }
        Ok(())
    }

    pub(super) async fn clear_import(&self, id: ImportId) -> Result<()> {
        underlay_commit::Staging::new(&self.repository, id).clear().await?;
        Ok(self.repository.store().delete_under(&prefix(id)).await?)
    }
}
