//! Where an upload's bytes wait, the job that hashes them into the repository, and clearing them away.

use futures::{StreamExt, TryStreamExt, stream};
use underlay_catalog::{FileUpload, Lease, UploadPlan, UploadRoute};
use underlay_repository::keys;
use underlay_store::{ErrorKind, INTERNAL};
use underlay_wire::FileUploadId;

use super::put::Expected;
use crate::{Engine, Error, Result, garbage::file_key};

pub(super) fn prefix(id: FileUploadId) -> String {
    format!("{INTERNAL}uploads/{id}/")
}

/// A store that takes parts itself joins them into the first.
pub(super) fn part_key(id: FileUploadId, number: u64) -> String {
    format!("{}{number}", prefix(id))
}

pub(super) fn part_count(plan: &UploadPlan) -> u64 {
    plan.size.div_ceil(plan.part_bytes).max(1)
}

pub(super) fn part_len(plan: &UploadPlan, number: u64) -> u64 {
    (plan.size - (number - 1) * plan.part_bytes).min(plan.part_bytes)
}

/// The keys of the objects that a complete upload is.
pub(super) fn staged_keys(upload: &FileUpload) -> Vec<String> {
    let is_joined = matches!(upload.plan.route, UploadRoute::Direct { .. });
    let count = if is_joined { 1 } else { part_count(&upload.plan) };
    (1..=count).map(|number| part_key(upload.id, number)).collect()
}

impl Engine {
    /// The bytes that are stored are the very ones that were hashed. A copy inside the store would not be: the
    /// uploader's URL could change them in between.
    pub(crate) async fn verify_upload(&self, lease: &Lease, id: FileUploadId) -> Result<()> {
        let upload = self.catalog.file_upload(id).await?.ok_or_else(Error::not_found)?;
        let (store, began) = (self.repository.store(), self.catalog.collector_tick().await?);
        let parts =
            stream::iter(staged_keys(&upload)).then(|key| async move { store.read(&key, None).await });
        let bytes = parts.try_flatten().map_err(|error| match error.kind {
            ErrorKind::Missing => Error::refused(409, "The uploaded bytes are gone; upload the file again"),
            _ => error.into(),
        });
        let UploadPlan { hash, size, .. } = upload.plan;
        let stored =
            self.store_checked(&keys::file(&hash), Some(hash), Expected::Exactly(size), bytes.boxed()).await;
        let outcome = match stored {
            Ok(_) => {
                let finish = |clearance| self.catalog.finish_file_upload(lease, &upload, clearance);
                self.past_the_collector(began, || file_key(hash), finish).await
            }
            Err(error) => Err(error),
        };
        // A job that will be tried again still needs them.
        if !outcome.as_ref().is_err_and(Error::is_internal)
            && let Err(error) = store.delete_under(&prefix(id)).await
        {
            tracing::warn!(upload = %id, %error, "staged bytes are not removed yet");
        }
        outcome
    }

    /// Removes whatever is left of uploads that expired long ago.
    pub async fn sweep_uploads(&self) -> Result<()> {
        for upload in self.catalog.file_uploads_to_forget().await? {
            self.discard_upload(&upload).await?;
            self.catalog.forget_file_upload(upload.id).await?;
        }
        Ok(())
    }

    pub(super) async fn discard_upload(&self, FileUpload { id, plan, .. }: &FileUpload) -> Result<()> {
        let store = self.repository.store();
        if let (UploadRoute::Direct { multipart: Some(upload) }, Some(direct)) = (&plan.route, store.direct())
        {
            direct.abort_parts(&part_key(*id, 1), upload).await?;
        }
        Ok(store.delete_under(&prefix(*id)).await?)
    }
}
