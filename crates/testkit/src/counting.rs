//! A store that notes every call made to it.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{TryStreamExt, stream::BoxStream};
use parking_lot::Mutex;
use underlay_store::{Backend, ByteStream, Listed, Result, Store, Tag};

/// The keys that were asked for, in order, with repeats.
#[derive(Debug, Default, Clone)]
pub struct Calls {
    pub reads: Vec<String>,
    pub writes: Vec<String>,
}

impl Calls {
    pub fn reads_under(&self, prefix: &str) -> usize {
        self.reads.iter().filter(|key| key.starts_with(prefix)).count()
    }

    pub fn writes_under(&self, prefix: &str) -> usize {
        self.writes.iter().filter(|key| key.starts_with(prefix)).count()
    }
}

#[derive(Clone)]
pub struct Counting {
    inner: Store,
    calls: Arc<Mutex<Calls>>,
}

impl Counting {
    pub fn new(inner: Store) -> Self {
        Self { inner, calls: Arc::default() }
    }

    /// A store whose calls this counts.
    pub fn store(&self) -> Store {
        Store::new(self.clone()).with_direct(self.inner.direct().cloned())
    }

    /// The calls since the last time this was asked.
    pub fn take(&self) -> Calls {
        std::mem::take(&mut self.calls.lock())
    }

    /// Every object, read without being counted.
    pub async fn contents(&self) -> BTreeMap<String, Bytes> {
        let mut contents = BTreeMap::new();
        for Listed { key, .. } in self.inner.list("").try_collect::<Vec<_>>().await.unwrap() {
            match self.inner.get(&key, usize::MAX).await {
                // A server may remove staged data between the listing and the read.
                Err(error) if error.kind == underlay_store::ErrorKind::Missing => {}
                read => drop(contents.insert(key, read.unwrap())),
            }
        }
        contents
    }

    fn reading(&self, key: &str) -> &Store {
        self.calls.lock().reads.push(key.to_owned());
        &self.inner
    }

    fn writing(&self, key: &str) -> &Store {
        self.calls.lock().writes.push(key.to_owned());
        &self.inner
    }
}

#[async_trait]
impl Backend for Counting {
    fn is_local(&self) -> bool {
        self.inner.is_local()
    }

    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<ByteStream> {
        self.reading(key).read(key, range).await
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.writing(key).put(key, bytes).await
    }

    async fn put_stream(&self, key: &str, stream: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        self.writing(key).put_stream(key, stream).await
    }

    async fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        self.reading(key).get_tagged(key).await
    }

    async fn replace(&self, key: &str, bytes: Bytes, expected: Option<&Tag>) -> Result<bool> {
        self.writing(key).replace(key, bytes, expected).await
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Listed>> {
        self.reading(prefix).list(prefix)
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        self.calls.lock().writes.extend_from_slice(keys);
        self.inner.delete(keys).await
    }

    async fn delete_under(&self, prefix: &str) -> Result<()> {
        self.writing(prefix).delete_under(prefix).await
    }
}
