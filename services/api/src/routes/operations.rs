//! Sessions, jobs and workers.

use axum::{Json, extract::State};
use serde::Deserialize;
use underlay_engine::Engine;
use underlay_wire::{
    JobId, JobSummary, JobsQuery, Queue, SessionDetail, SessionId, SessionSummary, SessionsQuery,
};

use crate::{
    error::Result,
    extract::{Path, Query, Reader, Root},
};

#[derive(Deserialize)]
pub struct SessionPath {
    session: SessionId,
}

/// The collection's sessions, newest first
#[utoipa::path(get, path = "/sessions", params(SessionsQuery), responses((status = 200, body = Vec<SessionSummary>)))]
pub async fn list_own_sessions(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Query(query): Query<SessionsQuery>,
) -> Result<Json<Vec<SessionSummary>>> {
    Ok(Json(engine.list_sessions(access.overseer()?, query).await?))
}

/// One of the collection's sessions, with its jobs
#[utoipa::path(get, path = "/sessions/{session}", responses((status = 200, body = SessionDetail)))]
pub async fn describe_own_session(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Path(SessionPath { session }): Path<SessionPath>,
) -> Result<Json<SessionDetail>> {
    Ok(Json(engine.describe_session(access.overseer()?, session).await?))
}

/// Every collection's sessions, newest first
#[utoipa::path(get, path = "/api/sessions", params(SessionsQuery), responses((status = 200, body = Vec<SessionSummary>)))]
pub async fn list_sessions(
    State(engine): State<Engine>,
    Root(operator): Root,
    Query(query): Query<SessionsQuery>,
) -> Result<Json<Vec<SessionSummary>>> {
    Ok(Json(engine.list_sessions(operator.into(), query).await?))
}

/// Any session, with its jobs
#[utoipa::path(get, path = "/api/sessions/{session}", responses((status = 200, body = SessionDetail)))]
pub async fn describe_session(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(session): Path<SessionId>,
) -> Result<Json<SessionDetail>> {
    Ok(Json(engine.describe_session(operator.into(), session).await?))
}

/// Commit a failed session again
#[utoipa::path(post, path = "/api/sessions/{session}/retry", responses((status = 200, body = SessionDetail)))]
pub async fn retry_session(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(session): Path<SessionId>,
) -> Result<Json<SessionDetail>> {
    Ok(Json(engine.retry_session(operator, session).await?))
}

/// End a session for good, and remove what it staged
#[utoipa::path(post, path = "/api/sessions/{session}/cancel", responses((status = 200, body = SessionDetail)))]
pub async fn cancel_session(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(session): Path<SessionId>,
) -> Result<Json<SessionDetail>> {
    Ok(Json(engine.cancel_session(operator, session).await?))
}

/// Jobs, newest first
#[utoipa::path(get, path = "/api/jobs", params(JobsQuery), responses((status = 200, body = Vec<JobSummary>)))]
pub async fn list_jobs(
    State(engine): State<Engine>,
    Root(operator): Root,
    Query(query): Query<JobsQuery>,
) -> Result<Json<Vec<JobSummary>>> {
    Ok(Json(engine.list_jobs(operator, query).await?))
}

/// Queue a job now, taking it from any worker that has it
#[utoipa::path(post, path = "/api/jobs/{job}/retry", responses((status = 200, body = JobSummary)))]
pub async fn retry_job(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(job): Path<JobId>,
) -> Result<Json<JobSummary>> {
    Ok(Json(engine.retry_job(operator, job).await?))
}

/// Stop a job; its commit fails, but can be retried
#[utoipa::path(post, path = "/api/jobs/{job}/cancel", responses((status = 200, body = JobSummary)))]
pub async fn cancel_job(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(job): Path<JobId>,
) -> Result<Json<JobSummary>> {
    Ok(Json(engine.cancel_job(operator, job).await?))
}

/// The unfinished jobs of each kind, and the workers
#[utoipa::path(get, path = "/api/queue", responses((status = 200, body = Queue)))]
pub async fn queue(State(engine): State<Engine>, Root(operator): Root) -> Result<Json<Queue>> {
    Ok(Json(engine.queue(operator).await?))
}
