//! The job that merges some of a huge session's runs while its upload goes on.

use std::ops::Range;

use underlay_catalog::{Json, Lease};
use underlay_commit::{Run, Staging, compact};
use underlay_wire::SessionId;

use crate::{Engine, Result};

impl Engine {
    pub(super) async fn runs(&self, session: SessionId, uploads: Range<u64>) -> Result<Vec<Run>> {
        Ok(self
            .catalog
            .runs(session, uploads)
            .await?
            .iter()
            .map(Json::parse)
            .collect::<std::result::Result<_, _>>()?)
    }

    pub(super) async fn merge_runs(&self, lease: &Lease, session: SessionId) -> Result<()> {
        let uploads: Range<u64> = super::input(lease)?;
        let parts =
            compact(&Staging::new(&self.repository, session), &self.runs(session, uploads.clone()).await?)
                .await?;
        Ok(self.catalog.finish_merge(lease, uploads, &Vec::from_iter(parts.iter().map(Json::of))).await?)
    }
}
