//! Garbage collection, and what each writer does so that it can run beside one.
//!
//! `docs/recovery.md` argues why no order of their steps loses an object.

mod marks;
mod run;

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use underlay_catalog::{Clearance, Job, JobId, JobKind, JobState, Tick, VersionRow};
use underlay_commit::Ledger;
use underlay_protocol::FileHash;
use underlay_repository::keys;
use underlay_store::ErrorKind;
use underlay_wire::{CollectGarbage, GarbageCollection, TaskState};

use crate::{Engine, Error, Operator, Result};

/// How many keys go to the catalog at a time.
const BATCH: usize = 1000;

pub(crate) type Keys<'a> = BoxStream<'a, Result<String>>;

pub(crate) fn file_key(file: FileHash) -> Keys<'static> {
    stream::iter([Ok(keys::file(&file))]).boxed()
}

/// A job's state, and its result or else why it failed.
pub(crate) fn outcome<T: serde::de::DeserializeOwned>(
    job: &Job,
) -> Result<(TaskState, Option<T>, Option<String>)> {
    let result = job.output.as_deref().map(serde_json::from_str).transpose();
    let status = match job.state {
        JobState::Queued | JobState::Running => TaskState::Running,
        JobState::Done => TaskState::Done,
        JobState::Cancelled => TaskState::Failed,
    };
    let error = job.error.clone().filter(|_| status != TaskState::Done);
    Ok((status, result.map_err(|error| Error::Bug(error.to_string()))?, error))
}

fn describe(job: &Job) -> Result<GarbageCollection> {
    let (status, result, error) = outcome(job)?;
    Ok(GarbageCollection { id: job.id.to_string(), status, result, error })
}

impl Engine {
    /// The keys that a version reaches and its base does not, the ledger's included.
    pub(crate) fn keys_beyond<'a>(&'a self, row: &'a VersionRow, base: Option<&'a VersionRow>) -> Keys<'a> {
        let keys = async move {
            let counts = |row: &VersionRow| row.ledger.parse().map(|ledger: Ledger| ledger.counts);
            let ledger =
                self.reader.ledger_keys(counts(row)?, base.map(counts).transpose()?.unwrap_or_default());
            let base = match base {
                Some(base) => Some(self.whole_view(base).await?),
                None => None,
            };
            Result::Ok(self.whole_view(row).await?.keys(base.as_ref()).chain(ledger).err_into())
        };
        stream::once(keys).try_flatten().boxed()
    }

    /// Runs a transaction that makes `keys` reachable. They were written, or seen to be reachable, after `began`.
    /// Unless the collector has been at work, they are never listed.
    pub(crate) async fn past_the_collector<'a, T, F: Future<Output = underlay_catalog::Result<T>>>(
        &self,
        began: Tick,
        keys: impl Fn() -> Keys<'a>,
        publish: impl Fn(Clearance) -> F,
    ) -> Result<T> {
        let mut clearance = began.into();
        loop {
            clearance = match publish(clearance).await {
                Err(underlay_catalog::Error::Unchecked(clearance)) => clearance,
                other => return Ok(other?),
            };
            let mut batches = keys().chunks(BATCH);
            while let Some(batch) = batches.next().await {
                match batch.into_iter().collect::<Result<Vec<_>>>() {
                    Ok(batch) => self.catalog.spare(clearance, &batch).await?,
                    // The listing itself needs some of the objects.
                    Err(error) => return Err(self.blame_collector(clearance, error).await),
                }
            }
        }
    }

    /// If the error is that of an object which the collector took, one that has the writer try again.
    pub(crate) async fn blame_collector(&self, clearance: Clearance, error: Error) -> Error {
        match &error {
            Error::Store(missing) if missing.kind == ErrorKind::Missing => {
                let spared = self.catalog.spare(clearance, std::slice::from_ref(&missing.key)).await;
                spared.err().map_or(error, Error::from)
            }
            _ => error,
        }
    }

    pub async fn collect_garbage(&self, _: Operator, request: CollectGarbage) -> Result<GarbageCollection> {
        match self.catalog.queue_collection(&request).await? {
            Ok(job) => describe(&job),
            Err(other) => {
                Err(Error::refused(409, format!("The garbage collection {other} is still under way")))
            }
        }
    }

    pub async fn garbage_collection(&self, _: Operator, id: &str) -> Result<GarbageCollection> {
        let job = self.catalog.job(id.parse::<JobId>().map_err(|_| Error::not_found())?).await?;
        describe(&job.filter(|job| job.kind == JobKind::Collect).ok_or_else(Error::not_found)?)
    }
}
