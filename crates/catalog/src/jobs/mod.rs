//! Jobs. Each is safe to run twice, and only the worker that holds its current fence can finish it.

mod control;
mod leases;
mod merges;
mod queue;
mod steps;

use std::time::Duration;

pub use control::Control;
pub use merges::FanIn;
use serde::{Deserialize, Serialize};
pub use steps::Refusal;
use underlay_protocol::{CollectionId, Timestamp};
use underlay_wire::SessionId;
pub use underlay_wire::{JobId, JobState};

use crate::{
    Catalog, Json, Result,
    sql::{Db, Row, text_columns},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobKind {
    /// Merges some of a session's runs.
    Merge,
    /// A commit's first job. If the commit is not divided, its only one.
    Plan,
    Range,
    Assemble,
    /// Hashes an uploaded file. It has no session.
    File,
    /// Brings one mirror up to date.
    Mirror,
    /// Verifies a staged copy of a collection, and takes it in.
    Import,
    /// Removes garbage.
    Collect,
}

/// Each lane has its own queue and its own slots in a worker, so that no commit waits for the other one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Commits,
    Background,
}

impl JobKind {
    pub fn lane(self) -> Lane {
        match self {
            Self::Merge | Self::Plan | Self::Range | Self::Assemble | Self::File => Lane::Commits,
            Self::Mirror | Self::Import | Self::Collect => Lane::Background,
        }
    }

    /// As listings and metrics spell it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Whether this release has the job's kind. Any other job is left for a worker of the release that queued it.
fn is_known(row: &Row) -> bool {
    row.get::<JobKind>("kind").is_ok()
}

text_columns!(JobId, JobKind, JobState);

#[derive(Debug, Clone)]
pub struct Job {
    pub id: JobId,
    /// The id of the owner whose share of the workers it uses.
    pub owner: String,
    pub session: Option<SessionId>,
    pub kind: JobKind,
    /// The session's attempt; for a merge, its level.
    pub round: u64,
    pub ordinal: u64,
    pub input: Option<Json>,
    pub output: Option<String>,
    pub state: JobState,
    pub tries: u64,
    pub worker: Option<String>,
    /// Why the last try failed.
    pub error: Option<String>,
    /// The `traceparent` that it continues.
    pub trace: Option<String>,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

/// The right to run a job and record its result, until someone else is given it.
#[derive(Debug, Clone)]
pub struct Lease {
    pub job: Job,
    fence: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Retries {
    /// How long a job stays a silent worker's.
    pub lease: Duration,
    pub max_tries: u64,
    /// The wait after a first failure. It doubles each time, up to a minute.
    pub backoff: Duration,
    /// How long a session whose commit failed is kept, at least.
    pub grace: Duration,
}

impl Default for Retries {
    fn default() -> Self {
        Self {
            lease: Duration::from_secs(15),
            max_tries: 8,
            backoff: Duration::from_secs(1),
            grace: Duration::from_secs(12 * 3600),
        }
    }
}

impl Job {
    pub(crate) fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            owner: row.get("owner_id")?,
            session: row.optional("session_id")?,
            kind: row.get("kind")?,
            round: row.get("round")?,
            ordinal: row.get("ordinal")?,
            input: row.optional("input")?,
            output: row.optional("output")?,
            state: row.get("state")?,
            tries: row.get("tries")?,
            worker: row.optional("worker")?,
            error: row.optional("error")?,
            trace: row.optional("trace")?,
            started_at: row.optional("started_at")?,
            finished_at: row.optional("finished_at")?,
        })
    }
}

impl Db<'_> {
    /// Adds a job for a session. Nothing delivers it until it is enqueued.
    async fn add_job(
        &mut self,
        session: SessionId,
        kind: JobKind,
        round: u64,
        ordinal: u64,
        input: Option<Json>,
    ) -> Result<Job> {
        let sql =
            "INSERT INTO work (id, owner_id, session_id, kind, round, ordinal, input, state, created_at, trace)
                   SELECT $1, c.owner_id, s.id, $3, $4, $5, $6, 'queued', $7, s.trace
                   FROM sessions s JOIN collections c ON c.id = s.collection_id WHERE s.id = $2 RETURNING *";
        Job::from_row(
            &self
                .one(
                    sql,
                    &[&JobId::generate(), &session, &kind, &round, &ordinal, &input, &self.catalog.now()],
                )
                .await?,
        )
    }

    /// Queues a job that has no session: a collection's, or else the operator's.
    pub(crate) async fn queue_alone(
        &mut self,
        collection: Option<CollectionId>,
        kind: JobKind,
        input: Json,
    ) -> Result<Job> {
        let sql = "INSERT INTO work (id, owner_id, kind, round, ordinal, input, state, created_at)
                   VALUES ($1, COALESCE((SELECT owner_id FROM collections WHERE id = $2), 'operator'), $3, 0, 0, $4, 'queued', $5)
                   RETURNING *";
        let row =
            self.one(sql, &[&JobId::generate(), &collection, &kind, &input, &self.catalog.now()]).await?;
        let job = Job::from_row(&row)?;
        self.enqueue(std::slice::from_ref(&job), Duration::ZERO).await.map(|()| job)
    }

    /// Ends the session's unfinished jobs, which fences their workers.
    pub(crate) async fn end_jobs(&mut self, session: SessionId, state: JobState) -> Result<()> {
        let sql = "UPDATE work SET state = $2, finished_at = $3 WHERE session_id = $1 AND state IN ('queued', 'running')";
        self.run(sql, &[&session, &state, &self.catalog.now()]).await
    }
}

impl Catalog {
    pub async fn job(&self, id: JobId) -> Result<Option<Job>> {
        let row = self.read("job").await?.optional("SELECT * FROM work WHERE id = $1", &[&id]).await?;
        row.as_ref().map(Job::from_row).transpose()
    }

    /// The jobs of one attempt to commit a session. Ranges are in key order.
    pub async fn commit_jobs(&self, session: SessionId, attempt: u64) -> Result<Vec<Job>> {
        let sql = "SELECT * FROM work WHERE session_id = $1 AND kind IN ('plan', 'range', 'assemble') AND round = $2 ORDER BY ordinal";
        self.read("commit_jobs")
            .await?
            .all(sql, &[&session, &attempt])
            .await?
            .iter()
            .map(Job::from_row)
            .collect()
    }
}
