//! A server that gives whatever log and packs a test has forged, and the same objects as a repository.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use underlay_client::Client;
use underlay_clone::{PullOptions, Pulled};
use underlay_protocol::{json::to_canonical, log::Entry};
use underlay_repository::{
    Repository,
    verify::{Report, verify},
};
use underlay_store::{Memory, Store};

use super::forge::{Forge, ID, key, statement};

pub type Mangle = fn(&mut Vec<u8>);

#[derive(Clone)]
pub struct Host {
    pub description: Value,
    pub head: Value,
    pub entries: Vec<Entry>,
    /// Each version's pack, whatever the base.
    pub versions: Vec<Forge>,
    pub files: BTreeMap<String, Vec<u8>>,
    /// Changes each pack on its way out.
    pub mangle: Mangle,
}

impl Host {
    pub fn new(versions: impl IntoIterator<Item = Forge>) -> Self {
        let description =
            json!({"id": ID, "owner": "lab", "slug": "c", "name": "c", "keys": [key(1).public()]});
        let mut host = Self {
            description,
            head: Value::Null,
            entries: Vec::new(),
            versions: Vec::new(),
            files: BTreeMap::new(),
            mangle: |_| (),
        };
        for version in versions {
            host.publish(key(1).sign(statement(host.entries.last(), &version)), version);
        }
        host
    }

    pub fn publish(&mut self, entry: Entry, version: Forge) {
        self.head = json!(entry.head());
        self.entries.push(entry);
        self.versions.push(version);
    }

    /// Logs come two entries to a page.
    fn answer(&self, request: &Request) -> Response {
        let path: Vec<_> = request.uri().path().split('/').skip(5).collect();
        let after = request
            .uri()
            .query()
            .and_then(|query| query.strip_prefix("after=")?.split('&').next()?.parse().ok());
        let body = match path[..] {
            ["log"] => {
                let entries =
                    Vec::from_iter(self.entries.iter().filter(|entry| Some(entry.seq) > after).take(2));
                Some(
                    json!({"collection": self.description, "head": self.head, "entries": entries})
                        .to_string()
                        .into(),
                )
            }
            ["versions", hash, "pack"] => {
                let at = self.entries.iter().position(|entry| entry.version_hash.to_string() == hash);
                at.map(|at| self.versions[at].tar()).map(|mut tar| {
                    (self.mangle)(&mut tar);
                    tar
                })
            }
            ["files", hash] => self.files.get(hash).cloned(),
            _ => None,
        };
        body.map_or(StatusCode::NOT_FOUND.into_response(), IntoResponse::into_response)
    }

    /// The report on a repository that holds all this.
    pub async fn verify(&self) -> Report {
        let packed = self.versions.iter().flat_map(|version| version.objects.clone());
        let files = self.files.iter().map(|(hash, bytes)| (format!("files/{hash}"), bytes.clone()));
        let entries = self.entries.iter().map(|entry| (format!("log/{}", entry.seq), json!(entry)));
        let own =
            [("collection".to_owned(), self.description.clone()), ("head".to_owned(), self.head.clone())];
        let own = entries
            .chain(own)
            .map(|(name, value)| (format!("collections/{ID}/{name}.json"), to_canonical(&value).into()));
        let objects: BTreeMap<_, _> =
            packed.chain(files).chain(own).map(|(key, bytes)| (key, Bytes::from(bytes))).collect();
        verify(&Repository::new(Store::new(Memory::from(objects)))).await.unwrap().remove(0)
    }
}

/// A folder, and a server on a free port whose answers can be swapped.
pub struct Cloner {
    pub folder: TempDir,
    pub client: Client,
    host: Arc<Mutex<Host>>,
}

impl Cloner {
    pub async fn new() -> Self {
        let host = Arc::new(Mutex::new(Host::new([])));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let shared = host.clone();
        let answer = move |request: Request| std::future::ready(shared.lock().answer(&request));
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let client = Client::new(origin.parse().unwrap()).unwrap().with_token("ul_any").unwrap();
        Self { folder: TempDir::new().unwrap(), client, host }
    }

    pub async fn pull_with(&self, host: &Host, options: &PullOptions) -> Result<Pulled, String> {
        *self.host.lock() = host.clone();
        let collection = self.client.collection("lab", "c");
        underlay_clone::pull(&collection, self.folder.path(), options)
            .await
            .map_err(|error| error.to_string())
    }

    pub async fn pull(&self, host: &Host) -> Result<Pulled, String> {
        self.pull_with(host, &PullOptions::default()).await
    }

    /// Asserts that a pull fails with these words, and writes no root, private set, log entry or head.
    pub async fn refuses(&self, host: &Host, words: &str) {
        let published = || {
            let mut objects = super::objects(self.folder.path());
            objects.retain(|key, _| {
                key.starts_with("roots/")
                    || key.starts_with("private/")
                    || key.contains("/log/")
                    || key.ends_with("head.json")
            });
            objects
        };
        let before = published();
        let refusal = self.pull(host).await.expect_err(words);
        assert!(refusal.contains(words), "{words:?} is not in {refusal:?}");
        assert!(published() == before, "{words}: something was published");
    }
}
