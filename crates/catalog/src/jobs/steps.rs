//! How a commit moves from job to job. Each job is queued in the transaction that makes it necessary.

use std::time::Duration;

use underlay_wire::{ErrorBody, SessionState};

use super::{JobKind, JobState, Lease};
use crate::{Catalog, Error, Json, Result, Session, sql::Db};

/// What becomes of a session whose commit stops without a version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// It is open again, for what it lacks to be uploaded.
    Reopen,
    /// It fails, but can be committed again.
    MayPass,
    Final,
}

impl Db<'_> {
    /// Starts the next step of a commit, if nothing is left of the one before. The session must be locked:
    /// otherwise the last two jobs could each see the other unfinished.
    pub(crate) async fn advance(&mut self, session: &Session, worker: Option<&str>) -> Result<Option<Lease>> {
        let unfinished =
            "SELECT id FROM work WHERE session_id = $1 AND state IN ('queued', 'running') LIMIT 1";
        if session.state != SessionState::Committing
            || self.optional(unfinished, &[&session.id]).await?.is_some()
        {
            return Ok(None);
        }
        let planned = "SELECT id FROM work WHERE session_id = $1 AND kind = 'plan' AND round = $2";
        let kind = if self.optional(planned, &[&session.id, &session.attempt]).await?.is_some() {
            JobKind::Assemble
        } else {
            JobKind::Plan
        };
        let job = self.add_job(session.id, kind, session.attempt, 0, None).await?;
        match worker {
            Some(worker) => self.claim(job.id, worker).await,
            None => self.enqueue(&[job], Duration::ZERO).await.map(|()| None),
        }
    }

    pub(crate) async fn mark(
        &mut self,
        lease: &Lease,
        state: JobState,
        output: Option<&str>,
        error: Option<&str>,
    ) -> Result<()> {
        let sql = "UPDATE work SET state = $2, output = $3, error = COALESCE($4, error), finished_at = $5 WHERE id = $1";
        self.run(sql, &[&lease.job.id, &state, &output, &error, &self.catalog.now()]).await
    }

    /// Ends a held job that has no result.
    pub(super) async fn stop(
        &mut self,
        lease: &Lease,
        session: Option<Session>,
        refusal: Refusal,
        error: &ErrorBody,
    ) -> Result<()> {
        self.mark(lease, JobState::Cancelled, None, Some(&error.error)).await?;
        let Some(session) = session else { return Ok(()) };
        if lease.job.kind == JobKind::Merge {
            // Its runs stay as they are, which is slower but just as right.
            return self.after_merge(&session).await;
        }
        let state = match refusal {
            Refusal::Final => return self.end_session(session.id, SessionState::Failed, Some(error)).await,
            Refusal::Reopen => SessionState::Open,
            Refusal::MayPass => SessionState::Failed,
        };
        let until = session.expires_at.max(self.catalog.now() + self.catalog.retries().grace);
        let sql =
            "UPDATE sessions SET state = $2, error = $3, live_until = $4, expires_at = $4 WHERE id = $1";
        self.run(sql, &[&session.id, &state, &Json::of(error), &until]).await?;
        self.end_jobs(session.id, JobState::Cancelled).await
    }

    /// `hold`, for a job that belongs to a session.
    pub(super) async fn hold_session(&mut self, lease: &Lease) -> Result<Session> {
        self.hold(lease).await?.ok_or(Error::Fenced)
    }
}

impl Catalog {
    /// Finishes a plan by queueing a job for each range.
    pub async fn divide(&self, lease: &Lease, ranges: Vec<Json>) -> Result<()> {
        let mut db = self.write("divide").await?;
        let session = db.hold_session(lease).await?;
        let mut jobs = Vec::new();
        for (ordinal, range) in (0..).zip(ranges) {
            jobs.push(db.add_job(session.id, JobKind::Range, session.attempt, ordinal, Some(range)).await?);
        }
        // First, so that the plan does not count against its owner's turns.
        db.mark(lease, JobState::Done, None, None).await?;
        db.enqueue(&jobs, Duration::ZERO).await?;
        db.commit().await
    }

    /// Records where a range's output is. The last range to finish queues the assembler.
    pub async fn finish_range(&self, lease: &Lease, output: &str) -> Result<()> {
        let mut db = self.write("finish_range").await?;
        let session = db.hold_session(lease).await?;
        db.mark(lease, JobState::Done, Some(output), None).await?;
        db.advance(&session, None).await?;
        db.commit().await
    }

    /// Builds the whole commit again, because some of what it wrote is gone.
    pub async fn start_over(&self, lease: &Lease, cause: &str) -> Result<()> {
        let mut db = self.write("start_over").await?;
        let session = db.hold_session(lease).await?;
        db.mark(lease, JobState::Cancelled, None, Some(cause)).await?;
        db.begin_commit(session, None).await?;
        db.commit().await
    }

    /// Ends a job that has no session.
    pub async fn finish_job(&self, lease: &Lease, output: &Json) -> Result<()> {
        let mut db = self.write("finish_job").await?;
        db.hold(lease).await?;
        db.mark(lease, JobState::Done, Some(output.as_str()), None).await?;
        db.commit().await
    }

    /// Stops a job, and its commit, for a cause that trying again now would not cure.
    pub async fn refuse(&self, lease: &Lease, refusal: Refusal, error: &ErrorBody) -> Result<()> {
        let mut db = self.write("refuse").await?;
        let session = db.hold(lease).await?;
        db.stop(lease, session, refusal, error).await?;
        db.commit().await
    }
}
