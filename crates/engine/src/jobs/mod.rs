//! Running a job: keeping its lease, and recording how it ended.

mod commit;
mod merge;
mod observe;
mod publish;

use std::panic::AssertUnwindSafe;

use futures::{FutureExt, future::BoxFuture};
pub(crate) use publish::totals;
use tracing::Instrument;
use underlay_catalog::{JobId, JobKind, Lease, Refusal};

use self::observe::Try;
use crate::{Engine, Error, Result, error::Fault};

/// Where a job runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Venue {
    /// In the API process, which passes a large commit on to the workers.
    Request,
    Worker,
}

impl Engine {
    /// Runs a delivered job, if it is still waiting. The job goes on even if this is dropped, until `stop`.
    pub async fn run_job(&self, id: JobId) {
        let engine = self.clone();
        let job = self.background.spawn(async move {
            match engine.catalog.claim(id, &engine.name).await {
                Ok(Some(lease)) => engine.run_leased(lease, Venue::Worker).await,
                Ok(None) => {}
                Err(error) => tracing::warn!(job = %id, %error, "could not claim a job; the sweep will deliver it again"),
            }
        });
        let _ = job.await;
    }

    pub(crate) async fn run_leased(&self, lease: Lease, venue: Venue) {
        let observed = Try::start(&lease.job, &self.name);
        let run = async {
            let work = AssertUnwindSafe(self.work(&lease, venue)).catch_unwind();
            let outcome = tokio::select! {
                outcome = work => outcome.unwrap_or_else(|_| Err(Error::Bug("the job panicked".into()))),
                lost = self.keep_lease(&lease) => Err(lost),
                () = self.stopping.cancelled() => self.catalog.hand_back(&lease).await.map_err(Into::into),
            };
            observed.finish(&outcome);
            if let Err(error) = outcome
                && let Err(unrecorded) = self.record_failure(&lease, &error).await
            {
                tracing::warn!(%error, %unrecorded, "a job's failure was not recorded; it restarts when its lease ends");
            }
        };
        run.instrument(observed.span.clone()).await;
    }

    /// Boxed here, so that every job is compiled once, in this crate.
    fn work<'a>(&'a self, lease: &'a Lease, venue: Venue) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let session = lease.job.session.ok_or_else(|| Error::Bug("the job has no session".into()));
            match lease.job.kind {
                JobKind::File => self.verify_upload(lease, input(lease)?).await,
                JobKind::Mirror => self.run_mirror(lease, input(lease)?).await,
                JobKind::Import => self.run_import(lease, input(lease)?).await,
                JobKind::Collect => self.run_collector(lease, input(lease)?).await,
                JobKind::Merge => self.merge_runs(lease, session?).await,
                JobKind::Plan | JobKind::Range | JobKind::Assemble => {
                    self.commit_step(lease, session?, venue).await
                }
            }
        })
    }

    /// Returns once the job is someone else's. Other failures are ridden out, since the fence keeps a worker
    /// harmless even if it has been replaced without knowing.
    async fn keep_lease(&self, lease: &Lease) -> Error {
        loop {
            tokio::time::sleep(self.catalog.retries().lease / 5).await;
            match self.catalog.heartbeat(lease).await {
                Err(fenced @ underlay_catalog::Error::Fenced) => return fenced.into(),
                Err(error) => tracing::warn!(%error, "a heartbeat failed"),
                Ok(()) => {}
            }
        }
    }

    async fn record_failure(&self, lease: &Lease, error: &Error) -> underlay_catalog::Result<()> {
        if matches!(error, Error::Catalog(underlay_catalog::Error::Fenced)) {
            tracing::debug!("the job is no longer this worker's");
            return Ok(());
        }
        if error.is_internal() {
            tracing::warn!(%error, "a job failed");
        }
        let body = error.body_with_cause();
        let recorded = match error.fault() {
            Some(Fault::Passing) => self.catalog.retry(lease, &body).await,
            Some(Fault::Full | Fault::Lasting) => self.catalog.refuse(lease, Refusal::MayPass, &body).await,
            None if body.files_needed.is_empty() => self.catalog.refuse(lease, Refusal::Final, &body).await,
            None => self.catalog.refuse(lease, Refusal::Reopen, &body).await,
        };
        match recorded {
            Err(underlay_catalog::Error::Fenced) => Ok(()),
            other => other,
        }
    }
}

/// What a job was queued with.
fn input<T: serde::de::DeserializeOwned>(lease: &Lease) -> Result<T> {
    Ok(lease.job.input.as_ref().ok_or_else(|| Error::Bug("the job has no input".into()))?.parse()?)
}
