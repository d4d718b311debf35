//! Uploading files in steps.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use underlay_engine::Settings;
use underlay_protocol::{FileHash, tree::Shape};

use super::site::{Mode, Site, download, follow, header};
use crate::host::{C, Client, Reply, eventually};

in_both_modes![a_file_counts_once_it_is_hashed, a_large_file_goes_in_parts, wrong_bytes_are_refused];

const PART: usize = 5 << 20;

async fn start(mode: Mode) -> Site {
    let site = mode.start_with(Settings { part_bytes: PART as u64, ..Settings::default() }, Shape::V2).await;
    site.create("data", true).await;
    site
}

/// The upload's path, and its ticket.
async fn begin(client: &Client, hash: FileHash, size: usize) -> (String, Value) {
    let request = json!({ "hash": hash, "size": size, "mimeType": "image/png" });
    let ticket = client.post(&format!("{C}/files/uploads"), request).await.expect(201);
    (format!("{C}/files/uploads/{}", ticket["id"].as_str().unwrap()), ticket)
}

async fn put(url: &Value, bytes: &[u8]) -> Reply {
    Reply::to(follow(Method::PUT, url.as_str().unwrap()).body(bytes.to_vec())).await
}

async fn complete(client: &Client, upload: &str, body: Value) -> Value {
    assert_eq!(client.post(&format!("{upload}/complete"), body).await.expect(202)["status"], "verifying");
    eventually("the upload is hashed", async || {
        Some(client.get(upload).await.expect(200)).filter(|status| status["status"] != "verifying")
    })
    .await
}

async fn needed(site: &Site, hash: FileHash) -> bool {
    site.post(&format!("{C}/push"), json!({ "files": { "add": [hash] } })).await.expect(200)["needed_files"]
        != json!([])
}

async fn a_file_counts_once_it_is_hashed(mode: Mode) {
    let site = start(mode).await;
    for bytes in [&b"some bytes"[..], b""] {
        let hash = FileHash::of(bytes);
        let (upload, ticket) = begin(&site, hash, bytes.len()).await;
        site.post(&format!("{upload}/complete"), "").await.refused(400, "have not been uploaded");
        assert_eq!(put(&ticket["url"], bytes).await.status, 200);
        assert_eq!(site.get(&upload).await.expect(200)["status"], "pending");
        assert!(needed(&site, hash).await);
        site.caller("lab", json!({ "role": "admin" }))
            .await
            .get(&upload)
            .await
            .refused(403, "another user's");

        let status = complete(&site, &upload, json!({})).await;
        assert_eq!(
            status,
            json!({ "id": ticket["id"], "hash": hash, "size": bytes.len(), "status": "verified", "error": null })
        );
        assert_eq!(site.post(&format!("{upload}/complete"), "").await.expect(202)["status"], "verified");
        assert!(!needed(&site, hash).await);
        // The URL may still work, but no longer leads to the file.
        put(&ticket["url"], &bytes.to_ascii_uppercase()).await;
        site.push(C, json!({ "files": { "add": [hash] } }), "").await.expect(201);
        assert_eq!(download(&site, &format!("{C}/files/{hash}"), None).await.bytes, bytes);
    }
    assert_eq!(
        site.get(&format!("{C}/versions/latest/files")).await.expect(200)[0]["mediaType"],
        "image/png"
    );
}

async fn a_large_file_goes_in_parts(mode: Mode) {
    let site = start(mode).await;
    let bytes: Vec<_> = (0..=250).collect::<Vec<u8>>().repeat(2 * PART / 251 + 9);
    let hash = FileHash::of(&bytes);
    let (upload, ticket) = begin(&site, hash, bytes.len()).await;
    assert_eq!(
        (&ticket["partBytes"], &ticket["partCount"], &ticket["url"]),
        (&json!(PART), &json!(3), &Value::Null)
    );
    let later = site.get(&format!("{upload}/parts?from=3")).await.expect(200)["parts"].take();
    let mut parts = Vec::new();
    for (number, url) in [(3, &later[0]), (1, &ticket["parts"][0]), (2, &ticket["parts"][1])] {
        let reply = put(&url["url"], bytes.chunks(PART).nth(number - 1).unwrap()).await;
        parts.push(json!({ "partNumber": number, "etag": header(&reply, "etag") }));
        let early = [1, 2, 3].map(|number| json!({ "partNumber": number, "etag": "\"0\"" }));
        if parts.len() < 3 {
            site.post(&format!("{upload}/complete"), json!({ "parts": parts }))
                .await
                .refused(400, "parts 1 to 3");
            site.post(&format!("{upload}/complete"), json!({ "parts": early }))
                .await
                .refused(400, "uploaded");
        }
    }
    assert_eq!(complete(&site, &upload, json!({ "parts": parts })).await["status"], "verified");
    site.push(C, json!({ "files": { "add": [hash] } }), "").await.expect(201);
    assert!(download(&site, &format!("{C}/files/{hash}"), None).await.bytes == bytes);
    eventually("the staged parts go", async || {
        site.keys("_underlay/uploads/").await.is_empty().then_some(())
    })
    .await;

    let (_, many) = begin(&site, hash, 60 << 30).await;
    assert_eq!((&many["partCount"], many["parts"].as_array().unwrap().len()), (&json!(10_000), 100));
    site.post(&format!("{C}/files/uploads"), json!({ "hash": hash, "size": u64::MAX }))
        .await
        .refused(413, "limit");
}

async fn wrong_bytes_are_refused(mode: Mode) {
    let site = start(mode).await;
    let hash = FileHash::of(b"right");
    // What another collection holds does not count either.
    site.put_file(&site.create("other", false).await, hash, "right").await.expect(201);
    let (upload, ticket) = begin(&site, hash, 5).await;
    assert!(put(&ticket["url"], b"far too long").await.status >= 400);
    assert!(put(&json!(format!("{}0", ticket["url"].as_str().unwrap())), b"right").await.status >= 400);
    assert_eq!(put(&ticket["url"], b"wrong").await.status, 200);
    let status = complete(&site, &upload, json!({})).await;
    assert_eq!(status["status"], "failed");
    assert!(status["error"].as_str().unwrap().contains(&format!("not {hash}")), "{status}");
    site.post(&format!("{upload}/complete"), "").await.refused(409, "failed");
    assert!(needed(&site, hash).await);
    assert_eq!(site.calls.contents().await[&format!("files/{hash}")], "right");

    let (abandoned, ticket) = begin(&site, hash, PART + 1).await;
    assert_eq!(put(&ticket["parts"][1]["url"], b"!").await.status, 200);
    site.clock.advance(Duration::from_secs(13 * 3600));
    assert_eq!(site.get(&abandoned).await.expect(200)["status"], "failed");
    site.clock.advance(Duration::from_secs(24 * 3600));
    let swept = site.replica().await;
    eventually("it is forgotten", async || (swept.get(&abandoned).await.status == 404).then_some(())).await;
    assert_eq!(site.keys("_underlay/uploads/").await, [""; 0]);
}
