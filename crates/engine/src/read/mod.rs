//! Reading a collection. Every read opens its version here, with only the sets that its [`Access`] allows.

pub mod browse;
mod bulk;
mod diff;
mod export;
mod history;
mod manifest;
mod paging;
mod records;
mod versions;

pub use bulk::{Lines, Pack};
pub use export::Export;
pub(crate) use paging::Cap;
use underlay_catalog::{Logged, VersionRow};
use underlay_protocol::TypeSlug;
use underlay_repository::read::View;
use underlay_wire::VersionRef;

use crate::{Access, Engine, Error, Result};

impl Engine {
    pub(crate) async fn view(&self, access: &Access, row: &VersionRow) -> Result<View> {
        Ok(self.reader.view(row.entry.version_hash, access.reads_private() && !row.public_only).await?)
    }

    async fn view_of_type(&self, access: &Access, row: &Logged, slug: &TypeSlug) -> Result<View> {
        Ok(self
            .reader
            .view_of_type(row.entry.version_hash, access.reads_private() && !row.public_only, slug)
            .await?)
    }

    /// All that the server holds of a version, for its own work.
    pub(crate) async fn whole_view(&self, row: &VersionRow) -> Result<View> {
        Ok(self.reader.view(row.entry.version_hash, !row.public_only).await?)
    }

    /// A version, for reads of anything but the content of its records.
    pub(crate) async fn open_version(
        &self,
        access: &Access,
        version: VersionRef,
    ) -> Result<(VersionRow, View)> {
        let row =
            self.catalog.version(access.collection_id(), version).await?.ok_or_else(Error::not_found)?;
        let view = self.view(access, &row).await?;
        Ok((row, view))
    }

    /// A version without its withheld records.
    async fn open_content(&self, access: &Access, version: VersionRef) -> Result<(VersionRow, View)> {
        let (row, view) = self.open_version(access, version).await?;
        Ok((row, self.censor(access, view).await?))
    }

    async fn open_base(
        &self,
        access: &Access,
        base: Option<VersionRef>,
    ) -> Result<Option<(VersionRow, View)>> {
        let Some(base) = base else { return Ok(None) };
        self.open_version(access, base).await.map(Some)
    }
}
