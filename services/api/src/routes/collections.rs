//! Creating and describing collections.

use axum::{Extension, Json, extract::State, http::StatusCode};
use underlay_engine::{Caller, Engine};
use underlay_protocol::Handle;
use underlay_wire::{Collection, CreateCollection, CreatedCollection};

use crate::{
    error::Result,
    extract::{JsonBody, Path, Reader},
};

pub async fn create(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Path(owner): Path<Handle>,
    JsonBody(request): JsonBody<CreateCollection>,
) -> Result<(StatusCode, Json<CreatedCollection>)> {
    Ok((StatusCode::CREATED, Json(engine.create_collection(&caller, owner, request).await?)))
}

pub async fn describe(State(engine): State<Engine>, Reader(access): Reader) -> Result<Json<Collection>> {
    Ok(Json(engine.describe_collection(&access).await?))
}
