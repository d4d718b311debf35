//! Taking, keeping and losing a job.

use std::time::Duration;

use underlay_wire::ErrorBody;

use super::{Job, JobId, Lease, Refusal, is_known};
use crate::{
    Catalog, Error, Result, Session,
    sql::{Db, Row},
};

const MAX_BACKOFF: Duration = Duration::from_secs(60);

impl Lease {
    pub(super) fn from_row(row: &Row) -> Result<Self> {
        Ok(Self { job: Job::from_row(row)?, fence: row.get("fence")? })
    }
}

impl Db<'_> {
    pub(super) async fn claim(&mut self, id: JobId, worker: &str) -> Result<Option<Lease>> {
        let now = self.catalog.now();
        let sql = "UPDATE work SET state = 'running', fence = fence + 1, tries = tries + 1, worker = $2, started_at = $3, lease_until = $4
                   WHERE id = $1 AND state = 'queued' RETURNING *";
        self.optional(sql, &[&id, &worker, &now, &(now + self.catalog.retries().lease)])
            .await?
            .as_ref()
            .filter(|row| is_known(row))
            .map(Lease::from_row)
            .transpose()
    }

    async fn extend(&mut self, lease: &Lease) -> Result<()> {
        let sql = "UPDATE work SET lease_until = $3 WHERE id = $1 AND fence = $2 AND state = 'running' RETURNING id";
        let until = self.catalog.now() + self.catalog.retries().lease;
        self.optional(sql, &[&lease.job.id, &lease.fence, &until]).await?.map(drop).ok_or(Error::Fenced)
    }

    /// Locks the job and its session for this transaction, if the lease is still good.
    pub(crate) async fn hold(&mut self, lease: &Lease) -> Result<Option<Session>> {
        let session = match lease.job.session {
            Some(id) => self.lock_session(id).await?,
            None => None,
        };
        self.extend(lease).await.map(|()| session)
    }

    /// Queues the job again or, after its last try, gives up on it.
    async fn retry(
        &mut self,
        lease: &Lease,
        session: Option<Session>,
        failure: &ErrorBody,
        delay: Duration,
    ) -> Result<()> {
        if lease.job.tries >= self.catalog.retries().max_tries {
            return self.stop(lease, session, Refusal::MayPass, failure).await;
        }
        self.run(
            "UPDATE work SET state = 'queued', error = $2 WHERE id = $1",
            &[&lease.job.id, &failure.error],
        )
        .await?;
        self.enqueue(std::slice::from_ref(&lease.job), delay).await
    }
}

impl Catalog {
    /// None if the job is not waiting: deliveries can be repeated or late.
    pub async fn claim(&self, id: JobId, worker: &str) -> Result<Option<Lease>> {
        let mut db = self.write("claim").await?;
        // Without a commit, a job of an unknown kind stays queued.
        let Some(lease) = db.claim(id, worker).await? else { return Ok(None) };
        db.commit().await.map(|()| Some(lease))
    }

    pub async fn heartbeat(&self, lease: &Lease) -> Result<()> {
        let mut db = self.write("heartbeat").await?;
        db.extend(lease).await?;
        db.commit().await
    }

    /// Gives a job back unfinished, without counting the try.
    pub async fn hand_back(&self, lease: &Lease) -> Result<()> {
        let mut db = self.write("hand_back").await?;
        db.hold(lease).await?;
        db.run("UPDATE work SET state = 'queued', tries = tries - 1 WHERE id = $1", &[&lease.job.id]).await?;
        db.enqueue(std::slice::from_ref(&lease.job), Duration::ZERO).await?;
        db.commit().await
    }

    /// Records a failure that may pass. The job backs off, or fails its session if that was its last try.
    pub async fn retry(&self, lease: &Lease, failure: &ErrorBody) -> Result<()> {
        let mut db = self.write("retry").await?;
        let session = db.hold(lease).await?;
        let delay = self
            .retries()
            .backoff
            .saturating_mul(1 << lease.job.tries.saturating_sub(1).min(16))
            .min(MAX_BACKOFF);
        db.retry(lease, session, failure, delay).await?;
        db.commit().await
    }

    /// Takes jobs back from workers that have gone silent; with `all`, from every worker.
    pub async fn reclaim_jobs(&self, all: bool) -> Result<()> {
        const SILENT: &str = "state IN ('queued', 'running') AND state = 'running' AND lease_until <= $1";
        let deadline = if all { self.now() + Duration::MAX } else { self.now() };
        let silent = self
            .read("silent_jobs")
            .await?
            .all(&format!("SELECT * FROM work WHERE {SILENT}"), &[&deadline])
            .await?;
        for row in silent.into_iter().filter(is_known) {
            let lease = Lease::from_row(&row)?;
            let mut db = self.write("reclaim_job").await?;
            // It may have been heard from since.
            let sql = format!("SELECT id FROM work WHERE {SILENT} AND id = $2");
            if db.optional(&sql, &[&deadline, &lease.job.id]).await?.is_none() {
                continue;
            }
            let session = match db.hold(&lease).await {
                Err(Error::Fenced) => continue,
                held => held?,
            };
            let error =
                format!("worker {} stopped answering", lease.job.worker.as_deref().unwrap_or_default());
            db.retry(
                &lease,
                session,
                &ErrorBody { error, status_code: 503, ..ErrorBody::default() },
                Duration::ZERO,
            )
            .await?;
            db.commit().await?;
        }
        Ok(())
    }
}
