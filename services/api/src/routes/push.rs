//! Push sessions.

use std::time::Duration;

use axum::{
    Json,
    extract::{FromRequestParts, State},
    http::{HeaderMap, StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use underlay_engine::{Committed, Engine, Error, Publisher, UploadKind};
use underlay_wire::{
    CommitResult, Committing, OpenSession, Opened, Received, SessionId, SessionState, SessionStatus, Uploads,
    header,
};

use crate::{
    body::Body,
    error::{ApiError, Result},
    extract::{JsonBody, Path, Query, Writer},
};

/// A publisher, and the session in the URL.
pub struct Session(Publisher, SessionId);

impl FromRequestParts<Engine> for Session {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self> {
        #[derive(Deserialize)]
        struct SessionPath {
            session: String,
        }
        let Writer(publisher) = Writer::from_request_parts(parts, engine).await?;
        let Path(SessionPath { session }) = Path::from_request_parts(parts, engine).await?;
        Ok(Self(publisher, session.parse().map_err(|_| Error::not_found())?))
    }
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CommitQuery {
    /// Answer 202 at once.
    #[serde(default, rename = "async")]
    background: bool,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StatusQuery {
    /// While the session is committing, hold the answer for up to this many milliseconds, and at most 25 seconds.
    #[serde(default)]
    wait_ms: u32,
}

/// Open a push session
#[utoipa::path(post, path = "/push", request_body = OpenSession, responses((status = 200, body = Opened)))]
pub async fn open_session(
    State(engine): State<Engine>,
    Writer(publisher): Writer,
    JsonBody(request): JsonBody<OpenSession>,
) -> Result<Json<Opened>> {
    Ok(Json(engine.open_session(&publisher, request).await?))
}

/// Upload record lines
#[utoipa::path(post, path = "/push/{session}/records", request_body(content((String = "application/x-ndjson"), (String = "text/plain"))),
               responses((status = 200, body = Received)))]
pub async fn upload_records(
    State(engine): State<Engine>,
    session: Session,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Received>> {
    upload(&engine, session, UploadKind::Records, &headers, body).await
}

/// Upload the keys of records to delete
#[utoipa::path(post, path = "/push/{session}/deletes", request_body(content((String = "application/x-ndjson"), (String = "text/plain"))),
               responses((status = 200, body = Received)))]
pub async fn upload_deletes(
    State(engine): State<Engine>,
    session: Session,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Received>> {
    upload(&engine, session, UploadKind::Deletes, &headers, body).await
}

async fn upload(
    engine: &Engine,
    Session(publisher, id): Session,
    kind: UploadKind,
    headers: &HeaderMap,
    body: Body,
) -> Result<Json<Received>> {
    let key =
        headers.get(header::IDEMPOTENCY_KEY).map(|value| value.to_str().ok().filter(|key| !key.is_empty()));
    let key = key
        .map(|key| {
            key.ok_or_else(|| {
                Error::refused(400, "The Idempotency-Key must be printable ASCII, and not empty")
            })
        })
        .transpose()?;
    Ok(Json(engine.upload(&publisher, id, kind, key, body.size, body.stream).await?))
}

/// The uploads that had an `Idempotency-Key`
#[utoipa::path(get, path = "/push/{session}/uploads", responses((status = 200, body = Uploads)))]
pub async fn list_uploads(
    State(engine): State<Engine>,
    Session(publisher, id): Session,
) -> Result<Json<Uploads>> {
    Ok(Json(engine.list_uploads(&publisher, id).await?))
}

/// Build and publish the version
#[utoipa::path(post, path = "/push/{session}/commit", params(CommitQuery),
               responses((status = 201, body = CommitResult), (status = 202, body = Committing)))]
pub async fn commit(
    State(engine): State<Engine>,
    Session(publisher, id): Session,
    Query(query): Query<CommitQuery>,
) -> Result<Response> {
    Ok(match engine.commit(&publisher, id, !query.background).await? {
        Committed::Now(result) => (StatusCode::CREATED, Json(result)).into_response(),
        Committed::Later => (
            StatusCode::ACCEPTED,
            Json(Committing { session_id: id.to_string(), status: SessionState::Committing }),
        )
            .into_response(),
    })
}

/// A session's status
#[utoipa::path(get, path = "/push/{session}", params(StatusQuery), responses((status = 200, body = SessionStatus)))]
pub async fn session_status(
    State(engine): State<Engine>,
    Session(publisher, id): Session,
    Query(query): Query<StatusQuery>,
) -> Result<Json<SessionStatus>> {
    Ok(Json(engine.session_status(&publisher, id, Duration::from_millis(query.wait_ms.into())).await?))
}

/// Abandon a session
#[utoipa::path(delete, path = "/push/{session}", responses((status = 200, body = SessionStatus)))]
pub async fn abandon_session(
    State(engine): State<Engine>,
    Session(publisher, id): Session,
) -> Result<Json<SessionStatus>> {
    Ok(Json(engine.abandon_session(&publisher, id).await?))
}
