//! Mirrors, imports and garbage collection. None of this is part of the protocol.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::Stream;
use reqwest::{Body, Method, RequestBuilder};
use underlay_wire::{
    AttachMirror, BeginImport, CollectGarbage, GarbageCollection, Import, ImportId, Mirror, MirrorId,
    TaskState,
};

use crate::{Client, Collection, Result};

impl Client {
    /// Asks at `route` until the task is no longer running.
    async fn await_task<T: serde::de::DeserializeOwned>(
        &self,
        route: [&str; 2],
        status: impl Fn(&T) -> TaskState,
    ) -> Result<T> {
        let started = Instant::now();
        loop {
            let task = self.json(|| self.request(Method::GET, self.origin().api(route))).await?;
            if status(&task) != TaskState::Running {
                return Ok(task);
            }
            tokio::time::sleep(
                (started.elapsed() / 20).clamp(Duration::from_millis(20), Duration::from_secs(2)),
            )
            .await;
        }
    }

    /// Every collection's, for the operator.
    pub async fn mirrors(&self) -> Result<Vec<Mirror>> {
        self.list(&["mirrors"]).await
    }

    /// Waits for the run to end.
    pub async fn collect_garbage(&self, request: &CollectGarbage) -> Result<GarbageCollection> {
        let run: GarbageCollection = self.post(&["garbage-collections"], request).await?;
        self.await_task(["garbage-collections", &run.id], |run: &GarbageCollection| run.status).await
    }

    pub async fn begin_import(&self, request: &BeginImport) -> Result<Import> {
        self.post(&["imports"], request).await
    }

    fn staged_object(&self, method: Method, import: ImportId, key: &str) -> RequestBuilder {
        self.request(method, self.origin().api(["imports", &import.to_string(), "object"]))
            .query(&[("key", key)])
    }

    pub async fn is_staged(&self, import: ImportId, key: &str) -> Result<bool> {
        match self.bytes(|| self.staged_object(Method::GET, import, key), 0).await {
            Err(error) if error.status() == Some(404) => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// `open` gives the object's bytes, of which there are at most about `size`, for each try.
    pub async fn stage_object<S, E>(
        &self,
        import: ImportId,
        key: &str,
        size: u64,
        open: impl Fn() -> S,
    ) -> Result<()>
    where
        S: Stream<Item = Result<Bytes, E>> + Send + 'static,
        E: std::error::Error + Send + Sync + 'static,
    {
        self.bytes(|| self.staged_object(Method::PUT, import, key).body(Body::wrap_stream(open())), size)
            .await
            .map(drop)
    }

    /// Has the server verify what is staged and take it in, and waits for that to end.
    pub async fn complete_import(&self, import: ImportId) -> Result<Import> {
        let id = import.to_string();
        self.post::<Import>(&["imports", &id, "complete"], &()).await?;
        self.await_task(["imports", &id], |import: &Import| import.status).await
    }
}

impl Collection {
    pub async fn mirrors(&self) -> Result<Vec<Mirror>> {
        self.client.json(|| self.request(Method::GET, &["mirrors"])).await
    }

    pub async fn attach_mirror(&self, request: &AttachMirror) -> Result<Mirror> {
        self.client.json(|| self.request(Method::POST, &["mirrors"]).json(request)).await
    }

    pub async fn sync_mirror(&self, id: MirrorId) -> Result<Mirror> {
        self.client.json(|| self.request(Method::POST, &["mirrors", &id.to_string(), "sync"])).await
    }

    pub async fn detach_mirror(&self, id: MirrorId) -> Result<()> {
        self.client.bytes(|| self.request(Method::DELETE, &["mirrors", &id.to_string()]), 0).await.map(drop)
    }
}
