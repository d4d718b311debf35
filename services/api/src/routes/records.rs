//! Records, a page or one at a time, and how they changed.

use axum::{Json, extract::State};
use serde::Deserialize;
use underlay_engine::Engine;
use underlay_wire::{
    Diff, DiffQuery, History, LookedUp, Lookup, Manifest, ManifestQuery, Record, RecordPage, RecordsQuery,
};

use crate::{
    error::Result,
    extract::{At, JsonBody, Path, Query, Reader},
};

#[derive(Deserialize)]
pub struct RecordPath {
    #[serde(rename = "type")]
    type_slug: String,
    id: String,
}

/// A page of records, by type and then id
#[utoipa::path(get, path = "/versions/{version}/records", params(RecordsQuery), responses((status = 200, body = RecordPage)))]
pub async fn list_records(
    State(engine): State<Engine>,
    At(access, version): At,
    Query(query): Query<RecordsQuery>,
) -> Result<Json<RecordPage>> {
    Ok(Json(engine.list_records(&access, version, query).await?))
}

/// One record
#[utoipa::path(get, path = "/versions/{version}/records/{type}/{id}", responses((status = 200, body = Record)))]
pub async fn read_record(
    State(engine): State<Engine>,
    At(access, version): At,
    Path(path): Path<RecordPath>,
) -> Result<Json<Record>> {
    Ok(Json(engine.read_record(&access, version, &path.type_slug, &path.id).await?))
}

/// The versions that added, changed or removed a record
#[utoipa::path(get, path = "/records/{type}/{id}/history", responses((status = 200, body = History)))]
pub async fn record_history(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Path(path): Path<RecordPath>,
) -> Result<Json<History>> {
    Ok(Json(engine.history(&access, path.type_slug, path.id).await?))
}

/// A page of the records that differ from another version's
#[utoipa::path(get, path = "/versions/{version}/diff", params(DiffQuery), responses((status = 200, body = Diff)))]
pub async fn diff(
    State(engine): State<Engine>,
    At(access, version): At,
    Query(query): Query<DiffQuery>,
) -> Result<Json<Diff>> {
    Ok(Json(engine.diff(&access, version, query).await?))
}

/// A page of keys and hashes, or of those that changed
#[utoipa::path(get, path = "/versions/{version}/manifest", params(ManifestQuery), responses((status = 200, body = Manifest)))]
pub async fn manifest(
    State(engine): State<Engine>,
    At(access, version): At,
    Query(query): Query<ManifestQuery>,
) -> Result<Json<Manifest>> {
    Ok(Json(engine.manifest(&access, version, query).await?))
}

/// The manifest's entries for some keys
#[utoipa::path(post, path = "/versions/{version}/lookup", request_body = Lookup, responses((status = 200, body = LookedUp)))]
pub async fn look_up(
    State(engine): State<Engine>,
    At(access, version): At,
    JsonBody(lookup): JsonBody<Lookup>,
) -> Result<Json<LookedUp>> {
    Ok(Json(engine.look_up(&access, version, lookup).await?))
}
