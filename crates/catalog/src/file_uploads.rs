//! Files that are uploaded in steps, from their beginning until they are forgotten.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use underlay_protocol::{CollectionId, FileHash, Timestamp};
use underlay_wire::{FileUploadId, FileUploadState};

use crate::{
    Catalog, Clearance, JobKind, JobState, Json, Lease, Result,
    sql::{Row, text_columns},
};

/// How long after its expiry an upload's status can be read. A PUT that began in time has ended by then.
const REMEMBERED: Duration = Duration::from_secs(24 * 3600);

text_columns!(FileUploadId);

/// What an upload was begun with. It never changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UploadPlan {
    pub hash: FileHash,
    pub size: u64,
    pub media_type: Option<String>,
    /// The size of every part but the last.
    pub part_bytes: u64,
    pub route: UploadRoute,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UploadRoute {
    /// Through the API, to whoever has the secret. Each part is an object.
    Streamed { secret: String },
    /// Straight to the store, with its id for the upload if that is in parts.
    Direct { multipart: Option<String> },
}

#[derive(Debug, Clone)]
pub struct FileUpload {
    pub id: FileUploadId,
    pub collection: CollectionId,
    pub actor: String,
    pub plan: UploadPlan,
    pub state: FileUploadState,
    pub error: Option<String>,
    pub expires_at: Timestamp,
}

/// Once an upload is complete, its state is its job's.
const SELECT: &str = "SELECT u.*, w.state, w.error FROM file_uploads u LEFT JOIN work w ON w.id = u.job_id";

impl FileUpload {
    fn from_row(row: &Row, now: Timestamp) -> Result<Self> {
        let expires_at = row.get("expires_at")?;
        let (state, error) = match row.optional("state")? {
            None if expires_at <= now => {
                (FileUploadState::Failed, Some("It expired before it was completed".into()))
            }
            None => (FileUploadState::Pending, None),
            Some(JobState::Queued | JobState::Running) => (FileUploadState::Verifying, None),
            Some(JobState::Done) => (FileUploadState::Verified, None),
            Some(JobState::Cancelled) => (FileUploadState::Failed, row.optional("error")?),
        };
        let (id, collection, actor) = (row.get("id")?, row.get("collection_id")?, row.get("actor")?);
        Ok(Self { id, collection, actor, plan: row.get::<Json>("plan")?.parse()?, state, error, expires_at })
    }
}

impl Catalog {
    /// Returns false if the actor already has `limit` uploads pending.
    pub async fn begin_file_upload(&self, upload: &FileUpload, limit: u64) -> Result<bool> {
        let FileUpload { id, collection, actor, plan, expires_at, .. } = upload;
        let sql = "INSERT INTO file_uploads (id, collection_id, actor, plan, expires_at) SELECT $1, $2, $3, $4, $5
                   WHERE (SELECT COUNT(*) FROM file_uploads WHERE actor = $3 AND job_id IS NULL AND expires_at > $6) < $7
                   RETURNING id";
        let (plan, now) = (Json::of(plan), self.now());
        let added = self
            .write_one("begin_file_upload", sql, &[id, collection, actor, &plan, expires_at, &now, &limit])
            .await?;
        Ok(!added.is_empty())
    }

    pub async fn file_upload(&self, id: FileUploadId) -> Result<Option<FileUpload>> {
        let row =
            self.read("file_upload").await?.optional(&format!("{SELECT} WHERE u.id = $1"), &[&id]).await?;
        row.map(|row| FileUpload::from_row(&row, self.now())).transpose()
    }

    /// Queues the job that hashes the upload, unless there is one already.
    pub async fn complete_file_upload(&self, upload: &FileUpload) -> Result<()> {
        let mut db = self.write("complete_file_upload").await?;
        let job = db.queue_alone(Some(upload.collection), JobKind::File, Json::of(&upload.id)).await?.id;
        let sql = "UPDATE file_uploads SET job_id = $2 WHERE id = $1 AND job_id IS NULL RETURNING id";
        if db.optional(sql, &[&upload.id, &job]).await?.is_some() { db.commit().await } else { Ok(()) }
    }

    /// Ends the job: the collection now holds the file.
    pub async fn finish_file_upload(
        &self,
        lease: &Lease,
        upload: &FileUpload,
        clearance: Clearance,
    ) -> Result<()> {
        let UploadPlan { hash, size, media_type, .. } = &upload.plan;
        let mut db = self.write("finish_file_upload").await?;
        db.hold(lease).await?;
        db.add_file(upload.collection, *hash, *size, media_type.as_deref(), clearance).await?;
        db.mark(lease, JobState::Done, None, None).await?;
        db.commit().await
    }

    /// Uploads that nothing more can happen to.
    pub async fn file_uploads_to_forget(&self) -> Result<Vec<FileUpload>> {
        let sql = format!(
            "{SELECT} WHERE u.expires_at <= $1 AND (w.id IS NULL OR w.state IN ('done', 'cancelled')) LIMIT 100"
        );
        let before = Timestamp::from_millis(self.now().millis() - REMEMBERED.as_millis() as i64);
        let rows = self.read("file_uploads_to_forget").await?.all(&sql, &[&before]).await?;
        rows.iter().map(|row| FileUpload::from_row(row, self.now())).collect()
    }

    pub async fn forget_file_upload(&self, id: FileUploadId) -> Result<()> {
        let mut db = self.write("forget_file_upload").await?;
        db.run("DELETE FROM work WHERE id IN (SELECT job_id FROM file_uploads WHERE id = $1)", &[&id])
            .await?;
        db.run("DELETE FROM file_uploads WHERE id = $1", &[&id]).await?;
        db.commit().await
    }
}
