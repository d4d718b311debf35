//! Files.

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
};
use serde::Deserialize;
use underlay_engine::{Engine, Error};
use underlay_protocol::FileHash;
use underlay_wire::StoredFile;

use crate::{
    body::Body,
    error::Result,
    extract::{Path, Writer},
};

#[derive(Deserialize)]
pub struct FilePath {
    file: String,
}

impl FilePath {
    fn hash(&self) -> Result<FileHash> {
        Ok(self
            .file
            .strip_prefix("sha256:")
            .unwrap_or(&self.file)
            .parse()
            .map_err(|error| Error::refused(400, error))?)
    }
}

pub async fn put(
    State(engine): State<Engine>,
    Writer(publisher): Writer,
    Path(path): Path<FilePath>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<StoredFile>)> {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    Ok((
        StatusCode::CREATED,
        Json(engine.put_file(&publisher, path.hash()?, media_type, body.size, body.stream).await?),
    ))
}
