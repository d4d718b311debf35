//! A session's status, and abandoning it.

use std::time::Duration;

use underlay_catalog::{Job, JobKind, JobState, Session};
use underlay_wire::{Progress, RangeJob, SessionId, SessionState, SessionStatus, Units};

use crate::{Engine, Error, Publisher, Result};

fn describe_range(job: Job) -> RangeJob {
    RangeJob {
        state: job.state,
        worker: job.worker,
        tries: job.tries,
        started_at: job.started_at,
        finished_at: job.finished_at,
        error: job.error,
    }
}

fn progress(session: &Session, jobs: Vec<Job>) -> Progress {
    let assembling = jobs.iter().any(|job| job.kind == JobKind::Assemble);
    let ranges: Vec<_> =
        jobs.into_iter().filter(|job| job.kind == JobKind::Range).map(describe_range).collect();
    let phase = session.phase(!ranges.is_empty(), assembling);
    let units = match ranges.len() as u64 {
        0 => Units { done: session.result.is_some().into(), total: 1 },
        total => {
            Units { done: ranges.iter().filter(|range| range.state == JobState::Done).count() as u64, total }
        }
    };
    Progress { phase, units, ranges }
}

impl Engine {
    /// While the session is committing, the answer waits for up to `wait`.
    pub async fn session_status(
        &self,
        publisher: &Publisher,
        id: SessionId,
        wait: Duration,
    ) -> Result<SessionStatus> {
        let mut session = self.own_session(publisher, id).await?;
        if !wait.is_zero() {
            session = match self.hold_request(wait, self.await_end(session)).await {
                Some(ended) => ended?,
                None => self.load_session(id).await?,
            };
        }
        let progress = match session.attempt {
            0 => None,
            attempt => Some(progress(&session, self.catalog.commit_jobs(id, attempt).await?)),
        };
        Ok(SessionStatus {
            session_id: id.to_string(),
            status: session.state,
            records_received: session.records_received,
            expires_at: session.expires_at,
            created_at: session.created_at,
            // Until the log and head are written, the version is not acknowledged.
            result: session.result.filter(|_| session.state == SessionState::Committed),
            error: session.error,
            progress,
        })
    }

    /// Ends the session and stops its commit, unless that has already made a version.
    pub async fn abandon_session(&self, publisher: &Publisher, id: SessionId) -> Result<SessionStatus> {
        self.own_session(publisher, id).await?;
        if !self.catalog.abandon_session(id).await? {
            return Err(Error::refused(409, "The session has already made its version"));
        }
        self.clear_soon(id);
        self.session_status(publisher, id, Duration::ZERO).await
    }
}
