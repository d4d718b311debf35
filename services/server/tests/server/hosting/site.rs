//! A server in either mode, and what tests do with one.

use std::{collections::BTreeMap, io::Read, sync::Arc};

use bytes::Bytes;
use futures::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use underlay_catalog::{Catalog, Options};
use underlay_engine::Settings;
use underlay_protocol::{FileHash, tree::Shape};
use underlay_repository::{Repository, verify::verify};
use underlay_server::Server;
use underlay_store::{Folder, Store};
use underlay_testkit::{clock::ManualClock, counting::Counting, services::Services};

use crate::host::{Client, OPERATOR, Reply, serve};

/// A few hundred records make a tree of four or five levels.
pub const DEEP: Shape = Shape { leaf_bits: 3, level_bits: 1, max_entries: 20, max_children: 5 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Embedded,
    ScaledOut,
}

/// It is called as the operator.
pub struct Site {
    client: Client,
    pub calls: Counting,
    pub clock: Arc<ManualClock>,
    pub repository: Repository,
    pub server: Server,
    pub catalog: Catalog,
    _dir: Arc<TempDir>,
}

impl std::ops::Deref for Site {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

async fn listen(catalog: &Catalog, repository: &Repository, settings: Settings) -> (Server, Client) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = serve(catalog.clone(), repository.clone(), settings, listener);
    let client = Client::new(server.addr(), OPERATOR);
    (server, client)
}

impl Mode {
    pub async fn start(self) -> Site {
        self.start_with(Settings::default(), Shape::V2).await
    }

    pub async fn start_with(self, settings: Settings, shape: Shape) -> Site {
        self.start_on(None, settings, shape).await
    }

    /// With a new catalog, and a new store unless one is given.
    pub async fn start_on(self, given: Option<Store>, settings: Settings, shape: Shape) -> Site {
        let (dir, clock) = (Arc::new(tempfile::tempdir().unwrap()), ManualClock::new());
        let options = Options { clock: clock.clone(), connections: 6, ..Options::default() };
        let (catalog, store) = match self {
            Self::Embedded => (
                Catalog::open_sqlite(&dir.path().join("catalog"), options).await,
                Store::new(Folder::new(dir.path().join("repository"))),
            ),
            Self::ScaledOut => {
                let services = Services::shared();
                (Catalog::connect_postgres(&services.database().await, options).await, services.store().await)
            }
        };
        let (catalog, calls) = (catalog.unwrap(), Counting::new(given.unwrap_or(store)));
        let repository = Repository::with_shape(calls.store(), shape);
        let (server, client) = listen(&catalog, &repository, settings).await;
        Site { client, calls, clock, repository, server, catalog, _dir: dir }
    }
}

impl Site {
    /// Another process of the same service, with nothing cached.
    pub async fn replica(&self) -> Self {
        let (server, client) = listen(&self.catalog, &self.repository, Settings::default()).await;
        let (calls, clock, repository) = (self.calls.clone(), self.clock.clone(), self.repository.clone());
        Self {
            client,
            calls,
            clock,
            repository,
            server,
            catalog: self.catalog.clone(),
            _dir: self._dir.clone(),
        }
    }

    pub fn public(&self) -> Client {
        self.with_token(None)
    }

    /// A caller with a new token. The owner is created if need be.
    pub async fn caller(&self, owner: &str, request: Value) -> Client {
        self.post("/api/accounts", json!({ "handle": owner })).await;
        let created = self.post(&format!("/api/accounts/{owner}/tokens"), request).await.expect(201);
        self.with_token(created["token"].as_str())
    }

    /// The stored keys under a prefix.
    pub async fn keys(&self, prefix: &str) -> Vec<String> {
        self.repository.store().list(prefix).map_ok(|object| object.key).try_collect().await.unwrap()
    }

    pub async fn verify(&self) {
        for report in verify(&self.repository).await.unwrap() {
            assert_eq!(report.problem, None);
        }
    }
}

pub async fn send(client: &Client, method: Method, path: &str, body: impl ToString) -> Reply {
    Reply::to(client.request(method, path).body(body.to_string())).await
}

/// A request to a URL that an answer gave, which gets no token.
pub fn follow(method: Method, url: &str) -> reqwest::RequestBuilder {
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    underlay_testkit::http::plain().request(method, url)
}

/// A file's answer, from wherever the server sends the request.
pub async fn download(client: &Client, path: &str, range: Option<&str>) -> Reply {
    let ranged = |request: reqwest::RequestBuilder| {
        range.iter().fold(request, |request, range| request.header("range", *range))
    };
    let reply = Reply::to(ranged(client.request(Method::GET, path))).await;
    if reply.status == 302 {
        Reply::to(ranged(follow(Method::GET, header(&reply, "location")))).await
    } else {
        reply
    }
}

/// Uploads a file, and returns its hash.
pub async fn add_file(client: &Client, collection: &str, text: &str) -> String {
    let hash = FileHash::of(text.as_bytes());
    let request = client.request(Method::PUT, &format!("{collection}/files/{hash}"));
    Reply::to(request.header("content-type", "text/html").body(text.to_owned())).await.expect(201);
    hash.to_string()
}

pub fn reference(hash: &str) -> Value {
    json!({ "$file": format!("sha256:{hash}") })
}

/// Empty if there is no such header.
pub fn header<'a>(reply: &'a Reply, name: &str) -> &'a str {
    reply.headers.get(name).map_or("", |value| value.to_str().unwrap())
}

pub fn encode(segment: &str) -> String {
    utf8_percent_encode(segment, NON_ALPHANUMERIC).to_string()
}

pub fn gunzip(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).read_to_end(&mut text).unwrap();
    text
}

pub fn lines(text: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(text).into_iter().map(Result::unwrap).collect()
}

/// An archive's members, in order.
pub fn untar(bytes: &[u8]) -> Vec<(String, Bytes)> {
    let read = |entry: std::io::Result<tar::Entry<'_, &[u8]>>| {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        (String::from_utf8(entry.path_bytes().into()).unwrap(), content.into())
    };
    tar::Archive::new(bytes).entries().unwrap().map(read).collect()
}

pub async fn export(client: &Client, collection: &str) -> BTreeMap<String, Bytes> {
    untar(&gunzip(&fetch(client, &format!("{collection}/export")).await)).into_iter().collect()
}

/// The bytes of an answer that must be 200.
pub async fn fetch(client: &Client, path: &str) -> Bytes {
    let reply = client.get(path).await;
    assert_eq!(reply.status, 200, "{path}: {}", String::from_utf8_lossy(&reply.bytes));
    reply.bytes
}

/// Every page of a route, whose path must already have a query.
pub async fn pages(client: &Client, path: &str) -> Vec<Value> {
    let mut pages = vec![client.get(path).await.expect(200)];
    while let Some(cursor) = pages[pages.len() - 1]["pagination"]["nextCursor"].as_str() {
        pages.push(client.get(&format!("{path}&cursor={cursor}")).await.expect(200));
    }
    let ends: Vec<_> = pages.iter().map(|page| page["pagination"]["hasMore"] == false).collect();
    assert_eq!(ends.iter().position(|ends| *ends), Some(pages.len() - 1));
    pages
}

/// The items of the array at `pointer` in each page.
pub fn gather(pages: &[Value], pointer: &str) -> Vec<Value> {
    pages.iter().flat_map(|page| page.pointer(pointer).unwrap().as_array().unwrap().clone()).collect()
}
