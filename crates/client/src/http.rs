//! Requests to one server: its token, time limits, back-off and the reading of refusals.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use reqwest::{
    Method, RequestBuilder, Response,
    header::{AUTHORIZATION, HeaderValue, LOCATION, RANGE, RETRY_AFTER},
    redirect,
};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use underlay_wire::ErrorBody;
use url::Url;

use crate::{Error, Note, Observer, Origin, Result};

/// How long a server may stay silent.
const PATIENCE: Duration = Duration::from_secs(120);
/// An upload has a second more for each of these.
const SLOWEST_BYTES_PER_SECOND: u64 = 8 << 10;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// The most that an answer read whole may hold.
const MAX_ANSWER_BYTES: usize = 256 << 20;

/// A connection to one server. Its token goes to that origin and nowhere else. Cheap to clone.
#[derive(Clone)]
pub struct Client {
    origin: Origin,
    http: reqwest::Client,
    /// Follows a download to wherever the server sends it, without the token.
    elsewhere: Arc<OnceCell<reqwest::Client>>,
    authorization: Option<HeaderValue>,
    retries: usize,
    /// A server that has never answered is more likely mistyped than restarting.
    has_answered: Arc<AtomicBool>,
    pub(crate) observer: Observer,
}

fn builder(origin: &Origin) -> reqwest::ClientBuilder {
    // It fails only if the program has chosen a provider already, and that one serves as well.
    #[allow(deprecated, reason = "the provider with post-quantum key exchange needs cmake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("underlay/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15));
    if origin.is_loopback() { builder.no_proxy() } else { builder }
}

type AnyError = dyn std::error::Error + 'static;

fn network(origin: &Origin, error: &AnyError) -> Error {
    // An I/O error's `source` skips the error that it wraps.
    let wrapped =
        |error| AnyError::downcast_ref::<io::Error>(error)?.get_ref().map(|inner| inner as &AnyError);
    let root = std::iter::successors(Some(error), |&error| wrapped(error).or(error.source()))
        .last()
        .unwrap_or(error);
    let (origin, cause) = (origin.to_string(), root.to_string());
    match root.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(_)) => Error::Certificate { origin, cause },
        _ => Error::Network { origin, cause },
    }
}

impl Client {
    /// An anonymous client. It sends nothing yet.
    pub fn new(origin: Origin) -> Result<Self> {
        let builder = builder(&origin).redirect(redirect::Policy::none());
        // Plain HTTP must work on a machine that has no certificates.
        let builder = if origin.is_tls() { builder } else { builder.tls_certs_only([]) };
        Ok(Self {
            http: builder.build().map_err(|error| network(&origin, &error))?,
            origin,
            elsewhere: Arc::default(),
            authorization: None,
            retries: 8,
            has_answered: Arc::default(),
            observer: Observer::default(),
        })
    }

    pub fn with_token(self, token: &str) -> Result<Self> {
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Error::Usage("the token holds a control character".into()))?;
        value.set_sensitive(true);
        Ok(Self { authorization: Some(value), ..self })
    }

    /// How often a request is repeated after a failure that may pass. The default, 8, rides out a minute.
    pub fn with_retries(self, retries: usize) -> Self {
        Self { retries, ..self }
    }

    pub fn with_observer(self, observer: Observer) -> Self {
        Self { observer, ..self }
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn observer(&self) -> &Observer {
        &self.observer
    }

    pub fn has_token(&self) -> bool {
        self.authorization.is_some()
    }

    pub(crate) fn anonymous(&self) -> Self {
        Self { authorization: None, ..self.clone() }
    }

    /// Every `url` is made from this client's origin, never taken from an answer.
    pub(crate) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let request = self.http.request(method, url);
        match &self.authorization {
            Some(value) => request.header(AUTHORIZATION, value),
            None => request,
        }
    }

    /// Repeats an attempt, with growing pauses, while it fails in a way that may pass.
    pub(crate) async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Failed>>,
    {
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_max_delay(Duration::from_secs(15))
            .with_max_times(self.retries)
            .with_jitter()
            .build();
        loop {
            let Failed { error, retry_after } = match attempt().await {
                Ok(value) => return Ok(value),
                Err(failed) => failed,
            };
            let may_pass = error.is_transient() && self.has_answered.load(Relaxed);
            let Some(pause) = pauses.next().filter(|_| may_pass) else { return Err(error) };
            let after = pause.max(retry_after.min(LONGEST_RETRY_AFTER));
            self.observer.note(Note::Retrying { error: &error, after });
            tokio::time::sleep(after).await;
        }
    }

    async fn within<T>(&self, limit: Duration, work: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
        let done = tokio::time::timeout(limit, work).await.map_err(|late| network(&self.origin, &late))?;
        done.map_err(|error| network(&self.origin, &error))
    }

    async fn exchange(&self, request: RequestBuilder, body_bytes: u64) -> Result<Response> {
        let limit = PATIENCE + Duration::from_secs(body_bytes / SLOWEST_BYTES_PER_SECOND);
        let response = self.within(limit, request.send()).await?;
        self.has_answered.store(true, Relaxed);
        Ok(response)
    }

    /// One try, up to the head of a successful answer.
    pub(crate) async fn send(&self, request: RequestBuilder, body_bytes: u64) -> Result<Response, Failed> {
        self.accept(self.exchange(request, body_bytes).await?).await
    }

    /// As `send`, for the one route that may redirect. It asks for the bytes from `offset` on.
    pub(crate) async fn download(&self, method: Method, url: Url, offset: u64) -> Result<Response, Failed> {
        let ranged = |request: RequestBuilder| match offset {
            0 => request,
            _ => request.header(RANGE, format!("bytes={offset}-")),
        };
        let mut response = self.exchange(ranged(self.request(method.clone(), url.clone())), 0).await?;
        if let Some(target) = redirection(&response).and_then(|target| url.join(target).ok()) {
            let request = if target.origin() == url.origin() {
                self.request(method, target)
            } else {
                let http = self.elsewhere.get_or_try_init(|| async { builder(&self.origin).build() }).await;
                http.map_err(|error| network(&self.origin, &error))?.request(method, target)
            };
            response = self.exchange(ranged(request), 0).await?;
        }
        self.accept(response).await
    }

    async fn accept(&self, response: Response) -> Result<Response, Failed> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let moved = redirection(&response).map(|target| format!("the address has moved to {target}"));
        let text = self.read(response).await.unwrap_or_default();
        let mut body: ErrorBody = serde_json::from_slice(&text).unwrap_or_default();
        body.status_code = status.as_u16();
        if body.error.is_empty() {
            body.error = moved.unwrap_or_else(|| status.canonical_reason().unwrap_or_default().to_owned());
        }
        Err(Failed {
            error: Error::Refused(Box::new(body)),
            retry_after: Duration::from_secs(seconds.unwrap_or(0)),
        })
    }

    pub(crate) async fn next_piece(&self, response: &mut Response) -> Result<Option<Bytes>> {
        self.within(PATIENCE, response.chunk()).await
    }

    async fn read(&self, mut response: Response) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(piece) = self.next_piece(&mut response).await? {
            if body.len() + piece.len() > MAX_ANSWER_BYTES {
                return Err(Error::unsound(format!("it is longer than {MAX_ANSWER_BYTES} bytes")));
            }
            body.extend_from_slice(&piece);
        }
        Ok(body)
    }

    /// The whole body of a successful answer, with retries.
    pub(crate) async fn bytes(
        &self,
        request: impl Fn() -> RequestBuilder,
        body_bytes: u64,
    ) -> Result<Vec<u8>> {
        self.retry(|| async { Ok(self.read(self.send(request(), body_bytes).await?).await?) }).await
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, request: impl Fn() -> RequestBuilder) -> Result<T> {
        parse(&self.bytes(request, 0).await?)
    }
}

fn redirection(response: &Response) -> Option<&str> {
    response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?.to_str().ok()
}

pub(crate) fn parse<'a, T: serde::Deserialize<'a>>(answer: &'a [u8]) -> Result<T> {
    serde_json::from_slice(answer)
        .map_err(|error| Error::unsound(format!("it is not Underlay's JSON: {error}")))
}

/// A failed try, and how long the server asked to be left alone.
pub(crate) struct Failed {
    error: Error,
    retry_after: Duration,
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self { error, retry_after: Duration::ZERO }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_certificate_is_not_worth_another_try() {
        let origin = "https://127.0.0.1".parse().unwrap();
        let failure =
            |error| network(&origin, &io::Error::other(io::Error::new(io::ErrorKind::InvalidData, error)));
        let unknown = failure(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer));
        assert!(matches!(unknown, Error::Certificate { .. }) && !unknown.is_transient(), "{unknown}");
        assert!(failure(rustls::Error::DecryptError).is_transient());
    }
}
