//! The operator's imports and garbage collections.

use axum::{Json, extract::State, http::StatusCode};
use underlay_engine::{Engine, Error};
use underlay_wire::{BeginImport, CollectGarbage, GarbageCollection, Import, ImportId, ObjectQuery};

use crate::{
    body::Body,
    error::Result,
    extract::{JsonBody, Path, Query, Root},
};

/// Begin to import a collection, or go on with the same import
#[utoipa::path(post, path = "/api/imports", request_body = BeginImport, responses((status = 201, body = Import)))]
pub async fn begin_import(
    State(engine): State<Engine>,
    Root(operator): Root,
    JsonBody(request): JsonBody<BeginImport>,
) -> Result<(StatusCode, Json<Import>)> {
    Ok((StatusCode::CREATED, Json(engine.begin_import(operator, request).await?)))
}

/// How an import stands
#[utoipa::path(get, path = "/api/imports/{import}", responses((status = 200, body = Import)))]
pub async fn import_status(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(id): Path<ImportId>,
) -> Result<Json<Import>> {
    Ok(Json(engine.import_status(operator, id).await?))
}

/// Whether an object is staged: 204, or else 404
#[utoipa::path(get, path = "/api/imports/{import}/object", params(ObjectQuery), responses((status = 204)))]
pub async fn find_staged_object(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(id): Path<ImportId>,
    Query(ObjectQuery { key }): Query<ObjectQuery>,
) -> Result<StatusCode> {
    if engine.is_staged(operator, id, &key).await? {
        Ok(StatusCode::NO_CONTENT)
    } else {
        Err(Error::not_found().into())
    }
}

/// Stage an object, as it is stored in the source
#[utoipa::path(put, path = "/api/imports/{import}/object", params(ObjectQuery),
               request_body(content = String, content_type = "application/octet-stream"), responses((status = 204)))]
pub async fn stage_object(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(id): Path<ImportId>,
    Query(ObjectQuery { key }): Query<ObjectQuery>,
    body: Body,
) -> Result<StatusCode> {
    engine.stage_object(operator, (id, &key), body.size, body.stream).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Verify what is staged, and take it in if all of it is sound
#[utoipa::path(post, path = "/api/imports/{import}/complete", responses((status = 202, body = Import)))]
pub async fn complete_import(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(id): Path<ImportId>,
) -> Result<(StatusCode, Json<Import>)> {
    Ok((StatusCode::ACCEPTED, Json(engine.complete_import(operator, id).await?)))
}

/// Start to remove the objects that nothing reaches
#[utoipa::path(post, path = "/api/garbage-collections", request_body = CollectGarbage,
               responses((status = 202, body = GarbageCollection)))]
pub async fn collect_garbage(
    State(engine): State<Engine>,
    Root(operator): Root,
    JsonBody(request): JsonBody<CollectGarbage>,
) -> Result<(StatusCode, Json<GarbageCollection>)> {
    Ok((StatusCode::ACCEPTED, Json(engine.collect_garbage(operator, request).await?)))
}

/// How a garbage collection stands
#[utoipa::path(get, path = "/api/garbage-collections/{run}", responses((status = 200, body = GarbageCollection)))]
pub async fn garbage_collection(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(id): Path<String>,
) -> Result<Json<GarbageCollection>> {
    Ok(Json(engine.garbage_collection(operator, &id).await?))
}
