//! A server on a runtime of its own, so that a crash takes every one of its tasks with it.

use std::{net::TcpListener, path::PathBuf, sync::Arc, thread::JoinHandle, time::Duration};

use tokio_util::sync::{CancellationToken, DropGuard};
use underlay_catalog::{Catalog, FanIn, Options, Retries};
use underlay_engine::Settings;
use underlay_protocol::tree::Shape;
use underlay_repository::Repository;
use underlay_store::{Patience, Resilient, Store};
use underlay_testkit::{faults::Faults, wait::eventually};

use crate::host::{Client, OPERATOR, serve};

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(String),
}

#[derive(Clone)]
pub struct Setup {
    pub database: Database,
    pub settings: Settings,
    pub shape: Shape,
    /// The lease, and how long the store and the catalog get to answer. One that runs out only because the
    /// machine is busy is just one more fault.
    pub timeout: Duration,
    /// With one, every fault of the store reaches the engine.
    pub store_tries: u32,
}

impl Setup {
    async fn catalog(&self, faults: &Faults) -> underlay_catalog::Result<Catalog> {
        let options = Options {
            interceptor: Some(Arc::new(faults.clone())),
            timeout: self.timeout,
            connections: 4,
            retries: Retries {
                lease: self.timeout,
                backoff: Duration::from_millis(10),
                ..Retries::default()
            },
            fan_in: FanIn { width: 3, threshold: 3 },
            ..Options::default()
        };
        match &self.database {
            Database::Postgres(url) => Catalog::connect_postgres(url, options).await,
            Database::Sqlite(path) => {
                let catalog = Catalog::open_sqlite(path, options).await?;
                catalog.reclaim_jobs(true).await.map(|()| catalog)
            }
        }
    }

    /// Serves until the process crashes or is told to stop. Returns whether it crashed.
    async fn run(
        &self,
        listener: TcpListener,
        store: Store,
        faults: &Faults,
        stop: &CancellationToken,
    ) -> bool {
        let serving = async {
            let catalog = eventually("the catalog opens", async || self.catalog(faults).await.ok()).await;
            let patience = Patience {
                timeout: self.timeout,
                tries: self.store_tries,
                backoff: Duration::from_millis(10),
            };
            let store = Store::new(Resilient { backend: faults.store(store), patience });
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            let _server =
                serve(catalog, Repository::with_shape(store, self.shape), self.settings.clone(), listener);
            std::future::pending().await
        };
        tokio::select! {
            () = faults.crashed() => true,
            () = stop.cancelled() => false,
            never = serving => never,
        }
    }
}

/// Ends when it is dropped.
pub struct Process {
    pub client: Client,
    stop: Option<DropGuard>,
    supervisor: Option<JoinHandle<()>>,
}

impl Process {
    /// `store` is called at each start.
    pub fn start(
        setup: Setup,
        mut faults: Faults,
        mut store: impl FnMut() -> Store + Send + 'static,
    ) -> Self {
        // It outlives each crash, so that the address stays this test's.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (client, stop) =
            (Client::new(listener.local_addr().unwrap(), OPERATOR), CancellationToken::new());
        let guard = stop.clone().drop_guard();
        let supervisor = std::thread::spawn(move || {
            let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            while runtime().block_on(setup.run(listener.try_clone().unwrap(), store(), &faults, &stop)) {
                faults = faults.restarted();
            }
        });
        Self { client, stop: Some(guard), supervisor: Some(supervisor) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop = None;
        let _ = self.supervisor.take().map(JoinHandle::join);
    }
}
