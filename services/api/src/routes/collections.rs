//! Collections.

use axum::{Extension, Json, extract::State, http::StatusCode};
use underlay_engine::{Caller, Engine};
use underlay_protocol::Handle;
use underlay_wire::{
    Collection, CollectionsQuery, CreateCollection, CreatedCollection, Fork, Forked, UpdateCollection,
};

use crate::{
    error::Result,
    extract::{Admin, JsonBody, Path, Query, Reader},
};

/// The collections that the caller may read, by owner and slug
#[utoipa::path(get, path = "/api/collections", params(CollectionsQuery), responses((status = 200, body = Vec<Collection>)))]
pub async fn list_collections(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Query(query): Query<CollectionsQuery>,
) -> Result<Json<Vec<Collection>>> {
    Ok(Json(engine.list_collections(&caller, query).await?))
}

/// Create a collection
#[utoipa::path(post, path = "/api/accounts/{owner}/collections", request_body = CreateCollection,
               responses((status = 201, body = CreatedCollection)))]
pub async fn create_collection(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Path(owner): Path<Handle>,
    JsonBody(request): JsonBody<CreateCollection>,
) -> Result<(StatusCode, Json<CreatedCollection>)> {
    Ok((StatusCode::CREATED, Json(engine.create_collection(&caller, owner, request).await?)))
}

/// Describe a collection
#[utoipa::path(get, path = "", responses((status = 200, body = Collection)))]
pub async fn describe_collection(
    State(engine): State<Engine>,
    Reader(access): Reader,
) -> Result<Json<Collection>> {
    Ok(Json(engine.describe_collection(&access).await?))
}

/// Rename a collection, or change its description or visibility
#[utoipa::path(patch, path = "", request_body = UpdateCollection, responses((status = 200, body = Collection)))]
pub async fn update_collection(
    State(engine): State<Engine>,
    Admin(manager): Admin,
    JsonBody(request): JsonBody<UpdateCollection>,
) -> Result<Json<Collection>> {
    Ok(Json(engine.update_collection(manager, request).await?))
}

/// Delete a collection and all its versions
#[utoipa::path(delete, path = "", responses((status = 204)))]
pub async fn delete_collection(State(engine): State<Engine>, Admin(manager): Admin) -> Result<StatusCode> {
    engine.delete_collection(manager).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Start a new collection from what the caller may read of this one's head
#[utoipa::path(post, path = "/fork", request_body = Fork, responses((status = 201, body = Forked)))]
pub async fn fork(
    State(engine): State<Engine>,
    Reader(access): Reader,
    JsonBody(request): JsonBody<Fork>,
) -> Result<(StatusCode, Json<Forked>)> {
    Ok((StatusCode::CREATED, Json(engine.fork(&access, request).await?)))
}
