//! Stands between the binary and its server, to watch requests, cut them off, or hide our extensions.

use std::sync::Arc;

use axum::{
    body::{Body, to_bytes},
    extract::Request,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use serde_json::Value;

use crate::publisher::Publisher;

#[derive(Default)]
pub struct Traffic {
    /// Answers as a server with no extensions and small limits would.
    pub plain: bool,
    /// Uploads of records past this many get a 503.
    pub uploads_allowed: Option<usize>,
    /// This many uploads get a 429 first.
    pub busy: usize,
    /// Each upload of records loses its first line on the way.
    pub loses_a_line: bool,
    /// Uploads of records get a 422 with this message.
    pub refusal: Option<&'static str>,
    pub uploads: Vec<HeaderMap>,
    pub sessions: usize,
    pub manifest_pages: usize,
    pub tokens_seen: usize,
}

/// Sends the publisher's commands to `relay`, which gets a client and the server's origin with each request.
pub fn stand_in<F: Future<Output = Response> + Send + 'static>(
    publisher: &mut Publisher,
    relay: impl Fn(reqwest::Client, String, Request) -> F + Clone + Send + Sync + 'static,
) {
    let listener = publisher.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let server =
        std::mem::replace(&mut publisher.origin, format!("http://{}", listener.local_addr().unwrap()));
    // Making a client installs the TLS provider that reqwest asks for.
    underlay_client::Client::new(server.parse().unwrap()).unwrap();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let relay = move |request| relay(http.clone(), server.clone(), request);
    publisher.runtime.spawn(axum::serve(listener, axum::Router::new().fallback(relay)).into_future());
}

/// Sends the publisher's commands through a new proxy.
pub fn interpose(publisher: &mut Publisher, traffic: Traffic) -> Arc<Mutex<Traffic>> {
    let traffic = Arc::new(Mutex::new(traffic));
    let shared = traffic.clone();
    stand_in(publisher, move |http, server, request| relay(http, server, shared.clone(), request));
    traffic
}

async fn relay(
    http: reqwest::Client,
    server: String,
    traffic: Arc<Mutex<Traffic>>,
    request: Request,
) -> Response {
    let (mut head, body) = request.into_parts();
    let mut body = to_bytes(body, usize::MAX).await.unwrap();
    let opens = head.uri.path().ends_with("/push");
    let plain = {
        let mut traffic = traffic.lock();
        traffic.tokens_seen += usize::from(head.headers.contains_key("authorization"));
        traffic.sessions += usize::from(opens);
        traffic.manifest_pages += usize::from(head.uri.path().ends_with("/manifest"));
        if head.uri.path().ends_with("/records") {
            if traffic.busy > 0 {
                traffic.busy -= 1;
                return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]).into_response();
            }
            if traffic.uploads_allowed.is_some_and(|allowed| traffic.uploads.len() >= allowed) {
                return StatusCode::SERVICE_UNAVAILABLE.into_response();
            }
            if let Some(error) = traffic.refusal {
                return (StatusCode::UNPROCESSABLE_ENTITY, serde_json::json!({ "error": error }).to_string())
                    .into_response();
            }
            if traffic.loses_a_line {
                body = body.slice(body.iter().position(|&byte| byte == b'\n').unwrap() + 1..);
                head.headers.remove("content-length");
            }
            traffic.uploads.push(head.headers.clone());
        }
        traffic.plain
    };
    if plain && ["/uploads", "/lookup"].iter().any(|route| head.uri.path().ends_with(route)) {
        return StatusCode::BAD_REQUEST.into_response();
    }
    let answer = http.request(head.method, format!("{server}{}", head.uri)).headers(head.headers).body(body);
    let answer = answer.send().await.unwrap();
    let (status, mut body) = (answer.status(), answer.bytes().await.unwrap().to_vec());
    if plain && opens {
        let mut opened: Value = serde_json::from_slice(&body).unwrap();
        opened.as_object_mut().unwrap().remove("extensions");
        opened["limits"]["batch_lines"] = 10.into();
        body = opened.to_string().into_bytes();
    }
    (status, Body::from(body)).into_response()
}
