//! A plain HTTP client, which shares no code with the real one.

use std::net::SocketAddr;

use bytes::Bytes;
use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

use crate::{records, wait::eventually};

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Bytes,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).await.unwrap()
    }

    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        Ok(Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            bytes: response.bytes().await?,
        })
    }

    /// Sends a request again for as long as it is cut off or answered 503.
    pub async fn insist(request: RequestBuilder) -> Self {
        let send = async || {
            Self::try_to(request.try_clone().unwrap()).await.ok().filter(|reply| reply.status != 503)
        };
        eventually("the server answers", send).await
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

/// It has no token, and follows no redirect.
pub fn plain() -> reqwest::Client {
    // reqwest is built with TLS for the real client, and then wants a provider even for plain HTTP.
    #[allow(deprecated, reason = "nothing here speaks TLS")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    builder.redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    origin: String,
    token: Option<String>,
}

impl Client {
    pub fn new(server: SocketAddr, token: &str) -> Self {
        Self { http: plain(), origin: format!("http://{server}"), token: Some(token.to_owned()) }
    }

    /// The same server, as another caller.
    pub fn with_token(&self, token: Option<&str>) -> Self {
        Self { token: token.map(str::to_owned), ..self.clone() }
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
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

/// An open request with the schemas of the testkit's records.
pub fn items() -> Value {
    json!({ "schemas": serde_json::from_str::<Value>(records::SCHEMAS).unwrap() })
}
