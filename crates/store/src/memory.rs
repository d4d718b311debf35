//! Objects in this process's memory.

use std::{collections::BTreeMap, ops::Range, time::SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use parking_lot::RwLock;

use crate::{Backend, ByteStream, Error, Listed, Result, Tag, join};

#[derive(Default)]
pub struct Memory(RwLock<BTreeMap<String, (Bytes, SystemTime)>>);

impl From<BTreeMap<String, Bytes>> for Memory {
    fn from(objects: BTreeMap<String, Bytes>) -> Self {
        Self(RwLock::new(objects.into_iter().map(|(key, bytes)| (key, (bytes, SystemTime::now()))).collect()))
    }
}

#[async_trait]
impl Backend for Memory {
    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<ByteStream> {
        let (bytes, _) = self.0.read().get(key).cloned().ok_or_else(|| Error::missing(key))?;
        let Range { start, end } = range.unwrap_or(0..u64::MAX);
        let clamp = |offset: u64| offset.min(bytes.len() as u64) as usize;
        Ok(stream::iter([Ok(bytes.slice(clamp(start)..clamp(end)))]).boxed())
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.0.write().insert(key.to_owned(), (bytes, SystemTime::now()));
        Ok(())
    }

    async fn put_stream(&self, key: &str, stream: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        self.put(key, join(stream.try_collect().await?)).await
    }

    async fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        Ok(self.0.read().get(key).map(|(bytes, _)| (bytes.clone(), Tag(bytes.clone()))))
    }

    async fn replace(&self, key: &str, bytes: Bytes, expected: Option<&Tag>) -> Result<bool> {
        let mut objects = self.0.write();
        let unchanged = objects.get(key).map(|(bytes, _)| bytes) == expected.map(|tag| &tag.0);
        if unchanged {
            objects.insert(key.to_owned(), (bytes, SystemTime::now()));
        }
        Ok(unchanged)
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Listed>> {
        let objects = self.0.read();
        let under = objects.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
        let listed: Vec<_> = under
            .map(|(key, (bytes, modified))| {
                Ok(Listed { key: key.clone(), size: bytes.len() as u64, modified: *modified })
            })
            .collect();
        stream::iter(listed).boxed()
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        keys.iter().for_each(|key| drop(self.0.write().remove(key)));
        Ok(())
    }

    async fn delete_under(&self, prefix: &str) -> Result<()> {
        self.0.write().retain(|key, _| !key.starts_with(prefix));
        Ok(())
    }
}
