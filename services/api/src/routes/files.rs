//! Listing, downloading and uploading files in one request.

use axum::{
    Json,
    extract::State,
    http::{
        HeaderMap, HeaderName, Method, StatusCode,
        header::{
            ACCEPT_RANGES, CONTENT_RANGE, CONTENT_SECURITY_POLICY, CONTENT_TYPE, IF_RANGE, LOCATION, RANGE,
        },
    },
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use underlay_engine::{Engine, Error, File};
use underlay_protocol::FileHash;
use underlay_wire::{FilesQuery, ListedFile, StoredFile};

use crate::{
    body::Body,
    caching,
    error::{ApiError, Result},
    extract::{At, Path, Query, Reader, Writer},
    range::{self, Wanted},
    streaming::{OCTET_STREAM, Streamed},
};

#[derive(Deserialize)]
pub struct HashPath {
    #[serde(deserialize_with = "underlay_wire::with_optional_prefix")]
    pub hash: FileHash,
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).and_then(|value| value.to_str().ok())
}

/// A version's files, by hash
#[utoipa::path(get, path = "/versions/{version}/files", params(FilesQuery), responses((status = 200, body = Vec<ListedFile>)))]
pub async fn list_files(
    State(engine): State<Engine>,
    At(access, version): At,
    Query(query): Query<FilesQuery>,
) -> Result<Json<Vec<ListedFile>>> {
    Ok(Json(engine.list_files(&access, version, query).await?))
}

/// A file's bytes, or a redirect to them. HEAD gives its length
#[utoipa::path(get, path = "/files/{hash}",
               responses((status = 200, content_type = "*/*"), (status = 206, content_type = "*/*"), (status = 302)))]
pub async fn get_file(
    State(engine): State<Engine>,
    Reader(access): Reader,
    Path(HashPath { hash }): Path<HashPath>,
    method: Method,
    request: HeaderMap,
) -> Result<Response> {
    let file = engine.open_file(&access, hash).await?;
    let tag = format!("\"{hash}\"");
    let cache = caching::headers(&request, &tag, true);
    if caching::is_held(&request, &tag) {
        return Ok((StatusCode::NOT_MODIFIED, cache).into_response());
    }
    let habits = [(ACCEPT_RANGES, "bytes"), (CONTENT_SECURITY_POLICY, "sandbox")];
    if method == Method::HEAD {
        return Ok((cache, habits, attachment(&file, file.size).with(Default::default())).into_response());
    }
    if let Some(url) = file.direct_url().await? {
        return Ok((StatusCode::FOUND, [(LOCATION, url)]).into_response());
    }
    let asked = text(&request, RANGE).filter(|_| request.get(IF_RANGE).is_none_or(|held| *held == tag));
    let (status, range, stated) = match asked.map_or(Wanted::Whole, |asked| range::parse(asked, file.size)) {
        Wanted::Whole => (StatusCode::OK, 0..file.size, None),
        Wanted::Part(range) => {
            let stated = format!("bytes {}-{}/{}", range.start, range.end - 1, file.size);
            (StatusCode::PARTIAL_CONTENT, range, Some([(CONTENT_RANGE, stated)]))
        }
        Wanted::Unsatisfiable => {
            let refusal = Error::refused(416, format!("The range is outside the file's {} bytes", file.size));
            return Ok(([(CONTENT_RANGE, format!("bytes */{}", file.size))], ApiError::from(refusal))
                .into_response());
        }
    };
    let answer = attachment(&file, range.end - range.start).send(file.read(range).await?).await?;
    Ok((status, cache, habits, stated, answer).into_response())
}

fn attachment(file: &File, len: u64) -> Streamed<'_> {
    let media_type = file.media_type.as_deref().unwrap_or(OCTET_STREAM);
    Streamed { media_type, len: Some(len), file_name: Some(file.hash.to_string()) }
}

/// Upload a file. Its `Content-Type` becomes its media type
#[utoipa::path(put, path = "/files/{hash}", request_body(content = String, content_type = "application/octet-stream"),
               responses((status = 201, body = StoredFile)))]
pub async fn put_file(
    State(engine): State<Engine>,
    Writer(publisher): Writer,
    Path(HashPath { hash }): Path<HashPath>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<StoredFile>)> {
    let stored =
        engine.put_file(&publisher, hash, text(&headers, CONTENT_TYPE), body.size, body.stream).await?;
    Ok((StatusCode::CREATED, Json(stored)))
}
