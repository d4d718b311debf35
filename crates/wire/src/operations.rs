//! *Extension:* the sessions, jobs and workers of a server, as owners and the operator see them.

use serde::{Deserialize, Serialize};
use underlay_protocol::{CollectionId, CollectionSlug, Handle, Timestamp, uuid_type};
use utoipa::{IntoParams, ToSchema};

use crate::{CommitResult, ErrorBody, JobState, Phase, SessionId, SessionState, Units};

uuid_type!(JobId, "a job id");

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SessionsQuery {
    #[param(inline)]
    pub state: Option<SessionState>,
    pub limit: Option<u64>,
    pub offset: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobsQuery {
    #[param(inline)]
    pub state: Option<JobState>,
    pub kind: Option<String>,
    #[param(value_type = Option<String>, format = "uuid")]
    pub session: Option<SessionId>,
    pub limit: Option<u64>,
    pub offset: Option<u64>,
}

/// A push session. It is remembered for a week after it ends.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionSummary {
    #[schema(value_type = String, format = "uuid")]
    pub id: SessionId,
    pub collection_id: CollectionId,
    pub owner: Handle,
    pub slug: CollectionSlug,
    pub state: SessionState,
    pub uploads: u64,
    pub records_received: u64,
    /// Of records and deletes, once inflated.
    pub bytes_received: u64,
    /// How many times it has been committed.
    pub attempts: u64,
    /// How far its latest commit has come.
    pub phase: Option<Phase>,
    /// The range jobs of its latest commit. An undivided commit has none.
    pub ranges: Units,
    /// Whether it failed in a way that committing it again may cure.
    pub can_retry: bool,
    pub result: Option<CommitResult>,
    pub error: Option<ErrorBody>,
    pub created_at: Timestamp,
    pub last_upload_at: Option<Timestamp>,
    /// When its latest commit was asked for.
    pub commit_started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SessionDetail {
    #[serde(flatten)]
    pub session: SessionSummary,
    /// Its latest 10,000 jobs, of every attempt, oldest first.
    pub jobs: Vec<JobSummary>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    #[schema(value_type = String, format = "uuid")]
    pub id: JobId,
    #[schema(value_type = Option<String>, format = "uuid")]
    pub session: Option<SessionId>,
    /// Such as `plan`, `range`, `assemble` or `merge`. A newer release may have queued kinds of its own.
    pub kind: String,
    /// The session's attempt; for a merge, its level.
    pub round: u64,
    /// Counts from 0. Ranges are in key order.
    pub ordinal: u64,
    pub state: JobState,
    /// The process that has it, or had it last.
    pub worker: Option<String>,
    pub tries: u64,
    /// Why the last failed try failed.
    pub error: Option<String>,
    pub created_at: Timestamp,
    /// Of the last try.
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

/// `GET /api/queue`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Queue {
    /// The server's time, to measure the others against.
    pub now: Timestamp,
    /// Only the kinds that have unfinished jobs.
    pub kinds: Vec<QueueDepth>,
    /// Those heard from in the last minute.
    pub workers: Vec<Worker>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueDepth {
    pub kind: String,
    pub queued: u64,
    pub running: u64,
    /// How long the job that has waited longest has waited.
    pub oldest_seconds: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    pub name: String,
    pub release: String,
    /// How many jobs it runs at once, apart from mirrors, imports and garbage collection.
    pub slots: u64,
    pub seen_at: Timestamp,
    pub running: Vec<JobSummary>,
}
