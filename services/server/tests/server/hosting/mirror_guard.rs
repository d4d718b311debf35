//! Where a mirror may be. Every name is answered by a resolver of the test's own, and every address is loopback.

use std::{
    io,
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use async_trait::async_trait;
use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use serde_json::json;
use tokio::net::TcpListener;
use underlay_repository::task::Task;
use underlay_server::Buckets;
use underlay_store_s3::{Guard, Lookup, network};

use super::{
    mirrors::{attach, mirroring},
    site::{DEEP, Mode, Site},
};

const ALLOWED: &str = "127.0.0.2";
const FORBIDDEN: &str = "127.0.0.1";

#[derive(Default)]
struct Names(AtomicUsize);

#[async_trait]
impl Lookup for Names {
    async fn addresses(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        let addresses = match name {
            "allowed.test" => vec![ALLOWED],
            "inside.test" => vec![FORBIDDEN],
            "mixed.test" => vec![ALLOWED, FORBIDDEN],
            "rebinding.test" if self.0.fetch_add(1, SeqCst) == 0 => vec![ALLOWED],
            "rebinding.test" => vec![FORBIDDEN],
            _ => return Err(io::ErrorKind::NotFound.into()),
        };
        Ok(addresses.into_iter().map(|address| address.parse().unwrap()).collect())
    }
}

struct Mock {
    port: u16,
    requests: Arc<AtomicUsize>,
    _server: Task<io::Result<()>>,
}

/// An empty bucket that takes any write, unless the path asks for a redirect to `elsewhere` or an endless answer.
async fn mock(address: &str, elsewhere: u16) -> Mock {
    let (listener, requests) =
        (TcpListener::bind((address, 0)).await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let counter = requests.clone();
    let answer = async move |request: Request| -> Response {
        counter.fetch_add(1, SeqCst);
        match request.uri().path().split('/').nth(1) {
            Some("redirect") => {
                (StatusCode::TEMPORARY_REDIRECT, [("location", format!("http://{FORBIDDEN}:{elsewhere}/"))])
                    .into_response()
            }
            Some("endless") => {
                let pieces = futures::stream::repeat_with(|| io::Result::Ok(vec![b' '; 64 << 10]));
                (StatusCode::FORBIDDEN, Body::from_stream(pieces)).into_response()
            }
            _ if request.method() == Method::PUT => StatusCode::OK.into_response(),
            _ => (StatusCode::NOT_FOUND, "<Error><Code>NoSuchKey</Code></Error>").into_response(),
        }
    };
    let port = listener.local_addr().unwrap().port();
    let server = Task::spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });
    Mock { port, requests, _server: server }
}

async fn start(allowed: &[&str]) -> Site {
    let guard = Guard::new(allowed.iter().map(|text| network(text).unwrap()).collect(), Names::default());
    let site = Mode::Embedded.start_with(mirroring(Buckets(guard)), DEEP).await;
    site.create("data", true).await;
    site
}

#[tokio::test]
async fn loopback_is_refused_however_it_is_spelled() {
    let (site, inside) = (start(&[]).await, mock(FORBIDDEN, 0).await);
    for host in [FORBIDDEN, "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "inside.test", "INSIDE.test"] {
        for scheme in ["http", "https"] {
            let endpoint = format!("{scheme}://{host}:{}", inside.port);
            attach(&site, json!({ "endpoint": endpoint }))
                .await
                .refused(422, "loopback, private or link-local");
        }
    }
    for endpoint in
        ["inside.test", "ftp://inside.test", "https://user:word@inside.test", "https://inside.test/path"]
    {
        attach(&site, json!({ "endpoint": endpoint })).await.refused(422, "the endpoint must be");
    }
    attach(&site, json!({ "region": "inside.test/" })).await.refused(422, "not the name of a region");
    attach(&site, json!({ "url": "s3://inside.test#" })).await.refused(422, "not the name of a bucket");
    assert_eq!(inside.requests.load(SeqCst), 0);
}

#[tokio::test]
async fn an_allowed_address_leads_nowhere_else() {
    let (site, inside) = (start(&[ALLOWED]).await, mock(FORBIDDEN, 0).await);
    let allowed = mock(ALLOWED, inside.port).await;
    let at = |host: &str, port: u16, bucket: &str| {
        attach(&site, json!({ "endpoint": format!("http://{host}:{port}"), "url": format!("s3://{bucket}") }))
    };
    at("mixed.test", inside.port, "copy").await.refused(422, "loopback");
    at("rebinding.test", inside.port, "copy").await.refused(422, "loopback");
    at("allowed.test", allowed.port, "redirect").await.refused(422, "The mirror failed");
    at("allowed.test", allowed.port, "endless").await.refused(422, "length limit");
    assert_eq!(inside.requests.load(SeqCst), 0);
    at("allowed.test", allowed.port, "copy").await.expect(201);
    at(ALLOWED, allowed.port, "copy").await.expect(201);
}
