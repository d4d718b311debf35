//! What the collector removes, what it leaves, and when it refuses to run.

use reqwest::Method;
use serde_json::json;
use underlay_engine::Settings;
use underlay_protocol::FileHash;

use super::{
    samples::{collect_garbage, doc, fill, hashed, id_of, readings},
    site::{DEEP, Mode, Site, add_file, reference, send},
};
use crate::host::ndjson;

in_both_modes![only_what_nothing_reaches_is_removed];

async fn start(mode: Mode) -> Site {
    mode.start_with(Settings::default(), DEEP).await
}

/// A commit that is refused for want of a file, and a collection that is deleted.
async fn litter(site: &Site, collection: &str) {
    let wanting = (500..560).map(|n| doc(n, reference(&FileHash::of(b"absent").to_string()), false));
    site.push(collection, json!({}), &ndjson(wanting)).await.refused(422, "does not hold");
    let doomed = site.create("doomed", false).await;
    let file = reference(&add_file(site, &doomed, "doomed").await);
    let records = [doc(1, json!([file, "y".repeat(70_000)]), true)];
    site.push(&doomed, json!({ "schemas": { "Doc": { "title": "Doomed" } } }), &ndjson(records))
        .await
        .expect(201);
    assert_eq!(send(site, Method::DELETE, &doomed, "").await.status, 204);
}

async fn only_what_nothing_reaches_is_removed(mode: Mode) {
    let site = start(mode).await;
    let collection = fill(&site, "data", true).await;
    add_file(&site, &collection, "uploaded for a later push").await;
    let (wanted, read) = (hashed(&site.calls.contents().await), readings(&site, &collection).await);
    litter(&site, &collection).await;
    let strangers = [
        "README".into(),
        "files/notes.txt".into(),
        format!("nodes/{}.bak", "a".repeat(64)),
        "other/nodes/x".into(),
    ];
    for key in &strangers {
        site.repository.store().put(key, "mine".into()).await.unwrap();
    }
    let littered = hashed(&site.calls.contents().await);
    let orphans = littered.len() - wanted.len();
    for folder in
        ["nodes/", "bodies/", "records/", "schemas/", "roots/", "private/", "files/", "_underlay/ledger/"]
    {
        assert!(littered.difference(&wanted).any(|key| key.starts_with(folder)), "{folder}");
    }

    let young = &collect_garbage(&site, json!({})).await["result"];
    assert_eq!([&young["young"]["objects"], &young["removed"]["objects"]], [orphans, 0]);
    let dry = &collect_garbage(&site, json!({ "graceSeconds": 0, "dryRun": true })).await["result"];
    assert_eq!(
        [&dry["live"]["objects"], &dry["unreachable"]["objects"], &dry["removed"]["objects"]],
        [wanted.len(), orphans, 0]
    );
    assert_eq!(hashed(&site.calls.contents().await), littered);

    assert_eq!(
        collect_garbage(&site, json!({ "graceSeconds": 0 })).await["result"]["removed"],
        dry["unreachable"]
    );
    let left = site.calls.contents().await;
    assert_eq!(hashed(&left), wanted);
    assert!(strangers.iter().all(|key| left.contains_key(key)));
    assert_eq!(readings(&site, &collection).await, read);

    // What was collected can be published again, and collected again.
    litter(&site, &collection).await;
    assert_eq!(
        collect_garbage(&site, json!({ "graceSeconds": 0 })).await["result"]["removed"]["objects"],
        orphans
    );
    site.verify().await;
}

#[tokio::test]
async fn a_fork_keeps_what_its_deleted_source_shared() {
    let site = start(Mode::Embedded).await;
    let source = fill(&site, "data", true).await;
    site.post(&format!("{source}/fork"), json!({ "targetOrg": "lab", "slug": "fork" })).await.expect(201);
    let read = readings(&site, "/api/collections/lab/fork").await;
    send(&site, Method::DELETE, &source, "").await;
    let run = collect_garbage(&site, json!({ "graceSeconds": 0 })).await;
    assert!(run["result"]["removed"]["objects"].as_u64() > Some(0), "{run}");
    assert_eq!(readings(&site, "/api/collections/lab/fork").await, read);
    site.verify().await;
}

#[tokio::test]
async fn nothing_is_removed_when_the_catalog_or_a_tree_is_incomplete() {
    let site = start(Mode::Embedded).await;
    let collection = fill(&site, "data", true).await;
    litter(&site, &collection).await;
    let (store, before) = (site.repository.store(), site.calls.contents().await);
    let refuses = async |site: &Site, cause: &str| {
        let run = collect_garbage(site, json!({ "graceSeconds": 0 })).await;
        assert!(run["status"] == "failed" && run["error"].as_str().unwrap().contains(cause), "{run}");
    };

    let amnesiac = Mode::Embedded.start_on(Some(store.clone()), Settings::default(), DEEP).await;
    refuses(&amnesiac, "the catalog does not know it").await;

    let head = format!("collections/{}/head.json", id_of(&site, &collection).await);
    let ahead = String::from_utf8_lossy(&before[&head]).replace("\"seq\":3", "\"seq\":4");
    store.put(&head, ahead.into()).await.unwrap();
    refuses(&site, "has versions in the repository that the catalog does not know").await;
    store.put(&head, before[&head].clone()).await.unwrap();

    let root =
        site.get(&collection).await.expect(200)["head"]["hash"].as_str().unwrap().replace("ulv2:", "roots/")
            + ".json";
    store.delete(std::slice::from_ref(&root)).await.unwrap();
    refuses(&site, &root).await;
    store.put(&root, before[&root].clone()).await.unwrap();
    assert_eq!(hashed(&site.calls.contents().await), hashed(&before));
}
