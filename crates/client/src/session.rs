//! The requests of a push session, one method each.

use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::{
    Method, RequestBuilder,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use serde::Deserialize;
use underlay_wire::{
    CommitResult, OpenSession, Opened, SessionState, SessionStatus, Upload, Uploads, extension, header,
};

use crate::{Collection, Error, Event, Result};

/// Which kind of lines a request holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lines {
    Records,
    Deletes,
}

/// One request's worth of NDJSON.
#[derive(Debug, Clone)]
pub struct Batch {
    pub lines: Lines,
    pub body: Bytes,
    /// The `Content-Encoding` that `body` already has.
    pub encoding: Option<&'static str>,
    /// Makes a retry count once, where the server offers that.
    pub key: Option<String>,
}

/// An open push. [`Collection::push`] drives one for you.
#[derive(Clone)]
pub struct Session {
    collection: Collection,
    opened: Opened,
}

impl Collection {
    pub async fn open_session(&self, request: &OpenSession) -> Result<Session> {
        Ok(self.session(self.client.json(|| self.request(Method::POST, &["push"]).json(request)).await?))
    }

    /// A session that was opened earlier.
    pub fn session(&self, opened: Opened) -> Session {
        Session { collection: self.clone(), opened }
    }
}

impl Session {
    pub fn opened(&self) -> &Opened {
        &self.opened
    }

    /// Whether the server offers one of [`underlay_wire::extension`].
    pub fn offers(&self, extension: &str) -> bool {
        self.opened.extensions.iter().any(|offered| offered == extension)
    }

    fn request(&self, method: Method, route: Option<&str>) -> RequestBuilder {
        let path: Vec<&str> = ["push", &self.opened.session_id].into_iter().chain(route).collect();
        self.collection.request(method, &path)
    }

    pub async fn status(&self) -> Result<SessionStatus> {
        self.collection.client.json(|| self.request(Method::GET, None)).await
    }

    /// The keyed uploads that the server holds; `None` if it does not keep keys.
    pub async fn uploads(&self) -> Result<Option<Vec<Upload>>> {
        if !self.offers(extension::IDEMPOTENCY_KEYS) {
            return Ok(None);
        }
        let held: Uploads =
            self.collection.client.json(|| self.request(Method::GET, Some("uploads"))).await?;
        Ok(Some(held.uploads))
    }

    pub async fn upload(&self, batch: &Batch) -> Result<()> {
        let route = match batch.lines {
            Lines::Records => "records",
            Lines::Deletes => "deletes",
        };
        let key = batch.key.as_deref().filter(|_| self.offers(extension::IDEMPOTENCY_KEYS));
        let headers = [
            (CONTENT_TYPE.as_str(), Some("application/x-ndjson")),
            (CONTENT_ENCODING.as_str(), batch.encoding),
            (header::IDEMPOTENCY_KEY, key),
        ];
        let request = || {
            let present = headers.iter().filter_map(|&(name, value)| Some((name, value?)));
            present
                .fold(self.request(Method::POST, Some(route)), |request, (name, value)| {
                    request.header(name, value)
                })
                .body(batch.body.clone())
        };
        self.collection.client.bytes(request, batch.body.len() as u64).await.map(drop)
    }

    /// Commits and waits for the version. With `background`, the server is asked not to hold the request open.
    pub async fn commit(&self, background: bool) -> Result<CommitResult> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Answer {
            Done(CommitResult),
            Accepted {},
        }
        let query = background.then_some([("async", "true")]);
        let request = || self.request(Method::POST, Some("commit")).query(&query);
        let (client, started) = (&self.collection.client, Instant::now());
        let attempt = || async {
            match client.clone().with_retries(0).json(request).await {
                Ok(Answer::Done(result)) => Ok(result),
                Ok(Answer::Accepted {}) => Ok(self.wait_since(started).await?),
                // An earlier try, whose answer was lost, may have started the commit.
                Err(error) if error.status() == Some(409) => match self.status().await?.status {
                    SessionState::Committing | SessionState::Committed => {
                        Ok(self.wait_since(started).await?)
                    }
                    _ => Err(error.into()),
                },
                Err(error) => Err(error.into()),
            }
        };
        client.retry(attempt).await
    }

    /// Follows a commit that has begun to its end.
    pub async fn wait(&self) -> Result<CommitResult> {
        self.wait_since(Instant::now()).await
    }

    /// The longer a commit has lasted, the less often it is asked after. A server that can spend the pause itself
    /// answers as soon as the commit ends.
    async fn wait_since(&self, started: Instant) -> Result<CommitResult> {
        loop {
            let pause = (started.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(500));
            let next = tokio::time::Instant::now() + pause;
            let query =
                self.offers(extension::STATUS_WAIT).then_some([("wait_ms", pause.as_millis() as u64)]);
            let request = || self.request(Method::GET, None).query(&query);
            let status: SessionStatus = self.collection.client.json(request).await?;
            if let Some(progress) = &status.progress {
                self.collection.client.observer.tell(Event::Building(progress));
            }
            match (status.status, status.result, status.error) {
                (SessionState::Committing, ..) => tokio::time::sleep_until(next).await,
                (SessionState::Committed, Some(result), _) => return Ok(result),
                (_, _, Some(error)) => return Err(Error::Refused(Box::new(error))),
                (state, ..) => {
                    return Err(Error::unsound(format!("the commit ended as {state:?}, with no reason")));
                }
            }
        }
    }

    pub async fn abandon(&self) -> Result<()> {
        self.collection.client.bytes(|| self.request(Method::DELETE, None), 0).await.map(drop)
    }
}
