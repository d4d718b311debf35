//! A push as any client of the protocol makes it: plain requests, uncompressed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{corpus::Corpus, process::TOKEN};

const UPLOADS_AT_ONCE: usize = 3;
/// As many lines as the server takes; the byte limit of a batch comes first.
pub const LARGE_BATCHES: usize = 250_000;

/// A collection, reached through one or more APIs in turn.
pub struct Collection {
    pub http: reqwest::Client,
    urls: Vec<String>,
}

pub struct Session<'a> {
    collection: &'a Collection,
    id: String,
}

pub async fn send(request: RequestBuilder) -> Result<Value> {
    let response = request.bearer_auth(TOKEN).send().await?;
    let (status, body) = (response.status(), response.json::<Value>().await?);
    ensure!(status.is_success(), "{status}: {body}");
    Ok(body)
}

impl Collection {
    pub async fn create(origins: &[&str], slug: &str) -> Result<Self> {
        #[allow(deprecated, reason = "reqwest wants a provider, though nothing here speaks TLS")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        send(
            http.post(format!("{}/api/accounts/bench/collections", origins[0]))
                .json(&json!({ "slug": slug, "public": true })),
        )
        .await?;
        Ok(Self {
            http,
            urls: origins.iter().map(|origin| format!("{origin}/api/collections/bench/{slug}")).collect(),
        })
    }

    pub fn url(&self) -> &str {
        &self.urls[0]
    }

    /// Null keeps the schemas that it has.
    pub async fn open(&self, schemas: &Value) -> Result<Session<'_>> {
        let body = if schemas.is_null() { json!({}) } else { json!({ "schemas": schemas }) };
        let opened = send(self.http.post(format!("{}/push", self.url())).json(&body)).await?;
        Ok(Session {
            collection: self,
            id: opened["session_id"].as_str().context("no session id")?.to_owned(),
        })
    }

    /// Opens a session and uploads a corpus to it.
    pub async fn stage(&self, corpus: &Corpus, batch_lines: usize) -> Result<Session<'_>> {
        let session = self.open(&corpus.schemas).await?;
        let batches = stream::iter(corpus.batches(batch_lines)?).enumerate();
        batches
            .map(async |(turn, batch)| session.upload(turn, batch?).await)
            .buffer_unordered(UPLOADS_AT_ONCE)
            .try_collect::<()>()
            .await?;
        Ok(session)
    }
}

impl Session<'_> {
    fn url(&self, turn: usize) -> String {
        format!("{}/push/{}", self.collection.urls[turn % self.collection.urls.len()], self.id)
    }

    pub async fn upload(&self, turn: usize, lines: Vec<u8>) -> Result<()> {
        send(self.collection.http.post(self.url(turn) + "/records").body(lines)).await.map(drop)
    }

    pub async fn delete(&self, lines: Vec<u8>) -> Result<()> {
        send(self.collection.http.post(self.url(0) + "/deletes").body(lines)).await.map(drop)
    }

    async fn status(&self) -> Result<Value> {
        send(self.collection.http.get(self.url(0))).await
    }

    /// Commits, and returns the new version.
    pub async fn publish(&self) -> Result<Value> {
        let mut answer = send(self.collection.http.post(self.url(0) + "/commit")).await?;
        while answer["status"] == "committing" {
            tokio::time::sleep(Duration::from_millis(100)).await;
            answer = self.status().await?;
        }
        match answer["status"].as_str() {
            None => Ok(answer),
            Some("committed") => Ok(answer["result"].take()),
            _ => bail!("the commit failed: {answer}"),
        }
    }

    /// Commits. Returns the seconds that it took, and the session's final status.
    pub async fn commit(&self) -> Result<(f64, Value)> {
        let started = Instant::now();
        self.publish().await?;
        Ok((started.elapsed().as_secs_f64(), self.status().await?))
    }
}
