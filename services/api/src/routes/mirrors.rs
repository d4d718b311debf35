//! A collection's mirrors.

use axum::{Json, extract::State, http::StatusCode};
use serde::Deserialize;
use underlay_engine::Engine;
use underlay_wire::{AttachMirror, ListQuery, Mirror, MirrorId};

use crate::{
    error::Result,
    extract::{Admin, JsonBody, Path, Query, Root},
};

#[derive(Deserialize)]
pub struct MirrorPath {
    mirror: MirrorId,
}

/// The collection's mirrors, with their lag and errors
#[utoipa::path(get, path = "/mirrors", responses((status = 200, body = Vec<Mirror>)))]
pub async fn list_mirrors(State(engine): State<Engine>, Admin(manager): Admin) -> Result<Json<Vec<Mirror>>> {
    Ok(Json(engine.list_mirrors(&manager).await?))
}

/// Copy every version to an S3 location, or give an attached location new credentials
#[utoipa::path(post, path = "/mirrors", request_body = AttachMirror, responses((status = 201, body = Mirror)))]
pub async fn attach_mirror(
    State(engine): State<Engine>,
    Admin(manager): Admin,
    JsonBody(request): JsonBody<AttachMirror>,
) -> Result<(StatusCode, Json<Mirror>)> {
    Ok((StatusCode::CREATED, Json(engine.attach_mirror(manager, request).await?)))
}

/// Bring a mirror up to date now, without waiting for its next try
#[utoipa::path(post, path = "/mirrors/{mirror}/sync", responses((status = 202, body = Mirror)))]
pub async fn sync_mirror(
    State(engine): State<Engine>,
    Admin(manager): Admin,
    Path(MirrorPath { mirror }): Path<MirrorPath>,
) -> Result<(StatusCode, Json<Mirror>)> {
    Ok((StatusCode::ACCEPTED, Json(engine.sync_mirror(manager, mirror).await?)))
}

/// Stop copying to a mirror, and forget its credentials. What it holds stays there
#[utoipa::path(delete, path = "/mirrors/{mirror}", responses((status = 204)))]
pub async fn detach_mirror(
    State(engine): State<Engine>,
    Admin(manager): Admin,
    Path(MirrorPath { mirror }): Path<MirrorPath>,
) -> Result<StatusCode> {
    engine.detach_mirror(manager, mirror).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Every collection's mirrors: those that fail, then those furthest behind
#[utoipa::path(get, path = "/api/mirrors", params(ListQuery), responses((status = 200, body = Vec<Mirror>)))]
pub async fn all_mirrors(
    State(engine): State<Engine>,
    Root(operator): Root,
    Query(query): Query<ListQuery>,
) -> Result<Json<Vec<Mirror>>> {
    Ok(Json(engine.all_mirrors(operator, query).await?))
}
