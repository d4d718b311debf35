//! Collections, credentials, and the life of a session.

use reqwest::Method;
use serde_json::{Value, json};
use underlay_engine::Settings;
use underlay_testkit::records::lines;
use underlay_wire::Limits;

use crate::host::{C, Host, Reply, eventually, items};

#[tokio::test]
async fn a_collection_is_private_unless_created_public() {
    let host = Host::with_collection(Settings::default()).await;
    let created = host
        .post("/api/accounts/lab/collections", json!({ "slug": "hidden", "name": "Hidden" }))
        .await
        .expect(201);
    assert_eq!(created, json!({ "id": created["id"], "owner": "lab", "slug": "hidden", "name": "Hidden" }));
    let by_id = format!("/api/collections/_/{}", created["id"].as_str().unwrap());
    let seen = host.get(&by_id).await;
    assert_eq!(seen.headers["x-underlay-collection"], created["id"].as_str().unwrap());
    assert_eq!(
        (&seen.expect(200)["visibility"], &seen.expect(200)["head"]),
        (&json!("private"), &Value::Null)
    );

    let anonymous = host.with_token(None);
    let missing = anonymous.get("/api/collections/lab/absent").await;
    for path in ["/api/collections/lab/hidden", &by_id] {
        let hidden = anonymous.get(path).await;
        assert_eq!((hidden.status, &hidden.bytes), (404, &missing.bytes));
        assert!(!hidden.headers.contains_key("x-underlay-collection"));
    }
    assert_eq!(anonymous.get(C).await.expect(200)["owner"]["handle"], "lab");
}

#[tokio::test]
async fn bad_or_taken_names_are_refused() {
    let host = Host::with_collection(Settings::default()).await;
    host.post("/api/accounts/lab/collections", json!({ "slug": "data" }))
        .await
        .refused(409, "lab/data already exists");
    host.post("/api/accounts/lab/collections", json!({ "slug": "a.b" }))
        .await
        .refused(400, "collection slug");
    host.post("/api/accounts/Lab/collections", json!({ "slug": "a" })).await.refused(400, "owner handle");
    host.post("/api/accounts/lab/collections", json!({ "slug": "a", "name": "\0" }))
        .await
        .refused(400, "NUL");
}

#[tokio::test]
async fn nothing_is_written_without_a_valid_token() {
    let host = Host::with_collection(Settings::default()).await;
    let session = host.open(C, items()).await;
    let writes = [
        (Method::POST, "/api/accounts/lab/collections".to_owned()),
        (Method::POST, format!("{C}/push")),
        (Method::POST, format!("{session}/records")),
        (Method::POST, format!("{session}/deletes")),
        (Method::POST, format!("{session}/commit")),
        (Method::DELETE, session.clone()),
        (Method::PUT, format!("{C}/files/{}", "0".repeat(64))),
    ];
    for token in [None, Some("ul_wrong")] {
        for (method, path) in &writes {
            Reply::to(host.with_token(token).request(method.clone(), path).body("{}"))
                .await
                .refused(401, "token");
        }
    }
    host.with_token(None).get(&session).await.refused(403, "not publish");
    assert_eq!(host.get(&session).await.expect(200)["status"], "open");
}

#[tokio::test]
async fn opening_states_the_base_and_limits() {
    let host = Host::with_collection(Settings::default()).await;
    let push = format!("{C}/push");
    let opened = host.post(&push, json!({ "in_key_order": true })).await.expect(200);
    assert_eq!((&opened["base"], &opened["in_key_order"]), (&Value::Null, &json!(false)));
    assert_eq!(
        (&opened["limits"]["batch_bytes"], &opened["limits"]["batch_lines"]),
        (&json!(32 << 20), &json!(250_000))
    );
    let early = host.post(&push, json!({ "base": "v1.0.0" })).await.refused(409, "not the head");
    assert_eq!(early.get("currentVersion"), Some(&Value::Null));

    host.push(C, items(), &lines(0..1, 0)).await.expect(201);
    assert_eq!(host.post(&push, json!({ "base": "1.0.0" })).await.expect(200)["base"], "v1.0.0");
    assert_eq!(
        host.post(&push, json!({ "base": "v2.0.0" })).await.refused(409, "not the head")["currentVersion"],
        "v1.0.0"
    );
}

#[tokio::test]
async fn a_malformed_open_request_names_its_cause() {
    let host = Host::with_collection(Settings::default()).await;
    let deep = format!(
        "{{\"schemas\":{{\"T\":{}{}}}}}",
        "{\"not\":".repeat(200),
        "{}".to_owned() + &"}".repeat(200)
    );
    for (body, status, cause) in [
        ("[]", 400, "JSON object"),
        ("{", 400, "malformed"),
        (r#"{"metadata":[1]}"#, 400, "metadata"),
        (r#"{"metadata_patch":"x"}"#, 400, "metadata_patch"),
        (r#"{"metadata":{"n":9007199254740993}}"#, 400, "9007199254740993"),
        (r#"{"files":{"add":["abc"]}}"#, 400, "abc"),
        (r#"{"schemas":{"T":{"type":"text"}}}"#, 422, "\"T\""),
        (r#"{"schemas":{"a/b":{}}}"#, 422, "bad_type"),
        (r#"{"schemas":{"T":{},"T":{}}}"#, 422, "duplicate_key"),
        (r#"{"schemas":{"T":{"title":"a","title":"b"}}}"#, 422, "duplicate_key"),
        (r#"{"schemas":{"T":{"title":"\ud800"}}}"#, 422, "lone_surrogate"),
        (&deep, 422, "too_deep"),
        (&format!("{{\"message\":\"{}\"}}", "x".repeat(9 << 20)), 413, "limit"),
    ] {
        host.post(&format!("{C}/push"), body).await.refused(status, cause);
    }
}

#[tokio::test]
async fn an_abandoned_session_takes_nothing_and_frees_its_place() {
    let limits = Limits { open_sessions: 1, ..Settings::default().limits };
    let host = Host::with_collection(Settings { limits, ..Settings::default() }).await;
    let session = host.open(C, items()).await;
    host.upload(&session, lines(0..10, 0)).await.expect(200);
    let crowded = host.post(&format!("{C}/push"), items()).await;
    crowded.refused(429, "sessions open");
    assert!(crowded.headers.contains_key("retry-after"));

    assert_eq!(Reply::to(host.request(Method::DELETE, &session)).await.expect(200)["status"], "expired");
    host.upload(&session, lines(0..1, 0)).await.refused(409, "not open");
    host.commit(&session).await.refused(409, "not open");
    let is_staged = |key: &String| key.starts_with("_underlay/staging/");
    eventually("staging is empty", async || {
        (!host.calls.contents().await.keys().any(is_staged)).then_some(())
    })
    .await;
    host.open(C, items()).await;
}

#[tokio::test]
async fn a_session_belongs_to_its_collection() {
    let host = Host::with_collection(Settings::default()).await;
    let other = host.create("other", true).await;
    let session = host.open(C, items()).await;
    host.upload(&session.replace(C, &other), lines(0..1, 0)).await.refused(404, "Not found");
    host.get(&format!("{C}/push/nonsense")).await.refused(404, "Not found");
}
