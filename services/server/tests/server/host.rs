//! A server to test.

use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpListener;
use underlay_catalog::{Catalog, Options};
use underlay_engine::{Engine, Parts, Settings, TokenDigest};
use underlay_protocol::log::SigningKey;
use underlay_repository::{Repository, verify::verify};
use underlay_server::{Roles, Server};
use underlay_store::{Memory, Store};
use underlay_testkit::counting::Counting;
pub use underlay_testkit::{
    http::{Client, Reply, items},
    wait::eventually,
};

pub const OPERATOR: &str = "ul_operator";
/// The collection that `Host::with_collection` creates. It is public.
pub const C: &str = "/api/collections/lab/data";

pub fn ndjson(lines: impl IntoIterator<Item = Value>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}

pub fn engine(catalog: Catalog, repository: Repository, settings: Settings) -> Engine {
    Engine::new(Parts {
        catalog,
        repository,
        signing_key: SigningKey::from_seed([7; 32]),
        operator_token: Some(TokenDigest::of(OPERATOR)),
        name: "test".into(),
        settings,
    })
}

pub fn serve(catalog: Catalog, repository: Repository, settings: Settings, listener: TcpListener) -> Server {
    Server::start(
        engine(catalog, repository, settings),
        listener,
        Roles { api: true, job_slots: 2 },
        &Default::default(),
    )
    .unwrap()
}

/// An API and a worker, called as the operator.
pub struct Host {
    client: Client,
    pub calls: Counting,
    _server: Server,
    _dir: Option<TempDir>,
}

impl std::ops::Deref for Host {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Host {
    pub async fn on(catalog: Catalog, store: Store, settings: Settings) -> Self {
        let calls = Counting::new(store);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = serve(catalog, Repository::new(calls.store()), settings, listener);
        Self { client: Client::new(server.addr(), OPERATOR), calls, _server: server, _dir: None }
    }

    /// On SQLite and the memory store.
    pub async fn start(settings: Settings, options: Options) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let catalog = Catalog::open_sqlite(&dir.path().join("catalog.sqlite"), options).await.unwrap();
        Self { _dir: Some(dir), ..Self::on(catalog, Store::new(Memory::default()), settings).await }
    }

    /// With the collection `C`.
    pub async fn with_collection(settings: Settings) -> Self {
        let host = Self::start(settings, Options::default()).await;
        host.create("data", true).await;
        host
    }

    /// Asserts that every version of every collection verifies.
    pub async fn verify(&self) {
        for report in verify(&Repository::new(self.calls.store())).await.unwrap() {
            assert_eq!(report.problem, None);
        }
    }
}
