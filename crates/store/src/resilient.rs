//! Timeouts, and retries with jitter, for a store at the far end of a network.

use std::{
    future::Future,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};

use crate::{Backend, ByteStream, Error, ErrorKind, Listed, Result, Tag};

/// This much of an object is read before anything is passed on, so that most reads can be tried again whole.
const EAGER_BYTES: usize = 3 << 20;
/// A transfer gets one more timeout for each this many bytes.
const BYTES_PER_TIMEOUT: usize = 4 << 20;

static RETRIES: AtomicU64 = AtomicU64::new(0);

/// How many requests this process has repeated, to any store.
pub fn retries_so_far() -> u64 {
    RETRIES.load(Relaxed)
}

#[derive(Debug, Clone, Copy)]
pub struct Patience {
    /// How long a small request may take, and how long a long read may stall.
    pub timeout: Duration,
    pub tries: u32,
    /// The longest first wait. It doubles with each failure, and the actual wait is a random part of it.
    pub backoff: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(15), tries: 6, backoff: Duration::from_millis(200) }
    }
}

async fn within<T>(timeout: Duration, key: &str, request: impl Future<Output = Result<T>>) -> Result<T> {
    let timed_out = |_| Error::new(ErrorKind::Unavailable, key, format!("no answer in {timeout:?}"));
    tokio::time::timeout(timeout, request).await.map_err(timed_out)?
}

impl Patience {
    /// Runs a request that moves about `bytes` and is safe to repeat.
    pub async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        key: &str,
        bytes: usize,
        request: impl Fn() -> F,
    ) -> Result<T> {
        let timeout = self.timeout * (1 + bytes / BYTES_PER_TIMEOUT) as u32;
        let mut failures = 0;
        loop {
            match within(timeout, key, request()).await {
                Err(error) if error.kind == ErrorKind::Unavailable && failures + 1 < self.tries => {
                    tokio::time::sleep((self.backoff * (1 << failures.min(8))).mul_f64(fastrand::f64()))
                        .await;
                    failures += 1;
                    RETRIES.fetch_add(1, Relaxed);
                }
                outcome => return outcome,
            }
        }
    }
}

/// Applies a [`Patience`] to each call that is one request. A backend applies it itself to those that are many.
pub struct Resilient<B> {
    pub backend: B,
    pub patience: Patience,
}

#[async_trait]
impl<B: Backend> Backend for Resilient<B> {
    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<ByteStream> {
        let start = || async {
            let mut rest = self.backend.read(key, range.clone()).await?.fuse();
            let (mut first, mut len) = (Vec::new(), 0);
            while len < EAGER_BYTES
                && let Some(piece) = rest.try_next().await?
            {
                len += piece.len();
                first.push(piece);
            }
            Ok((first, rest))
        };
        let (first, rest) = self.patience.run(key, 0, start).await?;
        let timeout = self.patience.timeout;
        let rest = stream::try_unfold((rest, key.to_owned()), move |(mut rest, key)| async move {
            Ok(within(timeout, &key, rest.try_next()).await?.map(|piece| (piece, (rest, key))))
        });
        Ok(stream::iter(first).map(Ok).chain(rest).boxed())
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.patience.run(key, bytes.len(), || self.backend.put(key, bytes.clone())).await
    }

    async fn put_stream(&self, key: &str, stream: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        self.backend.put_stream(key, stream).await
    }

    async fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        self.patience.run(key, 0, || self.backend.get_tagged(key)).await
    }

    /// If a try lands and its reply is lost, the next one finds the tag changed and reports no write.
    async fn replace(&self, key: &str, bytes: Bytes, expected: Option<&Tag>) -> Result<bool> {
        self.patience.run(key, bytes.len(), || self.backend.replace(key, bytes.clone(), expected)).await
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Listed>> {
        self.backend.list(prefix)
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        let Some(first) = keys.first() else { return Ok(()) };
        // All the tries' time goes to the one.
        within(self.patience.timeout * self.patience.tries, first, self.backend.delete(keys)).await
    }

    /// Each try goes on from what the last one left.
    async fn delete_under(&self, prefix: &str) -> Result<()> {
        self.patience.run(prefix, 0, || self.backend.delete_under(prefix)).await
    }
}
