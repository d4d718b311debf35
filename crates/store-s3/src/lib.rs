//! Objects in any S3-compatible store.

mod connect;
mod delete;
mod direct;
mod error;
mod guard;
mod lane;
mod multipart;
mod outside;

use std::{ops::Range, sync::Arc, time::SystemTime};

use async_trait::async_trait;
use aws_sdk_s3::{Client, operation::put_object::builders::PutObjectFluentBuilder};
use bytes::Bytes;
pub use connect::{Location, client_from_env};
pub use direct::presigner;
use error::{failure, status};
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
pub use guard::{Guard, Lookup, Network, SystemLookup, network};
use lane::Lane;
pub use outside::Outside;
use underlay_store::{Backend, ByteStream, Error, ErrorKind, Listed, Patience, Result, Tag};

/// A larger write takes as long as its bytes do, and the sender's memory budget already limits those.
const SMALL_WRITE_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub struct S3 {
    client: Client,
    location: Location,
    patience: Patience,
    /// Whether the store was seen to honour `If-Match` and `If-None-Match`.
    conditional: bool,
    reads: Arc<Lane>,
    writes: Arc<Lane>,
}

impl S3 {
    fn new(client: Client, location: Location, patience: Patience) -> Self {
        Self {
            client,
            location,
            patience,
            conditional: true,
            reads: Lane::new().into(),
            writes: Lane::new().into(),
        }
    }

    fn full_key(&self, key: &str) -> String {
        format!("{}{key}", self.location.prefix)
    }

    fn put_request(&self, key: &str, bytes: Bytes) -> PutObjectFluentBuilder {
        self.client.put_object().bucket(&self.location.bucket).key(self.full_key(key)).body(bytes.into())
    }

    /// One page of a listing, and the token for the next.
    async fn list_page(&self, prefix: &str, token: Option<String>) -> Result<(Vec<Listed>, Option<String>)> {
        let request = self
            .client
            .list_objects_v2()
            .bucket(&self.location.bucket)
            .prefix(self.full_key(prefix))
            .set_continuation_token(token);
        let page = self
            .patience
            .run(prefix, 0, || async { request.clone().send().await.map_err(|error| failure(prefix, error)) })
            .await?;
        let listed = page.contents().iter().filter_map(|object| {
            Some(Listed {
                key: object.key()?.strip_prefix(&self.location.prefix)?.to_owned(),
                size: object.size()? as u64,
                modified: object
                    .last_modified()
                    .and_then(|time| (*time).try_into().ok())
                    .unwrap_or_else(SystemTime::now),
            })
        });
        Ok((listed.collect(), page.next_continuation_token))
    }
}

fn cut_off(key: &str, error: aws_sdk_s3::primitives::ByteStreamError) -> Error {
    Error::new(ErrorKind::Unavailable, key, error::describe(&error))
}

#[async_trait]
impl Backend for S3 {
    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<ByteStream> {
        // HTTP cannot ask for no bytes, but the object must still exist.
        let wants_nothing = range.as_ref().is_some_and(Range::is_empty);
        let range = range.map(|range| {
            format!(
                "bytes={}-{}",
                range.start,
                range.end.saturating_sub(1).clamp(range.start, i64::MAX as u64)
            )
        });
        let request =
            self.client.get_object().bucket(&self.location.bucket).key(self.full_key(key)).set_range(range);
        let body = match self.reads.run(Box::pin(request.send())).await {
            Ok(object) if !wants_nothing => object.body,
            Err(error) if status(&error) != Some(416) => return Err(failure(key, error)),
            _ => return Ok(stream::empty().boxed()),
        };
        let pieces = stream::try_unfold((body, key.to_owned()), |(mut body, key)| async move {
            Ok(body.try_next().await.map_err(|error| cut_off(&key, error))?.map(|piece| (piece, (body, key))))
        });
        Ok(pieces.boxed())
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        let is_small = bytes.len() <= SMALL_WRITE_BYTES;
        let send = Box::pin(self.put_request(key, bytes).send());
        if is_small { self.writes.run(send).await } else { send.await }
            .map(drop)
            .map_err(|error| failure(key, error))
    }

    async fn put_stream(&self, key: &str, stream: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        self.upload(key, stream).await
    }

    async fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        let object =
            self.client.get_object().bucket(&self.location.bucket).key(self.full_key(key)).send().await;
        let object = match object.map_err(|error| failure(key, error)) {
            Err(error) if error.kind == ErrorKind::Missing => return Ok(None),
            other => other?,
        };
        let bytes = object.body.collect().await.map_err(|error| cut_off(key, error))?.into_bytes();
        Ok(Some((bytes, Tag(object.e_tag.unwrap_or_default().into()))))
    }

    async fn replace(&self, key: &str, bytes: Bytes, expected: Option<&Tag>) -> Result<bool> {
        let request = self.put_request(key, bytes);
        let request = match expected {
            _ if !self.conditional => request,
            Some(Tag(tag)) => request.if_match(String::from_utf8_lossy(tag)),
            None => request.if_none_match("*"),
        };
        match request.send().await {
            Ok(_) => Ok(true),
            // A 409 is not here on purpose: it only says that two writes met, and is tried again.
            Err(error)
                if status(&error) == Some(412) || expected.is_some() && status(&error) == Some(404) =>
            {
                Ok(false)
            }
            Err(error) => Err(failure(key, error)),
        }
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Listed>> {
        let pages = stream::try_unfold(
            (self.clone(), prefix.to_owned(), Some(None)),
            |(store, prefix, next)| async move {
                let Some(token) = next else { return Ok(None) };
                let (page, token) = store.list_page(&prefix, token).await?;
                Result::Ok(Some((stream::iter(page).map(Ok), (store, prefix, token.map(Some)))))
            },
        );
        pages.try_flatten().boxed()
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        self.delete_all(keys).await
    }

    async fn delete_under(&self, prefix: &str) -> Result<()> {
        let mut token = None;
        loop {
            let page;
            (page, token) = self.list_page(prefix, token).await?;
            self.delete_all(&Vec::from_iter(page.into_iter().map(|object| object.key))).await?;
            if token.is_none() {
                return Ok(());
            }
        }
    }
}
