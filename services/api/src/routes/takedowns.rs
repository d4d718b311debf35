//! The operator's takedowns.

use axum::{Json, extract::State, http::StatusCode};
use underlay_engine::Engine;
use underlay_wire::{ListQuery, Takedown, WithholdFile, WithholdRecord};

use super::files::HashPath;
use crate::{
    error::Result,
    extract::{JsonBody, Path, Query, Reader, Root},
};

/// What is withheld
#[utoipa::path(get, path = "/api/takedowns", params(ListQuery), responses((status = 200, body = Vec<Takedown>)))]
pub async fn list_takedowns(
    State(engine): State<Engine>,
    Root(operator): Root,
    Query(query): Query<ListQuery>,
) -> Result<Json<Vec<Takedown>>> {
    Ok(Json(engine.list_takedowns(operator, query).await?))
}

/// Withhold a file from every collection
#[utoipa::path(post, path = "/api/takedowns", request_body = WithholdFile, responses((status = 201, body = Takedown)))]
pub async fn withhold_file(
    State(engine): State<Engine>,
    Root(operator): Root,
    JsonBody(request): JsonBody<WithholdFile>,
) -> Result<(StatusCode, Json<Takedown>)> {
    Ok((StatusCode::CREATED, Json(engine.withhold_file(operator, request).await?)))
}

/// Withhold a record of this collection, here and wherever else the same content is
#[utoipa::path(post, path = "/takedowns", request_body = WithholdRecord, responses((status = 201, body = Vec<Takedown>)))]
pub async fn withhold_record(
    State(engine): State<Engine>,
    Root(operator): Root,
    Reader(access): Reader,
    JsonBody(request): JsonBody<WithholdRecord>,
) -> Result<(StatusCode, Json<Vec<Takedown>>)> {
    Ok((StatusCode::CREATED, Json(engine.withhold_record(operator, &access, request).await?)))
}

/// Serve a withheld file or record again
#[utoipa::path(delete, path = "/api/takedowns/{hash}", responses((status = 200, body = Vec<Takedown>)))]
pub async fn lift_takedown(
    State(engine): State<Engine>,
    Root(operator): Root,
    Path(HashPath { hash }): Path<HashPath>,
) -> Result<Json<Vec<Takedown>>> {
    Ok(Json(engine.lift_takedown(operator, hash).await?))
}
