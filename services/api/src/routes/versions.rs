//! Versions and the log.

use axum::{Json, extract::State};
use serde::Deserialize;
use underlay_engine::Engine;
use underlay_wire::{Log, Summary, Version, VersionRef};

use crate::{
    error::Result,
    extract::{Path, Query, Reader},
};

#[derive(Deserialize)]
pub struct VersionPath {
    pub version: VersionRef,
}

#[derive(Deserialize)]
pub struct ListQuery {
    limit: Option<u64>,
    #[serde(default)]
    offset: u64,
}

#[derive(Deserialize)]
pub struct LogQuery {
    limit: Option<u64>,
    #[serde(default)]
    after: u64,
}

pub async fn list(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Query(query): Query<ListQuery>,
) -> Result<Json<Vec<Summary>>> {
    Ok(Json(engine.list_versions(&access, query.limit, query.offset).await?))
}

pub async fn describe(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Path(path): Path<VersionPath>,
) -> Result<Json<Version>> {
    Ok(Json(engine.describe_version(&access, path.version).await?))
}

pub async fn log(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Query(query): Query<LogQuery>,
) -> Result<Json<Log>> {
    Ok(Json(engine.read_log(&access, query.after, query.limit).await?))
}
