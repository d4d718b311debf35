//! Extractors whose refusals are the protocol's JSON errors.

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use futures::TryStreamExt;
use serde::{Deserialize, de::DeserializeOwned};
use underlay_engine::{Access, Caller, Engine, Error, Manager, Operator, Publisher};
use underlay_wire::VersionRef;

use crate::{
    body::Body,
    error::{ApiError, Result},
};

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Engine> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, engine).await;
        Ok(Self(path.map_err(|error| Error::refused(400, error.body_text()))?.0))
    }
}

/// A parameter with an empty value counts as absent.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let has_value = |pair: &&str| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty());
        let pairs: Vec<_> = parts.uri.query().unwrap_or_default().split('&').filter(has_value).collect();
        let refuse = |error: &dyn std::error::Error| {
            Error::refused(400, format!("The query is malformed: {}", error.source().unwrap_or(error)))
        };
        let uri = format!("/?{}", pairs.join("&")).parse().map_err(|error| refuse(&error))?;
        Ok(Self(axum::extract::Query::try_from_uri(&uri).map_err(|error| refuse(&error))?.0))
    }
}

/// What the caller may read of the collection in the URL.
pub struct Reader(pub Access);

impl FromRequestParts<Engine> for Reader {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Engine) -> Result<Self> {
        Ok(Self(parts.extensions.remove().ok_or_else(|| Error::Bug("the route names no collection".into()))?))
    }
}

/// A reader, and the version in the URL.
pub struct At(pub Access, pub VersionRef);

impl FromRequestParts<Engine> for At {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self> {
        #[derive(Deserialize)]
        struct VersionPath {
            version: VersionRef,
        }
        let Path(VersionPath { version }) = Path::from_request_parts(parts, engine).await?;
        Ok(Self(Reader::from_request_parts(parts, engine).await?.0, version))
    }
}

/// A caller who may change the settings of the collection in the URL.
pub struct Admin(pub Manager);

impl FromRequestParts<Engine> for Admin {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self> {
        Ok(Self(Reader::from_request_parts(parts, engine).await?.0.manager()?))
    }
}

/// The operator.
pub struct Root(pub Operator);

impl FromRequestParts<Engine> for Root {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Engine) -> Result<Self> {
        Ok(Self(parts.extensions.get().unwrap_or(&Caller::Anonymous).operator()?))
    }
}

/// A caller who may push to the collection in the URL.
pub struct Writer(pub Publisher);

impl FromRequestParts<Engine> for Writer {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self> {
        Ok(Self(Reader::from_request_parts(parts, engine).await?.0.publisher()?))
    }
}

/// A JSON object, whatever the request's `Content-Type`. No body at all reads as `{}`.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Engine> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, engine: &Engine) -> Result<Self> {
        let limit = engine.settings().limits.open_bytes;
        let Body { size, mut stream } = Body::from_request(request, engine).await?;
        let mut text = Vec::new();
        while !size.exceeds(limit)
            && text.len() as u64 <= limit
            && let Some(piece) = stream.try_next().await?
        {
            text.extend_from_slice(&piece);
        }
        if size.exceeds(limit) || text.len() as u64 > limit {
            return Err(Error::refused(413, format!("The request is over the limit of {limit} bytes")).into());
        }
        let text = match text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii_start() {
            [] => b"{}",
            text @ [b'{', ..] => text,
            _ => return Err(Error::refused(400, "The body must be a JSON object").into()),
        };
        Ok(Self(
            serde_json::from_slice(text)
                .map_err(|error| Error::refused(400, format!("The body is malformed: {error}")))?,
        ))
    }
}
