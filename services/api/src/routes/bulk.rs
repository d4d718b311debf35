//! Whole versions, streamed.

use axum::{extract::State, response::IntoResponse};
use underlay_engine::{Engine, Export, Lines, Pack};
use underlay_wire::{ExportFormat, ExportQuery, LinesQuery, PackQuery, Sets, TypeQuery, header};

use crate::{
    error::Result,
    extract::{At, Query, Reader},
    streaming::Streamed,
};

const GZIP: &str = "application/gzip";
const TAR: &str = "application/x-tar";

/// Every record, one to a line
#[utoipa::path(get, path = "/versions/{version}/records.ndjson", params(LinesQuery),
               responses((status = 200, content_type = "application/x-ndjson", headers(("x-underlay-record-count" = u64)))))]
pub async fn record_lines(
    State(engine): State<Engine>,
    At(access, version): At,
    Query(query): Query<LinesQuery>,
) -> Result<impl IntoResponse> {
    let Lines { extent, bytes } = engine.record_lines(&access, version, query).await?;
    let answer =
        Streamed { media_type: "application/x-ndjson", len: Some(extent.line_bytes), file_name: None };
    Ok(([(header::RECORD_COUNT, extent.records)], answer.send(bytes).await?))
}

/// The public set's canonical lines, gzipped
#[utoipa::path(get, path = "/versions/{version}/records.ndjson.gz", params(TypeQuery),
               responses((status = 200, content_type = "application/gzip", headers(("x-underlay-record-count" = u64)))))]
pub async fn gzipped_records(
    State(engine): State<Engine>,
    At(access, version): At,
    Query(query): Query<TypeQuery>,
) -> Result<impl IntoResponse> {
    let Lines { extent, bytes } = engine.gzipped_records(&access, version, query.slug).await?;
    let answer = Streamed { media_type: GZIP, len: None, file_name: Some("records.ndjson.gz".into()) };
    Ok(([(header::RECORD_COUNT, extent.records)], answer.send(bytes).await?))
}

/// The stored objects that this version reaches and a base does not
#[utoipa::path(get, path = "/versions/{version}/pack", params(PackQuery),
               responses((status = 200, content_type = "application/x-tar",
                          headers(("x-underlay-version" = String), ("x-underlay-base" = String), ("x-underlay-sets" = Sets)))))]
pub async fn pack(
    State(engine): State<Engine>,
    At(access, version): At,
    Query(query): Query<PackQuery>,
) -> Result<impl IntoResponse> {
    let Pack { version, base, sets, bytes } = engine.pack(&access, version, query).await?;
    let headers = [
        (header::VERSION, version.to_string()),
        (header::BASE, base.map(|base| base.to_string()).unwrap_or_default()),
        (header::SETS, if sets == Sets::All { "all" } else { "public" }.to_owned()),
    ];
    Ok((headers, Streamed { media_type: TAR, len: None, file_name: None }.send(bytes).await?))
}

/// An archive of a version's README, records and files
#[utoipa::path(get, path = "/export", params(ExportQuery),
               responses((status = 200, content(("application/gzip"), ("application/x-tar")))))]
pub async fn export(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Query(query): Query<ExportQuery>,
) -> Result<impl IntoResponse> {
    let format = query.format.unwrap_or_default();
    let Export { file_name, bytes } =
        engine.export(&access, query.version.unwrap_or_default(), format).await?;
    let media_type = if format == ExportFormat::Tar { TAR } else { GZIP };
    Streamed { media_type, len: None, file_name: Some(file_name) }.send(bytes).await
}
