//! What an operator can do to a session or a job: try it again, or stop it.

use std::time::Duration;

use underlay_wire::{ErrorBody, SessionId, SessionState};

use super::{JobId, JobKind, JobState, Lease, Refusal, is_known};
use crate::{Catalog, Result, Session, sql::Db};

/// What came of asking.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Done,
    Missing,
    /// Nothing was changed, for this reason.
    Refused(&'static str),
}

const HAS_VERSION: Control = Control::Refused("The session has already made its version");

impl Db<'_> {
    /// Locks a job and its session, whoever has the job and whatever its state.
    async fn seize(&mut self, id: JobId) -> Result<std::result::Result<(Lease, Option<Session>), Control>> {
        let session = match self.optional("SELECT * FROM work WHERE id = $1", &[&id]).await? {
            None => return Ok(Err(Control::Missing)),
            Some(row) if !is_known(&row) => {
                return Ok(Err(Control::Refused(
                    "A newer release queued the job; ask again after the upgrade",
                )));
            }
            Some(row) => match row.optional("session_id")? {
                Some(session) => self.lock_session(session).await?,
                None => None,
            },
        };
        let locked = self.optional("UPDATE work SET state = state WHERE id = $1 RETURNING *", &[&id]).await?;
        let lease = locked.as_ref().map(Lease::from_row).transpose()?;
        Ok(lease.map(|lease| (lease, session)).ok_or(Control::Missing))
    }

    /// An open session is never committed here: only its publisher knows whether the upload is complete.
    async fn commit_again(&mut self, session: Session) -> Result<Control> {
        if !session.can_retry() {
            return Ok(Control::Refused(
                "Only a session whose commit failed for a cause that may pass can be committed again",
            ));
        }
        self.begin_commit(session, None).await.map(|_| Control::Done)
    }
}

impl Catalog {
    /// Commits a failed session again, from what it has staged.
    pub async fn retry_session(&self, id: SessionId) -> Result<Control> {
        let mut db = self.write("retry_session").await?;
        let Some(session) = db.lock_session(id).await? else { return Ok(Control::Missing) };
        let control = db.commit_again(session).await?;
        db.commit().await.map(|()| control)
    }

    /// Fails a session for good, and fences its jobs.
    pub async fn cancel_session(&self, id: SessionId, why: &ErrorBody) -> Result<Control> {
        let mut db = self.write("cancel_session").await?;
        match db.lock_session(id).await? {
            None => return Ok(Control::Missing),
            Some(Session { result: Some(_), .. }) => return Ok(HAS_VERSION),
            Some(Session { is_live: true, .. } | Session { state: SessionState::Committing, .. }) => {}
            Some(_) => return Ok(Control::Refused("The session has already ended")),
        }
        db.end_session(id, SessionState::Failed, Some(why)).await?;
        db.commit().await.map(|()| Control::Done)
    }

    /// Queues a job now, with all its tries before it. A worker that has it loses it. For a job that ended with
    /// its commit, the whole commit starts again.
    pub async fn retry_job(&self, id: JobId) -> Result<Control> {
        let mut db = self.write("retry_job").await?;
        let (Lease { job, .. }, session) = match db.seize(id).await? {
            Ok(seized) => seized,
            Err(control) => return Ok(control),
        };
        let control = match (job.state, session) {
            (JobState::Done, _) => Control::Refused("The job is done"),
            (JobState::Queued | JobState::Running, _) => {
                db.run("UPDATE work SET state = 'queued', tries = 0 WHERE id = $1", &[&id]).await?;
                db.enqueue(&[job], Duration::ZERO).await.map(|()| Control::Done)?
            }
            (JobState::Cancelled, Some(_)) if job.kind == JobKind::Merge => {
                Control::Refused("A commit needs no merge that was stopped; it reads the runs as they are")
            }
            (JobState::Cancelled, Some(session)) => db.commit_again(session).await?,
            (JobState::Cancelled, None) => {
                Control::Refused("The job has ended; repeat the request that started it")
            }
        };
        db.commit().await.map(|()| control)
    }

    /// Stops a job as if its last try had failed. Its commit fails, but can be tried again.
    pub async fn cancel_job(&self, id: JobId, why: &ErrorBody) -> Result<Control> {
        let mut db = self.write("cancel_job").await?;
        match db.seize(id).await? {
            Err(control) => return Ok(control),
            Ok((_, Some(Session { result: Some(_), .. }))) => return Ok(HAS_VERSION),
            Ok((lease, _)) if matches!(lease.job.state, JobState::Done | JobState::Cancelled) => {
                return Ok(Control::Refused("The job has already ended"));
            }
            Ok((lease, session)) => db.stop(&lease, session, Refusal::MayPass, why).await?,
        }
        db.commit().await.map(|()| Control::Done)
    }
}
