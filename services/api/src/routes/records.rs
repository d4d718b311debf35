//! Records.

use axum::{
    body::Body,
    extract::State,
    http::header::{CONTENT_LENGTH, CONTENT_TYPE},
    response::IntoResponse,
};
use serde::Deserialize;
use underlay_engine::{Engine, Lines};
use underlay_wire::header::RECORD_COUNT;

use super::versions::VersionPath;
use crate::{
    error::Result,
    extract::{Path, Query, Reader},
};

#[derive(Deserialize)]
pub struct LinesQuery {
    #[serde(rename = "type")]
    slug: Option<String>,
    after_type: Option<String>,
    after: Option<String>,
}

pub async fn lines(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Path(path): Path<VersionPath>,
    Query(query): Query<LinesQuery>,
) -> Result<impl IntoResponse> {
    let Lines { extent, bytes } =
        engine.record_lines(&access, path.version, query.slug, query.after_type, query.after).await?;
    let headers =
        [(CONTENT_TYPE, "application/x-ndjson".to_owned()), (CONTENT_LENGTH, extent.line_bytes.to_string())];
    Ok((headers, [(RECORD_COUNT, extent.records)], Body::from_stream(bytes)))
}
