//! What HTTP clients, caches and browsers rely on.

use reqwest::Method;
use serde_json::json;
use underlay_engine::Settings;
use underlay_testkit::records;

use super::site::{DEEP, Mode, Site, gunzip, header, send};
use crate::host::{C, Client, Reply, items};

async fn start() -> Site {
    let site = Mode::Embedded.start_with(Settings::default(), DEEP).await;
    site.create("data", true).await;
    site.push(C, items(), &records::lines(0..200, 0)).await.expect(201);
    site
}

async fn get_with(client: &Client, path: &str, name: &str, value: &str) -> Reply {
    Reply::to(client.request(Method::GET, path).header(name, value)).await
}

#[tokio::test]
async fn an_unchanged_answer_is_304_and_costs_no_read() {
    let site = start().await;
    let (public, pinned, latest) =
        (site.public(), format!("{C}/versions/1.0.0/records"), format!("{C}/versions/latest/records"));
    let moving = format!("{C}/versions/1.0.0/diff?from=latest");
    let first = [
        public.get(&pinned).await,
        public.get(&latest).await,
        public.get(&moving).await,
        site.get(&pinned).await,
    ];
    let policies = first.each_ref().map(|reply| header(reply, "cache-control"));
    assert_eq!(policies, ["public, max-age=60", "public, no-cache", "public, no-cache", "private, no-cache"]);
    assert!(first[0].headers.get_all("vary").iter().any(|vary| vary == "authorization"));
    let again = async |client: &Client, path: &str, held: &Reply| {
        get_with(client, path, "if-none-match", &format!("\"other\", {}", header(held, "etag"))).await.status
    };
    site.calls.take();
    assert_eq!(
        [again(&public, &pinned, &first[0]).await, again(&public, &latest, &first[1]).await],
        [304, 304]
    );
    assert_eq!(site.calls.take().reads, [""; 0]);
    assert_eq!(again(&site, &pinned, &first[0]).await, 200, "an owner's answer is another");

    site.push(C, json!({}), &records::lines(0..1, 1)).await.expect(201);
    let after = [
        again(&public, &pinned, &first[0]).await,
        again(&public, &latest, &first[1]).await,
        again(&public, &moving, &first[2]).await,
    ];
    assert_eq!(after, [304, 200, 200]);
    send(&site, Method::PATCH, C, json!({ "public": false })).await.expect(200);
    assert_eq!(again(&public, &pinned, &first[0]).await, 404);
}

#[tokio::test]
async fn text_is_compressed_on_request_and_archives_never() {
    let site = start().await;
    for path in ["records", "records.ndjson"].map(|route| format!("{C}/versions/latest/{route}")) {
        let plain = site.get(&path).await.bytes;
        assert_eq!(gunzip(&get_with(&site, &path, "accept-encoding", "gzip").await.bytes), plain);
        assert_eq!(
            zstd::decode_all(&get_with(&site, &path, "accept-encoding", "gzip, zstd").await.bytes[..])
                .unwrap(),
            plain
        );
    }
    for route in ["versions/latest/records.ndjson.gz", "versions/latest/pack", "export"] {
        assert_eq!(
            header(
                &get_with(&site, &format!("{C}/{route}"), "accept-encoding", "gzip").await,
                "content-encoding"
            ),
            ""
        );
    }
}

#[tokio::test]
async fn any_page_may_read_and_every_answer_has_an_id() {
    let site = start().await;
    let preflight = site.public().request(Method::OPTIONS, C).header("origin", "https://app.example");
    let preflight = Reply::to(preflight.header("access-control-request-method", "GET")).await;
    assert_eq!((preflight.status, header(&preflight, "access-control-allow-methods")), (200, "GET,HEAD"));
    for (method, path, status) in
        [(Method::GET, C, 200), (Method::GET, "/api/nothing", 404), (Method::PUT, C, 405)]
    {
        let reply = Reply::to(site.request(method, path).header("origin", "https://app.example")).await;
        reply.expect(status);
        let cors = ["allow-origin", "expose-headers", "allow-credentials"]
            .map(|name| header(&reply, &format!("access-control-{name}")));
        assert_eq!((cors, header(&reply, "x-request-id").len()), (["*", "*", ""], 32));
        assert_eq!(header(&reply, "cache-control") == "no-store", status != 200);
    }
    assert_eq!(
        header(&get_with(&site, C, "x-request-id", "from-proxy.1").await, "x-request-id"),
        "from-proxy.1"
    );
    assert_eq!(header(&get_with(&site, C, "x-request-id", "a\" forged=1").await, "x-request-id").len(), 32);
}

#[tokio::test]
async fn a_stream_that_fails_is_never_a_clean_answer() {
    let site = Mode::Embedded.start().await;
    site.create("data", true).await;
    site.push(C, items(), &records::lines(0..20_000, 0)).await.expect(201);
    site.calls.take();
    site.get(&format!("{C}/versions/latest/records?offset=19999")).await.expect(200);
    let last = site.calls.take().reads.into_iter().rfind(|key| key.starts_with("bodies/")).unwrap();
    let stored = site.repository.store().get(&last, usize::MAX).await.unwrap();
    site.repository.store().put(&last, stored.slice(..stored.len() - 9)).await.unwrap();
    for route in [
        "versions/latest/records.ndjson",
        "versions/latest/records.ndjson.gz",
        "versions/latest/pack",
        "export",
        "export?format=tar",
    ] {
        for encoding in ["identity", "gzip"] {
            let request =
                site.request(Method::GET, &format!("{C}/{route}")).header("accept-encoding", encoding);
            let outcome = Reply::try_to(request).await.map(|reply| reply.status);
            assert!(matches!(outcome, Err(_) | Ok(500)), "{route}: {outcome:?}");
        }
    }
    site.repository.store().delete_under("bodies/").await.unwrap();
    site.get(&format!("{C}/versions/latest/records.ndjson")).await.refused(500, "The server failed");
}

/// Set `UPDATE_SNAPSHOTS=1` to accept a change.
#[tokio::test]
async fn the_openapi_document_is_the_one_in_the_docs() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/openapi.json");
    let served = format!("{:#}\n", Mode::Embedded.start().await.get("/api/openapi.json").await.expect(200));
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(path, &served).unwrap();
    }
    assert!(
        served == std::fs::read_to_string(path).unwrap(),
        "docs/openapi.json is stale; run this with UPDATE_SNAPSHOTS=1"
    );
    for reference in served.split("\"#/components/schemas/").skip(1) {
        let name = reference.split_once('"').unwrap().0;
        assert!(served.contains(&format!("\n      \"{name}\": {{")), "{name} is not defined");
    }
}
