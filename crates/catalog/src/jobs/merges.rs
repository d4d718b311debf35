//! When a session's runs are merged, so that a range job never reads more than a few hundred.
//!
//! A merge of level 1 takes `width` consecutive uploads, one of level 2 takes `width` merges of level 1, and so
//! on. A level is merged only once it has `threshold` members, so most sessions rewrite nothing.

use std::{ops::Range, time::Duration};

use super::{JobKind, JobState, Lease};
use crate::{Catalog, Json, Result, Session, sql::Db};

#[derive(Debug, Clone, Copy)]
pub struct FanIn {
    pub width: u64,
    pub threshold: u64,
}

impl Default for FanIn {
    fn default() -> Self {
        Self { width: 64, threshold: 256 }
    }
}

impl Db<'_> {
    /// Queues the merges that have become due. The session must be locked.
    pub(crate) async fn schedule_merges(&mut self, session: &Session) -> Result<()> {
        let FanIn { width, threshold } = self.catalog.options.fan_in;
        // How many members of the level below are ready, counting from the first, and the uploads in each.
        let (mut ready, mut span, mut level) = (session.uploads, 1, 1);
        while ready >= threshold {
            let sql = "SELECT COUNT(*) AS queued, MIN(CASE WHEN state IN ('queued', 'running') THEN ordinal END) AS unfinished
                       FROM work WHERE session_id = $1 AND kind = 'merge' AND round = $2";
            let row = self.one(sql, &[&session.id, &level]).await?;
            let queued: u64 = row.get("queued")?;
            span *= width;
            let mut jobs = Vec::new();
            for ordinal in queued..ready / width {
                let uploads = Json::of(&(ordinal * span..(ordinal + 1) * span));
                jobs.push(self.add_job(session.id, JobKind::Merge, level, ordinal, Some(uploads)).await?);
            }
            self.enqueue(&jobs, Duration::ZERO).await?;
            (ready, level) = (row.optional("unfinished")?.unwrap_or(queued), level + 1);
        }
        Ok(())
    }

    /// A commit's plan waits for the merges, so its jobs all see the same runs.
    pub(super) async fn after_merge(&mut self, session: &Session) -> Result<()> {
        self.schedule_merges(session).await?;
        self.advance(session, None).await.map(drop)
    }
}

impl Catalog {
    /// Puts `parts` in the place of the runs of these uploads. With no parts, the runs stay.
    pub async fn finish_merge(&self, lease: &Lease, uploads: Range<u64>, parts: &[Json]) -> Result<()> {
        let mut db = self.write("finish_merge").await?;
        let session = db.hold_session(lease).await?;
        if !parts.is_empty() {
            db.run(
                "DELETE FROM runs WHERE session_id = $1 AND seq >= $2 AND seq < $3",
                &[&session.id, &uploads.start, &uploads.end],
            )
            .await?;
        }
        for (part, run) in (0u64..).zip(parts) {
            db.run(
                "INSERT INTO runs (session_id, seq, part, run) VALUES ($1, $2, $3, $4)",
                &[&session.id, &uploads.start, &part, run],
            )
            .await?;
        }
        db.mark(lease, JobState::Done, None, None).await?;
        db.after_merge(&session).await?;
        db.commit().await
    }
}
