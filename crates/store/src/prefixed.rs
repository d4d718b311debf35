//! A part of a store, as a store of its own.

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};

use crate::{Backend, ByteStream, Error, Listed, Result, Store, Tag};

pub(crate) struct Prefixed {
    pub inner: Store,
    pub prefix: Arc<str>,
}

impl Prefixed {
    fn outer(&self, key: &str) -> String {
        [&self.prefix, key].concat()
    }
}

#[async_trait]
impl Backend for Prefixed {
    fn is_local(&self) -> bool {
        self.inner.is_local()
    }

    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<ByteStream> {
        // Callers act on which key is missing.
        self.inner.read(&self.outer(key), range).await.map_err(|error| Error { key: key.into(), ..error })
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.inner.put(&self.outer(key), bytes).await
    }

    async fn put_stream(&self, key: &str, stream: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        self.inner.put_stream(&self.outer(key), stream).await
    }

    async fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        self.inner.get_tagged(&self.outer(key)).await
    }

    async fn replace(&self, key: &str, bytes: Bytes, expected: Option<&Tag>) -> Result<bool> {
        self.inner.replace(&self.outer(key), bytes, expected).await
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Listed>> {
        let len = self.prefix.len();
        let listed = self.inner.list(&self.outer(prefix));
        listed.map_ok(move |object| Listed { key: object.key[len..].to_owned(), ..object }).boxed()
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        self.inner.delete(&Vec::from_iter(keys.iter().map(|key| self.outer(key)))).await
    }

    async fn delete_under(&self, prefix: &str) -> Result<()> {
        self.inner.delete_under(&self.outer(prefix)).await
    }
}
