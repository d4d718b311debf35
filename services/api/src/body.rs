//! A request's body as a stream of its inflated bytes.

use std::{io, time::Duration};

use async_compression::{
    tokio::bufread::{GzipDecoder, ZstdDecoder},
    zstd::DParameter,
};
use axum::{
    extract::{FromRequest, Request},
    http::header::{CONTENT_ENCODING, CONTENT_LENGTH},
};
use bytes::Bytes;
use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};
use underlay_engine::{BodySize, Engine, Error};

use crate::error::{ApiError, Result};

/// A body that stalls holds memory that other uploads are waiting for.
const IDLE: Duration = Duration::from_secs(60);

pub struct Body {
    pub size: BodySize,
    pub stream: BoxStream<'static, underlay_engine::Result<Bytes>>,
}

fn inflated(decoder: impl AsyncRead + Send + 'static) -> BoxStream<'static, io::Result<Bytes>> {
    ReaderStream::with_capacity(decoder, 256 << 10).boxed()
}

/// Fails when no text has come for too long, even if compressed bytes that hold none keep coming.
fn impatient(
    pieces: BoxStream<'static, io::Result<Bytes>>,
) -> impl Stream<Item = underlay_engine::Result<Bytes>> {
    stream::try_unfold(pieces, |mut pieces| async move {
        let piece = tokio::time::timeout(IDLE, pieces.try_next())
            .await
            .map_err(|_| Error::refused(408, "The body stopped coming"))?;
        let piece =
            piece.map_err(|error| Error::refused(400, format!("The body could not be read: {error}")))?;
        Ok(piece.map(|piece| (piece, pieces)))
    })
}

impl FromRequest<Engine> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &Engine) -> Result<Self> {
        let (parts, body) = request.into_parts();
        let length = parts.headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
        let encoding = parts
            .headers
            .get(CONTENT_ENCODING)
            .map(|value| value.as_bytes().trim_ascii().to_ascii_lowercase());
        let raw = body.into_data_stream().map_err(io::Error::other);
        let (size, pieces): (fn(u64) -> BodySize, _) = match encoding.as_deref() {
            None | Some(b"" | b"identity") => (BodySize::Exact, raw.boxed()),
            Some(b"gzip" | b"x-gzip") => {
                let mut decoder = GzipDecoder::new(StreamReader::new(raw));
                decoder.multiple_members(true);
                (BodySize::Compressed, inflated(decoder))
            }
            Some(b"zstd") => {
                // A 32 MiB window is as long as a whole batch.
                let mut decoder =
                    ZstdDecoder::with_params(StreamReader::new(raw), &[DParameter::window_log_max(25)]);
                decoder.multiple_members(true);
                (BodySize::Compressed, inflated(decoder))
            }
            Some(_) => {
                return Err(Error::refused(415, "The Content-Encoding must be gzip, zstd or identity").into());
            }
        };
        Ok(Self { size: length.map_or(BodySize::Unknown, size), stream: impatient(pieces).boxed() })
    }
}
