//! Uploading files in steps.

use axum::{
    Json,
    extract::{FromRequestParts, State},
    http::{
        HeaderMap, StatusCode,
        header::{ETAG, HOST},
        request::Parts,
        uri::Authority,
    },
    response::IntoResponse,
};
use serde::Deserialize;
use underlay_engine::{Engine, Error};
use underlay_wire::{
    BeginFileUpload, CompleteFileUpload, FileUploadAccepted, FileUploadId, FileUploadStatus,
    FileUploadTicket, PartUrls, PartsQuery,
};
use utoipa::IntoParams;

use crate::{
    body::Body,
    error::{ApiError, Result},
    extract::{JsonBody, Path, Query, Writer},
};

#[derive(Deserialize)]
pub struct UploadPath {
    upload: FileUploadId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SecretQuery {
    secret: String,
}

/// Where the caller reaches this API. It only goes back to that caller, so their headers can be believed.
pub struct Origin(pub String);

impl FromRequestParts<Engine> for Origin {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self> {
        Self::of(&parts.headers, engine)
    }
}

impl Origin {
    pub fn of(headers: &HeaderMap, engine: &Engine) -> Result<Self> {
        if let Some(url) = &engine.settings().http.public_url {
            return Ok(Self(url.trim_end_matches('/').into()));
        }
        let is_tls = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let host = host.ok_or_else(|| Error::refused(400, "The Host header is missing or malformed"))?;
        Ok(Self(format!("{}://{host}", if is_tls { "https" } else { "http" })))
    }
}

/// Begin uploading a file. The answer says where to PUT its bytes
#[utoipa::path(post, path = "/files/uploads", request_body = BeginFileUpload, responses((status = 201, body = FileUploadTicket)))]
pub async fn begin_upload(
    State(engine): State<Engine>,
    Writer(publisher): Writer,
    Origin(origin): Origin,
    JsonBody(request): JsonBody<BeginFileUpload>,
) -> Result<(StatusCode, Json<FileUploadTicket>)> {
    Ok((StatusCode::CREATED, Json(engine.begin_upload(&publisher, request, &origin).await?)))
}

/// The URLs of more parts
#[utoipa::path(get, path = "/files/uploads/{upload}/parts", params(PartsQuery), responses((status = 200, body = PartUrls)))]
pub async fn list_parts(
    State(engine): State<Engine>,
    Writer(publisher): Writer,
    Origin(origin): Origin,
    Path(UploadPath { upload }): Path<UploadPath>,
    Query(PartsQuery { from }): Query<PartsQuery>,
) -> Result<Json<PartUrls>> {
    Ok(Json(PartUrls { parts: engine.list_parts(&publisher, upload, from.unwrap_or(1), &origin).await? }))
}

/// Where an upload's URLs lead when they do not lead to the object store
#[utoipa::path(put, path = "/api/uploads/{upload}/{part}", params(SecretQuery),
               request_body(content = String, content_type = "application/octet-stream"),
               responses((status = 200, headers(("etag" = String)))))]
pub async fn put_part(
    State(engine): State<Engine>,
    Path((upload, part)): Path<(FileUploadId, u64)>,
    Query(SecretQuery { secret }): Query<SecretQuery>,
    body: Body,
) -> Result<impl IntoResponse> {
    let hash = engine.put_part((upload, part, &secret), body.size, body.stream).await?;
    Ok([(ETAG, format!("\"{hash}\""))])
}

/// Say that all the bytes are sent. The file counts once they have been hashed
#[utoipa::path(post, path = "/files/uploads/{upload}/complete", request_body = CompleteFileUpload,
               responses((status = 202, body = FileUploadAccepted)))]
pub async fn complete_upload(
    State(engine): State<Engine>,
    Writer(publisher): Writer,
    Path(UploadPath { upload }): Path<UploadPath>,
    JsonBody(request): JsonBody<CompleteFileUpload>,
) -> Result<(StatusCode, Json<FileUploadAccepted>)> {
    Ok((StatusCode::ACCEPTED, Json(engine.complete_upload(&publisher, upload, request.parts).await?)))
}

/// An upload's status
#[utoipa::path(get, path = "/files/uploads/{upload}", responses((status = 200, body = FileUploadStatus)))]
pub async fn upload_status(
    State(engine): State<Engine>,
    Writer(publisher): Writer,
    Path(UploadPath { upload }): Path<UploadPath>,
) -> Result<Json<FileUploadStatus>> {
    Ok(Json(engine.upload_status(&publisher, upload).await?))
}
