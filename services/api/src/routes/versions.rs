//! Versions, their schemas, and the log.

use axum::{Json, extract::State};
use underlay_engine::Engine;
use underlay_wire::{ListQuery, Log, LogQuery, Schemas, SchemasQuery, Summary, Version};

use crate::{
    error::Result,
    extract::{At, Query, Reader},
};

/// The versions, newest first
#[utoipa::path(get, path = "/versions", params(ListQuery), responses((status = 200, body = Vec<Summary>)))]
pub async fn list_versions(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Query(query): Query<ListQuery>,
) -> Result<Json<Vec<Summary>>> {
    Ok(Json(engine.list_versions(&access, query).await?))
}

/// A version, with its metadata and schemas
#[utoipa::path(get, path = "/versions/{version}", responses((status = 200, body = Version)))]
pub async fn describe_version(
    State(engine): State<Engine>,
    At(access, version): At,
) -> Result<Json<Version>> {
    Ok(Json(engine.describe_version(&access, version).await?))
}

/// A version's schemas, with their hashes
#[utoipa::path(get, path = "/schemas", params(SchemasQuery), responses((status = 200, body = Schemas)))]
pub async fn list_schemas(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Query(query): Query<SchemasQuery>,
) -> Result<Json<Schemas>> {
    Ok(Json(engine.list_schemas(&access, query.version.unwrap_or_default()).await?))
}

/// The signed log, oldest first
#[utoipa::path(get, path = "/log", params(LogQuery), responses((status = 200, body = Log)))]
pub async fn read_log(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Query(query): Query<LogQuery>,
) -> Result<Json<Log>> {
    Ok(Json(engine.read_log(&access, query).await?))
}
