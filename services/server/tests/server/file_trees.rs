//! Uploading files, and how they enter and leave a version.

use serde_json::{Value, json};
use underlay_engine::Settings;
use underlay_protocol::FileHash;
use underlay_wire::Limits;

use crate::host::{C, Host, items, ndjson};

fn referring(id: &str, file: FileHash, private: bool) -> Value {
    json!({ "id": id, "type": "Item", "private": private, "data": { "scan": { "$file": format!("sha256:{file}") } } })
}

/// How many files an owner sees, and how many the public does.
async fn file_counts(host: &Host) -> (Value, Value) {
    let latest = format!("{C}/versions/latest");
    (
        host.get(&latest).await.expect(200)["fileCount"].take(),
        host.with_token(None).get(&latest).await.expect(200)["fileCount"].take(),
    )
}

#[tokio::test]
async fn wrong_or_oversized_bytes_are_refused_and_not_stored() {
    let host = Host::with_collection(Settings {
        limits: Limits { file_bytes: 10, ..Settings::default().limits },
        ..Settings::default()
    })
    .await;
    let file = FileHash::of(b"right");
    host.put_file(C, file, "wrong").await.refused(400, "hash to");
    host.put_file(C, FileHash::of(b"eleven long"), "eleven long").await.refused(413, "10 bytes");
    assert!(!host.calls.contents().await.keys().any(|key| key.starts_with("files/")));
    assert_eq!(
        host.put_file(C, file, "right").await.expect(201),
        json!({ "hash": file, "status": "stored", "size": 5 })
    );
    host.put_file(C, file, "wrong").await.refused(400, "hash to");
    assert_eq!(host.calls.contents().await[&format!("files/{file}")], "right");
}

#[tokio::test]
async fn missing_files_leave_the_session_open_and_another_collections_do_not_count() {
    let host = Host::with_collection(Settings::default()).await;
    let file = FileHash::of(b"scan");
    host.put_file(&host.create("other", true).await, file, "scan").await.expect(201);
    let session = host.open(C, items()).await;
    host.upload(&session, referring("a", file, false)).await.expect(200);
    assert_eq!(host.commit(&session).await.refused(422, "upload them")["filesNeeded"], json!([file]));
    let status = host.get(&session).await.expect(200);
    assert_eq!((&status["status"], &status["error"]["filesNeeded"]), (&json!("open"), &json!([file])));

    host.put_file(C, file, "scan").await.expect(201);
    assert_eq!(host.commit(&session).await.expect(201)["fileCount"], 1);
    assert_eq!(host.get(&session).await.expect(200)["error"], Value::Null);
    host.verify().await;
}

#[tokio::test]
async fn a_file_stays_while_it_is_referred_to_or_declared() {
    let host = Host::with_collection(Settings::default()).await;
    let (scan, extra) = (FileHash::of(b"scan"), FileHash::of(b"extra"));
    host.put_file(C, scan, "scan").await.expect(201);
    let declaring = json!({ "schemas": items()["schemas"], "files": { "add": [scan, extra] } });
    assert_eq!(host.post(&format!("{C}/push"), &declaring).await.expect(200)["needed_files"], json!([extra]));
    host.put_file(C, extra, "extra").await.expect(201);

    host.push(C, declaring, &ndjson([referring("a", scan, false), referring("b", scan, false)]))
        .await
        .expect(201);
    assert_eq!(file_counts(&host).await, (json!(2), json!(1)));
    host.push(C, json!({ "files": { "remove": [scan] } }), &ndjson([referring("a", scan, true)]))
        .await
        .expect(201);
    assert_eq!(file_counts(&host).await, (json!(2), json!(1)));
    host.push(C, json!({}), &ndjson([referring("b", scan, true)])).await.expect(201);
    assert_eq!(file_counts(&host).await, (json!(2), json!(0)));
    host.push(C, json!({ "schemas": {} }), "").await.expect(201);
    assert_eq!(file_counts(&host).await, (json!(1), json!(0)));
    assert_eq!(
        host.push(C, json!({ "files": { "remove": [extra] } }), "").await.expect(201)["semver"],
        "v2.0.1"
    );
    assert_eq!(file_counts(&host).await, (json!(0), json!(0)));
    host.verify().await;
}
