//! Answers that are streamed. One that fails midway breaks its connection, so it is never taken for whole.

use axum::{
    body::Body,
    http::{
        HeaderValue,
        header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE},
    },
    response::Response,
};
use futures::{StreamExt, TryStreamExt, stream};
use underlay_engine::{ByteStream, Error};

use crate::error::Result;

pub const OCTET_STREAM: &str = "application/octet-stream";

pub struct Streamed<'a> {
    pub media_type: &'a str,
    pub len: Option<u64>,
    /// Offers it as a download of this name, which must need no quoting.
    pub file_name: Option<String>,
}

impl Streamed<'_> {
    /// The headers, with this body.
    pub fn with(self, body: Body) -> Response {
        let mut response = Response::new(body);
        let media_type = self.media_type.try_into().unwrap_or(HeaderValue::from_static(OCTET_STREAM));
        let disposition =
            self.file_name.and_then(|name| format!("attachment; filename=\"{name}\"").try_into().ok());
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, media_type);
        headers.extend(self.len.map(|len| (CONTENT_LENGTH, len.into())));
        headers.extend(disposition.map(|value: HeaderValue| (CONTENT_DISPOSITION, value)));
        response
    }

    /// Waits for the first piece, so that a store that is down gives a proper error.
    pub async fn send(self, mut bytes: ByteStream) -> Result<Response> {
        let Some(first) = bytes.try_next().await.map_err(Error::from)? else {
            return Ok(self.with(Body::empty()));
        };
        let span = tracing::Span::current();
        let rest =
            bytes.inspect_err(move |error| tracing::error!(parent: &span, %error, "an answer was cut off"));
        Ok(self.with(Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
    }
}
