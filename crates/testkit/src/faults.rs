//! Faults at chosen steps of a process's talk with its store and catalog.

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture, stream::BoxStream};
use parking_lot::Mutex;
use tokio::sync::watch;
use underlay_catalog::Interceptor;
use underlay_store::{Backend, ByteStream, Error, ErrorKind, Listed, Result, Store, Tag};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// At a step that is a reply, the write has landed and the reply is lost.
    Error,
    /// No answer ever comes. A write to the store that hangs on its way lands at `land_late_writes`.
    Hang,
    /// The process does nothing more.
    Crash,
    /// The step waits for `resume`, and then goes on as if nothing had happened.
    Pause,
}

type Plan = dyn Fn(&str) -> Option<Fault> + Send + Sync;

/// One process's faults. Steps are named like `put nodes`, `catalog publish` and `reply to catalog publish`.
#[derive(Clone)]
pub struct Faults {
    plan: Arc<Plan>,
    crashed: watch::Sender<bool>,
    resumed: watch::Sender<bool>,
    late: Arc<Mutex<Vec<BoxFuture<'static, ()>>>>,
}

impl Faults {
    /// `plan` is asked at every step.
    pub fn new(plan: impl Fn(&str) -> Option<Fault> + Send + Sync + 'static) -> Self {
        Self {
            plan: Arc::new(plan),
            crashed: watch::Sender::new(false),
            resumed: watch::Sender::new(false),
            late: Arc::default(),
        }
    }

    /// The same plan, for the process that replaces one that crashed.
    pub fn restarted(&self) -> Self {
        Self { crashed: watch::Sender::new(false), ..self.clone() }
    }

    pub fn crash(&self) {
        self.crashed.send_replace(true);
    }

    pub async fn crashed(&self) {
        self.crashed.subscribe().wait_for(|crashed| *crashed).await.unwrap();
    }

    /// Ends every pause, and all later ones.
    pub fn resume(&self) {
        self.resumed.send_replace(true);
    }

    pub async fn land_late_writes(&self) {
        let late = std::mem::take(&mut *self.late.lock());
        futures::future::join_all(late).await;
    }

    pub fn store(&self, inner: Store) -> FaultyStore {
        FaultyStore { faults: self.clone(), inner }
    }

    /// Returns whether the step fails, if it returns.
    async fn fails(&self, step: &str, on_hang: impl FnOnce()) -> bool {
        let has_crashed = *self.crashed.borrow();
        match if has_crashed { Some(Fault::Crash) } else { (self.plan)(step) } {
            None => return false,
            Some(Fault::Error) => return true,
            Some(Fault::Pause) => {
                return self.resumed.subscribe().wait_for(|resumed| *resumed).await.is_err();
            }
            Some(Fault::Hang) => on_hang(),
            Some(Fault::Crash) => self.crash(),
        }
        std::future::pending().await
    }

    async fn catalog_step(&self, step: String) -> underlay_catalog::Result<()> {
        if self.fails(&step, || {}).await {
            Err(underlay_catalog::Error::Unavailable("injected".into()))
        } else {
            Ok(())
        }
    }

    async fn store_step(&self, step: &str, key: &str, on_hang: impl FnOnce()) -> Result<()> {
        // Hashes, ids and numbers are left out, so that a step has the same name in every run.
        let words = key.split(['/', '.']).filter(|part| {
            (1..16).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_lowercase())
        });
        let step = format!("{step} {}", Vec::from_iter(words).join("/"));
        if self.fails(&step, on_hang).await {
            Err(Error::new(ErrorKind::Unavailable, key, "injected"))
        } else {
            Ok(())
        }
    }
}

#[async_trait]
impl Interceptor for Faults {
    async fn before(&self, operation: &'static str) -> underlay_catalog::Result<()> {
        self.catalog_step(format!("catalog {operation}")).await
    }

    async fn after(&self, operation: &'static str) -> underlay_catalog::Result<()> {
        self.catalog_step(format!("reply to catalog {operation}")).await
    }
}

/// Streamed writes and listings pass untouched: their timeouts and retries are each backend's own.
pub struct FaultyStore {
    faults: Faults,
    inner: Store,
}

impl FaultyStore {
    async fn write<T, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        step: &str,
        key: &str,
        write: impl Fn(Store, String) -> F,
    ) -> Result<T> {
        let write = move |store: &Store| write(store.clone(), key.to_owned());
        let (late, now) = (write(&self.inner), write(&self.inner));
        self.faults.store_step(step, key, || self.faults.late.lock().push(late.map(|_| ()).boxed())).await?;
        let written = now.await?;
        self.faults.store_step(&format!("reply to {step}"), key, || {}).await.map(|()| written)
    }
}

#[async_trait]
impl Backend for FaultyStore {
    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<ByteStream> {
        self.faults.store_step("read", key, || {}).await?;
        self.inner.read(key, range).await
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.write("put", key, |store, key| {
            let bytes = bytes.clone();
            async move { store.put(&key, bytes).await }
        })
        .await
    }

    async fn put_stream(&self, key: &str, stream: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        self.inner.put_stream(key, stream).await
    }

    async fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        self.faults.store_step("read", key, || {}).await?;
        self.inner.get_tagged(key).await
    }

    async fn replace(&self, key: &str, bytes: Bytes, expected: Option<&Tag>) -> Result<bool> {
        self.write("replace", key, |store, key| {
            let (bytes, expected) = (bytes.clone(), expected.cloned());
            async move { store.replace(&key, bytes, expected.as_ref()).await }
        })
        .await
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Listed>> {
        self.inner.list(prefix)
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        self.write("delete", keys.first().map_or("", String::as_str), |store, _| {
            let keys = keys.to_vec();
            async move { store.delete(&keys).await }
        })
        .await
    }

    async fn delete_under(&self, prefix: &str) -> Result<()> {
        self.write("delete", prefix, |store, prefix| async move { store.delete_under(&prefix).await }).await
    }
}
