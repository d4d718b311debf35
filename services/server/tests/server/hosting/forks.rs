//! Forks.

use reqwest::Method;
use serde_json::{Value, json};

use super::site::{Mode, Site, add_file, download, fetch, reference, send};
use crate::host::{C, items, ndjson};

in_both_modes![a_stranger_forks_the_public_set, an_owner_forks_both_sets_under_a_new_salt];

fn item(id: &str, file: &str, private: bool) -> Value {
    json!({ "id": id, "type": "Item", "data": reference(file), "private": private })
}

/// Returns a public file, which a private record refers to as well, and a private one.
async fn source(site: &Site) -> [String; 2] {
    site.create("data", true).await;
    let [open, secret] = [add_file(site, C, "open").await, add_file(site, C, "secret").await];
    site.push(C, items(), &ndjson([item("a", &open, false)])).await.expect(201);
    site.push(C, json!({}), &ndjson([item("b", &open, true), item("c", &secret, true)])).await.expect(201);
    [open, secret]
}

async fn a_stranger_forks_the_public_set(mode: Mode) {
    let site = mode.start().await;
    let [open, secret] = source(&site).await;
    let (stranger, fork) =
        (site.caller("other", json!({ "role": "write" })).await, "/api/collections/other/data");
    site.calls.take();
    let mut forked = stranger.post(&format!("{C}/fork"), json!({ "targetOrg": "other" })).await.expect(201);
    let calls = site.calls.take();
    assert!(
        calls.reads.iter().chain(&calls.writes).all(|key| !key.contains("nodes/")
            && !key.starts_with("bodies/")
            && !key.starts_with("private/"))
    );
    assert_eq!(forked["id"].take(), stranger.get(fork).await.expect(200)["id"]);
    assert_eq!(
        forked,
        json!({
            "id": null, "owner": "other", "slug": "data", "name": "data",
            "forkedFrom": { "owner": "lab", "slug": "data", "version": "v1.1.0" },
            "version": { "semver": "v1.0.0", "recordCount": 1 },
        })
    );
    site.public().get(fork).await.refused(404, "Not found");
    stranger
        .post(&format!("{C}/fork"), json!({ "targetOrg": "other" }))
        .await
        .refused(409, "other/data already exists");
    for path in ["records.ndjson", "files"] {
        assert_eq!(
            fetch(&stranger, &format!("{fork}/versions/latest/{path}")).await,
            fetch(&site.public(), &format!("{C}/versions/latest/{path}")).await
        );
    }

    // It outlives its source, and holds the public file for good, but never the private one.
    assert_eq!(send(&site, Method::DELETE, C, "").await.status, 204);
    let declare = json!({ "files": { "add": [open, secret] } });
    assert_eq!(
        stranger.post(&format!("{fork}/push"), &declare).await.expect(200)["needed_files"],
        json!([secret])
    );
    let emptied = json!({ "id": "a", "type": "Item", "data": {} });
    assert_eq!(stranger.push(fork, json!({}), &ndjson([emptied])).await.expect(201)["fileCount"], 0);
    assert_eq!(download(&stranger, &format!("{fork}/files/{open}"), None).await.bytes, "open");
    stranger.push(fork, json!({}), &ndjson([item("z", &open, true)])).await.expect(201);
    assert_eq!(
        stranger.get(&format!("{fork}/versions/latest/files")).await.expect(200)[0]["mediaType"],
        "text/html"
    );
    stranger.push(fork, json!({}), &ndjson([item("z", &secret, true)])).await.refused(422, "does not hold");
    stranger.get(&format!("{fork}/files/{secret}")).await.refused(404, "Not found");
    site.verify().await;
}

async fn an_owner_forks_both_sets_under_a_new_salt(mode: Mode) {
    let site = mode.start().await;
    let [open, _] = source(&site).await;
    let (writer, fork) = (site.caller("lab", json!({ "role": "write" })).await, "/api/collections/lab/copy");
    writer
        .post(&format!("{C}/fork"), json!({ "targetOrg": "lab", "slug": "copy", "public": true }))
        .await
        .expect(201);
    for client in [&writer, &site.public()] {
        let [ours, theirs] = [fork, C].map(|collection| format!("{collection}/versions/latest"));
        for path in ["records.ndjson", "files"] {
            assert_eq!(
                fetch(client, &format!("{ours}/{path}")).await,
                fetch(client, &format!("{theirs}/{path}")).await
            );
        }
        let [ours, theirs] = [client.get(&ours).await.expect(200), client.get(&theirs).await.expect(200)];
        assert_ne!(ours["hash"], theirs["hash"]);
        assert_eq!(ours["totalBytes"], theirs["totalBytes"]);
    }
    writer.push(fork, json!({}), &ndjson([item("a", &open, false)])).await.refused(409, "Nothing changed");
    assert_eq!(
        writer.push(fork, json!({}), &ndjson([item("c", &open, true)])).await.expect(201)["fileCount"],
        1
    );
    let empty = site.create("empty", true).await;
    writer
        .post(&format!("{empty}/fork"), json!({ "targetOrg": "lab", "slug": "x" }))
        .await
        .refused(409, "no version");
    site.verify().await;
}
