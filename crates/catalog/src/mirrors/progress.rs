//! How far each mirror has come, and when its job runs next.
//!
//! A publication does not touch these tables, so no mirror can delay or fail one. The sweep finds what is behind.

use std::time::Duration;

use underlay_protocol::{CollectionId, FileHash};
use underlay_wire::MirrorId;

use crate::{Catalog, Job, JobState, Lease, Result};

const MAX_BACKOFF: Duration = Duration::from_secs(300);
/// The gaps `g` whose takedown has been lifted.
const LIFTED: &str = "NOT EXISTS (SELECT 1 FROM takedowns t WHERE t.hash = g.hash AND t.kind = 'file')";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Copied {
    /// The collection's revision that the mirror shows in full.
    pub revision: u64,
    pub seq: u64,
    /// How much of the walk through the next version is done.
    pub steps: u64,
}

impl Catalog {
    /// Queues the job of each mirror that is behind and not backing off.
    pub async fn wake_mirrors(&self) -> Result<()> {
        let sql = format!(
            "SELECT m.job_id AS value FROM mirrors m JOIN collections c ON c.id = m.collection_id JOIN work w ON w.id = m.job_id
             WHERE w.state IN ('done', 'cancelled') AND c.deleted_at IS NULL AND COALESCE(m.retry_at, 0) <= $1
             AND (m.copied_revision < c.revision OR m.error IS NOT NULL OR EXISTS (SELECT 1 FROM mirror_gaps g WHERE g.mirror_id = m.id AND {LIFTED}))
             ORDER BY w.finished_at LIMIT 100"
        );
        let due: Vec<String> = self.read("mirrors_due").await?.values(&sql, &[&self.now()]).await?;
        for job in due {
            let mut db = self.write("wake_mirror").await?;
            let sql = "UPDATE work SET state = 'queued', tries = 0, error = NULL, created_at = $2, started_at = NULL, finished_at = NULL
                       WHERE id = $1 AND state IN ('done', 'cancelled') RETURNING *";
            if let Some(row) = db.optional(sql, &[&job, &self.now()]).await? {
                db.enqueue(&[Job::from_row(&row)?], Duration::ZERO).await?;
            }
            db.commit().await?;
        }
        Ok(())
    }

    /// Has the mirror looked at now, even if it is backing off or seems current.
    pub async fn hurry_mirror(&self, collection: CollectionId, id: MirrorId) -> Result<bool> {
        let sql = "UPDATE mirrors SET retry_at = NULL, failures = 0, error = NULL, copied_revision = 0
                   WHERE collection_id = $1 AND id = $2 RETURNING id";
        Ok(!self.write_one("hurry_mirror", sql, &[&collection, &id]).await?.is_empty())
    }

    /// Records progress, with the files that were `skipped` on the way and the earlier gaps that were `filled`.
    pub async fn note_copied(
        &self,
        lease: &Lease,
        id: MirrorId,
        copied: Copied,
        skipped: &[FileHash],
        filled: &[FileHash],
    ) -> Result<()> {
        let mut db = self.write("note_copied").await?;
        db.hold(lease).await?;
        let sql = "UPDATE mirrors SET copied_revision = $2, copied_seq = $3, copied_steps = $4 WHERE id = $1";
        db.run(sql, &[&id, &copied.revision, &copied.seq, &copied.steps]).await?;
        for file in skipped {
            db.run(
                "INSERT INTO mirror_gaps (mirror_id, hash) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                &[&id, file],
            )
            .await?;
        }
        for file in filled {
            db.run("DELETE FROM mirror_gaps WHERE mirror_id = $1 AND hash = $2", &[&id, file]).await?;
        }
        db.commit().await
    }

    /// Some of the files that the mirror was not sent, and now may be.
    pub async fn lifted_gaps(&self, id: MirrorId) -> Result<Vec<FileHash>> {
        let sql =
            format!("SELECT hash AS value FROM mirror_gaps g WHERE mirror_id = $1 AND {LIFTED} LIMIT 100");
        self.read("lifted_gaps").await?.values(&sql, &[&id]).await
    }

    /// Ends the job's turn. A mirror never gives up: after an error it only backs off.
    pub async fn rest_mirror(&self, lease: &Lease, id: MirrorId, error: Option<&str>) -> Result<()> {
        let mut db = self.write("rest_mirror").await?;
        db.hold(lease).await?;
        let before: u64 =
            db.one("SELECT failures FROM mirrors WHERE id = $1", &[&id]).await?.get("failures")?;
        let delay = self.retries().backoff.saturating_mul(1 << before.min(16)).min(MAX_BACKOFF);
        let (failures, retry_at) = (error.map_or(0, |_| before + 1), error.map(|_| self.now() + delay));
        let sql = "UPDATE mirrors SET failures = $2, error = $3, retry_at = $4 WHERE id = $1";
        db.run(sql, &[&id, &failures, &error, &retry_at]).await?;
        db.mark(lease, if error.is_some() { JobState::Cancelled } else { JobState::Done }, None, error)
            .await?;
        db.commit().await
    }
}
