//! A collection with some of everything, and the operator's tasks on it.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use reqwest::Method;
use serde_json::{Value, json};
use underlay_repository::keys;

use super::site::{Site, add_file, reference};
use crate::host::{Client, Reply, eventually, ndjson};

pub type Objects = BTreeMap<String, Bytes>;

pub fn doc(id: impl ToString, data: Value, private: bool) -> Value {
    json!({ "id": id.to_string(), "type": "Doc", "data": data, "private": private })
}

/// Three versions, with private records, a record out of line, and files that are shared, dropped and declared.
/// Everything private says SECRET.
pub async fn fill(site: &Client, slug: &str, public: bool) -> String {
    let collection = site.create(slug, public).await;
    let mut files = Vec::new();
    for text in ["shown", "shared", "dropped", "SECRET file", "SECRET declared"] {
        files.push(add_file(site, &collection, text).await);
    }
    let [shown, shared, dropped, secret] = [0, 1, 2, 3].map(|at| reference(&files[at]));
    let first = (0..120).map(|n| doc(n, if n % 40 == 0 { shown.clone() } else { json!(n) }, false)).chain([
        doc("large", json!("x".repeat(70_000)), false),
        doc("both", shared.clone(), false),
        doc("gone", dropped, false),
        doc("SECRET 1", json!([secret, shared]), true),
        doc("SECRET 2", json!("SECRET".repeat(20_000)), true),
    ]);
    let open = json!({ "schemas": { "Doc": {} }, "files": { "add": [files[4]] }, "message": "First" });
    site.push(&collection, open, &ndjson(first)).await.expect(201);
    let second = [doc("gone", json!(0), false), doc(40, json!(0), false), doc("SECRET 3", shown, true)];
    site.push(&collection, json!({}), &ndjson(second)).await.expect(201);
    site.push(&collection, json!({ "metadata": { "readme": "Hello" } }), "").await.expect(201);
    collection
}

pub async fn id_of(site: &Client, collection: &str) -> String {
    site.get(collection).await.expect(200)["id"].as_str().unwrap().into()
}

/// What the caller can read of each version, but for the media types, which the layout does not keep.
pub async fn readings(client: &Client, collection: &str) -> Vec<Value> {
    let versions = client.get(&format!("{collection}/versions")).await.expect(200);
    let mut readings =
        vec![versions.clone(), client.get(&format!("{collection}/log")).await.expect(200)["entries"].take()];
    for version in versions.as_array().unwrap() {
        let version = format!("{collection}/versions/{}", version["semver"].as_str().unwrap());
        readings.push(client.get(&format!("{version}/records?limit=1000")).await.expect(200));
        for file in client.get(&format!("{version}/files")).await.expect(200).as_array().unwrap() {
            let held = Reply::to(
                client
                    .request(Method::HEAD, &format!("{collection}/files/{}", file["hash"].as_str().unwrap())),
            )
            .await;
            readings.push(json!([file["hash"], file["size"], file["referenceCount"], held.status]));
        }
    }
    readings
}

/// The task's status, once it is no longer running.
pub async fn ended(client: &Client, path: &str) -> Value {
    eventually("the task ends", async || {
        Some(client.get(path).await.expect(200)).filter(|task| task["status"] != "running")
    })
    .await
}

pub async fn collect_garbage(client: &Client, request: Value) -> Value {
    let run = client.post("/api/garbage-collections", request).await.expect(202);
    ended(client, &format!("/api/garbage-collections/{}", run["id"].as_str().unwrap())).await
}

/// The objects of the protocol's layout.
pub async fn layout(site: &Site) -> Objects {
    site.calls.contents().await.into_iter().filter(|(key, _)| !key.starts_with("_underlay/")).collect()
}

/// The keys that are named by a hash, the ledger's included.
pub fn hashed(objects: &Objects) -> BTreeSet<String> {
    objects.keys().filter(|key| keys::is_hashed(key.trim_start_matches(keys::LEDGER_AREA))).cloned().collect()
}

/// Stages a copy of one collection, to be `lab/<slug>`. Returns the import's path.
pub async fn stage(client: &Client, slug: &str, objects: &Objects) -> String {
    let id = objects.keys().find_map(|key| key.strip_prefix("collections/")?.split('/').next()).unwrap();
    let begun = client
        .post("/api/imports", json!({ "collection": id, "owner": "lab", "slug": slug }))
        .await
        .expect(201);
    let path = format!("/api/imports/{}", begun["id"].as_str().unwrap());
    for (key, bytes) in objects {
        let request = client.request(Method::PUT, &format!("{path}/object")).query(&[("key", key)]);
        assert_eq!(Reply::to(request.body(bytes.clone())).await.status, 204, "{key}");
    }
    path
}

pub async fn import(client: &Client, slug: &str, objects: &Objects) -> Value {
    let path = stage(client, slug, objects).await;
    client.post(&format!("{path}/complete"), "").await.expect(202);
    ended(client, &path).await
}
