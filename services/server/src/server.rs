//! A running server: an API, a worker, or both.

use std::{net::SocketAddr, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};
use underlay_api::shared::Limiter;
use underlay_catalog::Catalog;
use underlay_engine::{Engine, Parts, TokenDigest};
use underlay_protocol::log::SigningKey;
use underlay_repository::{Repository, task::Task};
use underlay_store::Store;

use crate::{
    Settings,
    data_dir::DataDir,
    metered::metered,
    services::{Services, required},
};

/// What a process does besides answering its probes.
#[derive(Debug, Clone, Copy)]
pub struct Roles {
    pub api: bool,
    /// How many jobs it runs at once; zero if it is no worker.
    pub job_slots: usize,
}

/// Dropping it stops it taking requests and jobs; `shutdown` also waits for those under way.
pub struct Server {
    addr: SocketAddr,
    engine: Engine,
    http: Task<()>,
    worker: Option<Task<()>>,
    accepting: DropGuard,
    grace: Duration,
    admin_token: String,
    pub(crate) data: Option<DataDir>,
}

struct Secrets {
    signing_key: SigningKey,
    operator_token: Option<TokenDigest>,
}

impl Secrets {
    fn new(signing_key: &str, admin_token: Option<&str>) -> Result<Self> {
        let is_sendable =
            |token: &str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let admin_token = admin_token.map(str::trim);
        ensure!(
            admin_token.is_none_or(is_sendable),
            "UNDERLAY_ADMIN_TOKEN must be printable ASCII without spaces, and not empty"
        );
        Ok(Self {
            signing_key: signing_key.parse().context("UNDERLAY_SIGNING_KEY is not valid")?,
            operator_token: admin_token.map(TokenDigest::of),
        })
    }

    fn into_engine(self, catalog: Catalog, store: Store, settings: &Settings) -> Result<Engine> {
        Ok(Engine::new(Parts {
            catalog,
            repository: Repository::new(metered(store)),
            signing_key: self.signing_key,
            operator_token: self.operator_token,
            name: format!("{}-{}", gethostname::gethostname().to_string_lossy(), std::process::id()),
            settings: underlay_engine::Settings { mirroring: settings.mirroring()?, ..settings.engine() },
        }))
    }
}

async fn bind(listen: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(listen)
        .await
        .with_context(|| format!("cannot listen on {listen}; choose another address with --listen"))
}

impl Server {
    /// The API and a worker in one process, on SQLite and a folder.
    pub async fn embedded(data: &Path, listen: SocketAddr, mut settings: Settings) -> Result<Self> {
        let data = DataDir::open(data)?;
        let listener = bind(listen).await?;
        let admin_token = settings.admin_token.clone().map_or_else(|| data.admin_token(), Ok)?;
        let secrets = Secrets::new(
            &settings.signing_key.clone().map_or_else(|| data.signing_key(), Ok)?,
            Some(&admin_token),
        )?;
        settings.credentials_key = Some(settings.credentials_key.map_or_else(|| data.credentials_key(), Ok)?);
        let (catalog, store) = data.connect(&settings).await?;
        let engine = secrets.into_engine(catalog, store, &settings)?;
        let server =
            Self::start(engine, listener, Roles { api: true, job_slots: settings.job_slots() }, &settings)?;
        Ok(Self { admin_token, data: Some(data), ..server })
    }

    /// One of many processes on a shared database and store.
    pub(crate) async fn scaled_out(
        services: &Services,
        listen: SocketAddr,
        roles: Roles,
        settings: &Settings,
    ) -> Result<Self> {
        let signing_key = required(
            settings.signing_key.as_deref(),
            "UNDERLAY_SIGNING_KEY",
            "the key that signs the logs: a 32-byte seed in base64url",
        )?;
        let admin_token = settings.admin_token.as_deref();
        let admin_token = roles
            .api
            .then(|| required(admin_token, "UNDERLAY_ADMIN_TOKEN", "the operator's token"))
            .transpose()?;
        let secrets = Secrets::new(signing_key, admin_token)?;
        let (catalog, store) = services.connect(settings).await?;
        Self::start(secrets.into_engine(catalog, store, settings)?, bind(listen).await?, roles, settings)
    }

    /// Serves an engine that the caller has made.
    pub fn start(engine: Engine, listener: TcpListener, roles: Roles, settings: &Settings) -> Result<Self> {
        let addr = listener.local_addr()?;
        let router = if roles.api {
            let limiter = Arc::new(Limiter::default());
            underlay_api::router(engine.clone(), limiter.clone())
                .merge(underlay_web::router(engine.clone(), limiter))
        } else {
            underlay_api::health_router(engine.clone())
        };
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let stop = CancellationToken::new();
        let serve = axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>())
            .with_graceful_shutdown(stop.clone().cancelled_owned());
        Ok(Self {
            addr,
            http: Task::spawn(async { drop(serve.await) }),
            worker: (roles.job_slots > 0)
                .then(|| Task::spawn(underlay_worker::run(engine.clone(), roles.job_slots))),
            engine,
            accepting: stop.drop_guard(),
            grace: Duration::from_secs(settings.shutdown_seconds),
            admin_token: settings.admin_token.clone().unwrap_or_default(),
            data: None,
        })
    }

    /// Serves `/metrics` until the task is dropped.
    pub(crate) fn serve_metrics(&self, listener: TcpListener) -> Task<()> {
        crate::scrape::serve(listener, self.engine.catalog().clone())
    }

    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    pub fn admin_token(&self) -> &str {
        &self.admin_token
    }

    /// Stops taking work, lets what is under way finish for a while, and hands back the jobs that do not.
    pub async fn shutdown(self) {
        let deadline = tokio::time::Instant::now() + self.grace;
        let is_worker = self.worker.is_some();
        drop((self.accepting, self.worker));
        self.engine.begin_stopping();
        let _ = tokio::time::timeout_at(deadline, self.http).await;
        self.engine.stop(deadline.saturating_duration_since(tokio::time::Instant::now())).await;
        if is_worker {
            let _ = tokio::time::timeout(Duration::from_secs(1), self.engine.retire_worker()).await;
        }
        let _ = tokio::time::timeout(Duration::from_secs(2), self.engine.catalog().close()).await;
    }
}
