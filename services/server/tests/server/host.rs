//! A server to test, and a plain HTTP client for it.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};
use tempfile::TempDir;
use underlay_catalog::{Catalog, Options};
use underlay_engine::{Engine, Parts, Settings, TokenDigest};
use underlay_protocol::log::SigningKey;
use underlay_repository::{Repository, verify::verify};
use underlay_server::{Roles, Server};
use underlay_store::{Memory, Store};
use underlay_testkit::{counting::Counting, records};

pub const OPERATOR: &str = "ul_operator";
/// The collection that `Host::with_collection` creates. It is public.
pub const C: &str = "/api/collections/lab/data";

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Bytes,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            bytes: response.bytes().await.unwrap(),
        }
    }

    /// Asserts the status, and returns the JSON body.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", String::from_utf8_lossy(&self.bytes));
        serde_json::from_slice(&self.bytes).unwrap()
    }

    /// Asserts a refusal whose message holds `cause`, and returns its body.
    #[track_caller]
    pub fn refused(&self, status: u16, cause: &str) -> Value {
        let body = self.expect(status);
        assert_eq!(body["statusCode"], status);
        assert!(body["error"].as_str().unwrap().contains(cause), "{body}");
        body
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    origin: String,
    token: Option<String>,
}

impl Client {
    pub fn new(server: &Server, token: &str) -> Self {
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap();
        Self { http, origin: format!("http://{}", server.addr()), token: Some(token.to_owned()) }
    }

    /// The same server, as another caller.
    pub fn with_token(&self, token: Option<&str>) -> Self {
        Self { token: token.map(str::to_owned), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.origin));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> Reply {
        Reply::to(self.request(Method::POST, path).body(body.to_string())).await
    }

    /// Creates a collection of the owner `lab`, and returns its path.
    pub async fn create(&self, slug: &str, public: bool) -> String {
        self.post("/api/accounts/lab/collections", json!({ "slug": slug, "public": public }))
            .await
            .expect(201);
        format!("/api/collections/lab/{slug}")
    }

    /// Opens a session, and returns its path.
    pub async fn open(&self, collection: &str, request: Value) -> String {
        let opened = self.post(&format!("{collection}/push"), request).await.expect(200);
        format!("{collection}/push/{}", opened["session_id"].as_str().unwrap())
    }

    pub async fn upload(&self, session: &str, lines: impl ToString) -> Reply {
        self.post(&format!("{session}/records"), lines).await
    }

    pub async fn delete_records(&self, session: &str, lines: impl ToString) -> Reply {
        self.post(&format!("{session}/deletes"), lines).await
    }

    pub async fn put_file(
        &self,
        collection: &str,
        hash: impl std::fmt::Display,
        bytes: impl Into<Bytes>,
    ) -> Reply {
        Reply::to(self.request(Method::PUT, &format!("{collection}/files/{hash}")).body(bytes.into())).await
    }

    /// Asks until the answer is no longer 202.
    pub async fn commit(&self, session: &str) -> Reply {
        let first = self.post(&format!("{session}/commit"), "").await;
        if first.status != 202 {
            return first;
        }
        let ended = self.settled(session).await;
        let (status, body) = ended["error"]["statusCode"]
            .as_u64()
            .map_or((201, &ended["result"]), |status| (status as u16, &ended["error"]));
        Reply { status, bytes: body.to_string().into(), ..first }
    }

    /// The session's status, once it is no longer committing.
    pub async fn settled(&self, session: &str) -> Value {
        eventually("the commit ends", async || {
            Some(self.get(session).await.expect(200)).filter(|status| status["status"] != "committing")
        })
        .await
    }

    /// A whole push: opens a session, uploads any lines, and commits.
    pub async fn push(&self, collection: &str, request: Value, lines: &str) -> Reply {
        let session = self.open(collection, request).await;
        if !lines.is_empty() {
            self.upload(&session, lines).await.expect(200);
        }
        self.commit(&session).await
    }
}

/// Waits for `check` to give something. The deadline only keeps a broken test from hanging.
pub async fn eventually<T>(what: &str, check: impl AsyncFn() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(found) = check().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("gave up waiting until {what}");
}

/// An open request with the schemas of the testkit's records.
pub fn items() -> Value {
    json!({ "schemas": serde_json::from_str::<Value>(records::SCHEMAS).unwrap() })
}

pub fn ndjson(lines: impl IntoIterator<Item = Value>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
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
        let engine = Engine::new(Parts {
            catalog,
            repository: Repository::new(calls.store()),
            signing_key: SigningKey::from_seed([7; 32]),
            operator_token: Some(TokenDigest::of(OPERATOR)),
            name: "test".into(),
            settings,
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server =
            Server::start(engine, listener, Roles { api: true, job_slots: 2 }, &Default::default()).unwrap();
        Self { client: Client::new(&server, OPERATOR), calls, _server: server, _dir: None }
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
