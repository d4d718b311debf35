//! Requests of records and deletes.

use std::io::Write;

use reqwest::Method;
use serde_json::json;
use underlay_engine::Settings;
use underlay_testkit::records::{id, lines};
use underlay_wire::Limits;

use crate::host::{C, Client, Host, Reply, items, ndjson};

async fn upload_with(
    client: &Client,
    session: &str,
    header: (&str, &str),
    body: impl Into<reqwest::Body>,
) -> Reply {
    Reply::to(
        client.request(Method::POST, &format!("{session}/records")).header(header.0, header.1).body(body),
    )
    .await
}

/// The hash that a collection of just these lines gets.
async fn hash_of(host: &Host, slug: &str, lines: &str) -> serde_json::Value {
    host.push(&host.create(slug, true).await, items(), lines).await.expect(201)["hash"].clone()
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn bad_lines_are_named_and_nothing_of_the_request_is_kept() {
    let host = Host::with_collection(Settings::default()).await;
    let session = host.open(C, json!({ "schemas": { "Item": { "properties": { "n": { "type": "integer" }, "revision": {} } } } })).await;
    let bad = [
        r#"{"id":"a","type":"Item","data":{"n":"one"}}"#,
        "",
        r#"{"id":"b","type":"Other","data":{}}"#,
        r#"{"id":"c","type":"Item","data":{"extra":1}}"#,
        r#"{"id":"d","type":"Item","data":{"n":1,"n":2}}"#,
    ];
    // Enough good lines first that the bad ones fall in a later piece of the request.
    let body = lines(0..20_000, 0) + &bad.join("\r\n") + &"\nnot json".repeat(150);
    let refusal = host.upload(&session, body).await.refused(422, "154 of the lines");
    let errors = refusal["validationErrors"].as_array().unwrap();
    assert_eq!((&refusal["totalErrors"], errors.len()), (&json!(154), 100));
    assert_eq!((&errors[0]["recordId"], &errors[0]["type"]), (&json!("a"), &json!("Item")));
    for (index, cause) in
        ["/n", "no schema", "\"extra\"", "duplicate_key: ", "syntax: "].into_iter().enumerate()
    {
        assert_eq!(errors[index]["line"], 20_001 + index);
        assert!(errors[index]["errors"][0].as_str().unwrap().contains(cause), "{}", errors[index]);
    }
    assert_eq!(host.get(&session).await.expect(200)["records_received"], 0);
    assert_eq!(host.commit(&session).await.expect(201)["recordCount"], 0);
}

#[tokio::test]
async fn a_byte_order_mark_crlf_and_blank_lines_change_nothing() {
    let host = Host::with_collection(Settings::default()).await;
    let session = host.open(C, items()).await;
    let messy = format!("\u{feff}{}", lines(0..3, 0).replace('\n', "\r\n \r\n").trim_end());
    assert_eq!(host.upload(&session, messy).await.expect(200), json!({ "received": 3 }));
    host.upload(&session, "\n\r\n").await.refused(400, "no lines");
    host.delete_records(&session, "").await.refused(400, "no lines");
    assert_eq!(
        host.commit(&session).await.expect(201)["hash"],
        hash_of(&host, "clean", &lines(0..3, 0)).await
    );
}

#[tokio::test]
async fn the_later_upload_wins_between_and_within_requests() {
    let host = Host::with_collection(Settings::default()).await;
    let session = host.open(C, items()).await;
    host.upload(&session, lines(0..4, 0) + &lines([0], 1)).await.expect(200);
    let deletes = ndjson([1, 2, 99].map(|number| json!({ "type": "Item", "id": id(number) })));
    assert_eq!(host.delete_records(&session, deletes).await.expect(200)["received"], 3);
    host.delete_records(&session, r#"{"type":"Item","id":""}"#).await.expect(422);
    host.upload(&session, lines([2, 3], 1)).await.expect(200);
    assert_eq!(
        host.commit(&session).await.expect(201)["hash"],
        hash_of(&host, "clean", &lines([0, 2, 3], 1)).await
    );
}

#[tokio::test]
async fn unknown_fields_are_stripped_before_hashing_when_asked() {
    let host = Host::with_collection(Settings::default()).await;
    let schemas = json!({ "T": { "properties": { "keep": {} }, "additionalProperties": false } });
    let line = |data| ndjson([json!({ "id": "a", "type": "T", "data": data })]);
    // The dropped member refers to a file that nobody uploaded, which must not count.
    let full = line(json!({ "keep": 1e20, "drop": { "$file": format!("sha256:{}", "a".repeat(64)) } }));
    let stripped =
        host.push(C, json!({ "schemas": schemas, "strip_unknown_fields": true }), &full).await.expect(201);
    let clean = host
        .push(
            &host.create("clean", true).await,
            json!({ "schemas": schemas }),
            &line(json!({ "keep": 1e20 })),
        )
        .await;
    assert_eq!(stripped["hash"], clean.expect(201)["hash"]);
}

#[tokio::test]
async fn a_retry_under_its_key_counts_once_and_keeps_its_place() {
    let host = Host::with_collection(Settings::default()).await;
    let session = host.open(C, items()).await;
    for (key, text) in [("first", lines(0..5, 0)), ("second", lines(0..2, 1)), ("first", lines(0..5, 0))] {
        let received = text.lines().count();
        assert_eq!(
            upload_with(&host, &session, ("idempotency-key", key), text).await.expect(200)["received"],
            received
        );
    }
    upload_with(&host, &session, ("idempotency-key", "first"), lines(0..5, 2))
        .await
        .refused(422, "already used");
    let held = json!({ "uploads": [{ "key": "first", "received": 5 }, { "key": "second", "received": 2 }] });
    assert_eq!(host.get(&format!("{session}/uploads")).await.expect(200), held);
    assert_eq!(host.get(&session).await.expect(200)["records_received"], 7);
    assert_eq!(
        host.commit(&session).await.expect(201)["hash"],
        hash_of(&host, "clean", &(lines(0..2, 1) + &lines(2..5, 0))).await
    );
}

#[tokio::test]
async fn compressed_bodies_read_as_plain_ones() {
    let host = Host::with_collection(Settings::default()).await;
    let session = host.open(C, items()).await;
    let text = |range| lines(range, 0).into_bytes();
    let members = [gzip(&text(0..100)), gzip(&text(100..200))].concat();
    assert_eq!(
        upload_with(&host, &session, ("content-encoding", "gzip"), members).await.expect(200)["received"],
        200
    );
    upload_with(
        &host,
        &session,
        ("content-encoding", "ZSTD"),
        zstd::encode_all(&text(200..300)[..], 3).unwrap(),
    )
    .await
    .expect(200);

    for (encoding, mut cut) in
        [("gzip", gzip(&text(300..9000))), ("zstd", zstd::encode_all(&text(300..9000)[..], 3).unwrap())]
    {
        cut.truncate(cut.len() - 3);
        upload_with(&host, &session, ("content-encoding", encoding), cut)
            .await
            .refused(400, "could not be read");
    }
    upload_with(&host, &session, ("content-encoding", "br"), "x").await.refused(415, "gzip, zstd");
    assert_eq!(
        host.commit(&session).await.expect(201)["hash"],
        hash_of(&host, "clean", &lines(0..300, 0)).await
    );
}

#[tokio::test]
async fn limits_apply_to_the_inflated_request() {
    let exact = lines(0..100, 0);
    let limits = Limits { batch_bytes: exact.len() as u64, batch_lines: 100, ..Settings::default().limits };
    let host = Host::with_collection(Settings { limits, ..Settings::default() }).await;
    let session = host.open(C, items()).await;
    host.upload(&session, &exact).await.expect(200);
    host.upload(&session, format!("{exact}\n")).await.refused(413, "bytes");
    // Large enough that the refusal is ready while the client is still sending.
    host.upload(&session, "\n".repeat(20 << 20)).await.refused(413, "bytes");
    upload_with(&host, &session, ("content-encoding", "gzip"), gzip(&vec![b'\n'; 1 << 20]))
        .await
        .refused(413, "bytes");
    host.delete_records(&session, "{\"type\":\"Item\",\"id\":\"a\"}\n".repeat(101))
        .await
        .refused(413, "lines");
}

#[tokio::test]
async fn a_hostile_schema_gets_a_verdict_and_the_server_goes_on() {
    let host = Host::with_collection(Settings::default()).await;
    let session = host
        .open(C, json!({ "schemas": { "Pattern": { "pattern": "^(a+)+$" }, "Loop": { "$ref": "#" } } }))
        .await;
    for slug in ["Pattern", "Loop"] {
        let line = json!({ "id": "a", "type": slug, "data": "a".repeat(5000) + "!" });
        assert_eq!(host.upload(&session, line).await.expect(422)["totalErrors"], 1);
    }
    host.upload(&session, json!({ "id": "a", "type": "Pattern", "data": "aaa" })).await.expect(200);
}
