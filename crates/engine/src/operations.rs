//! Watching sessions, jobs and workers, and the operator's ways to step in.

use underlay_catalog::{Control, SessionFilter};
use underlay_protocol::CollectionId;
use underlay_wire::{
    JobId, JobSummary, JobsQuery, Queue, SessionDetail, SessionId, SessionSummary, SessionsQuery,
};

use crate::{Access, Engine, Error, Operator, Result, collections::check_text, read::Cap};

const JOBS_SHOWN: u64 = 10_000;

/// Proof that a caller may see the sessions of one collection, or of all. Their counts include private records.
#[derive(Debug, Clone, Copy)]
pub struct Overseer {
    only: Option<CollectionId>,
}

impl From<Operator> for Overseer {
    fn from(_: Operator) -> Self {
        Self { only: None }
    }
}

impl Access {
    pub fn overseer(&self) -> Result<Overseer> {
        if self.reads_private() {
            Ok(Overseer { only: Some(self.collection_id()) })
        } else {
            Err(Error::refused(403, "Only the collection's owners may see its sessions"))
        }
    }
}

fn obeyed(control: Control) -> Result<()> {
    match control {
        Control::Done => Ok(()),
        Control::Missing => Err(Error::not_found()),
        Control::Refused(why) => Err(Error::refused(409, why)),
    }
}

/// Not a status that clients retry, or the publisher would start the commit again at once.
fn cancelled(what: &str) -> underlay_wire::ErrorBody {
    Error::refused(409, format!("The operator cancelled {what}")).body()
}

impl Engine {
    /// Newest first.
    pub async fn list_sessions(
        &self,
        overseer: Overseer,
        query: SessionsQuery,
    ) -> Result<Vec<SessionSummary>> {
        let filter = SessionFilter { id: None, collection: overseer.only, state: query.state };
        Ok(self.catalog.sessions(&filter, Cap::LISTS.apply(query.limit)?, query.offset.unwrap_or(0)).await?)
    }

    pub async fn describe_session(&self, overseer: Overseer, id: SessionId) -> Result<SessionDetail> {
        let filter = SessionFilter { id: Some(id), collection: overseer.only, state: None };
        let session = self.catalog.sessions(&filter, 1, 0).await?.pop().ok_or_else(Error::not_found)?;
        let its_own = JobsQuery { session: Some(id), ..JobsQuery::default() };
        let mut jobs = self.catalog.job_summaries(&its_own, JOBS_SHOWN).await?;
        jobs.reverse();
        Ok(SessionDetail { session, jobs })
    }

    /// Newest first.
    pub async fn list_jobs(&self, _: Operator, query: JobsQuery) -> Result<Vec<JobSummary>> {
        check_text("kind", query.kind.as_deref(), 64)?;
        Ok(self.catalog.job_summaries(&query, Cap::LISTS.apply(query.limit)?).await?)
    }

    pub async fn queue(&self, _: Operator) -> Result<Queue> {
        let (kinds, workers) = futures::try_join!(self.catalog.queue_depths(), self.catalog.workers())?;
        Ok(Queue { now: self.catalog.now(), kinds, workers })
    }

    pub async fn retry_session(&self, operator: Operator, id: SessionId) -> Result<SessionDetail> {
        obeyed(self.catalog.retry_session(id).await?)?;
        tracing::info!(session = %id, "the operator retried a session");
        self.describe_session(operator.into(), id).await
    }

    pub async fn cancel_session(&self, operator: Operator, id: SessionId) -> Result<SessionDetail> {
        obeyed(self.catalog.cancel_session(id, &cancelled("the session")).await?)?;
        tracing::info!(session = %id, "the operator cancelled a session");
        self.clear_soon(id);
        self.describe_session(operator.into(), id).await
    }

    pub async fn retry_job(&self, _: Operator, id: JobId) -> Result<JobSummary> {
        obeyed(self.catalog.retry_job(id).await?)?;
        tracing::info!(job = %id, "the operator retried a job");
        self.catalog.job_summary(id).await?.ok_or_else(Error::not_found)
    }

    pub async fn cancel_job(&self, _: Operator, id: JobId) -> Result<JobSummary> {
        obeyed(self.catalog.cancel_job(id, &cancelled("a job")).await?)?;
        tracing::info!(job = %id, "the operator cancelled a job");
        self.catalog.job_summary(id).await?.ok_or_else(Error::not_found)
    }

    /// Lists this process as a worker for the next minute.
    pub async fn announce_worker(&self, slots: usize) -> Result<()> {
        Ok(self.catalog.note_worker(&self.name, slots as u64).await?)
    }

    pub async fn retire_worker(&self) -> Result<()> {
        Ok(self.catalog.retire_worker(&self.name).await?)
    }
}
