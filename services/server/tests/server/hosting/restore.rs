//! Losing the catalog, and rebuilding it from the repository.

use reqwest::Method;
use serde_json::json;
use underlay_engine::{Restored, Settings};
use underlay_protocol::FileHash;
use underlay_store::{Memory, Store};

use super::{
    samples::{Objects, collect_garbage, doc, fill, id_of, import, layout, readings},
    site::{DEEP, Mode, Site, send},
};
use crate::host::{C, engine, ndjson};

in_both_modes![takedowns_deletions_and_privacy_survive_the_loss_of_the_catalog];

async fn restore(site: &Site, accept_public_only: bool) -> Restored {
    engine(site.catalog.clone(), site.repository.clone(), Settings::default())
        .restore(accept_public_only)
        .await
        .unwrap()
}

async fn start_on(mode: Mode, objects: Objects) -> Site {
    mode.start_on(Some(Store::new(Memory::from(objects))), Settings::default(), DEEP).await
}

async fn takedowns_deletions_and_privacy_survive_the_loss_of_the_catalog(mode: Mode) {
    let old = start_on(Mode::Embedded, Objects::new()).await;
    fill(&old, "data", true).await;
    let (hidden, deleted) = (fill(&old, "hidden", true).await, fill(&old, "deleted", true).await);
    send(&old, Method::PATCH, &hidden, json!({ "public": false, "description": "Ours" })).await.expect(200);
    old.create("empty", false).await;
    old.post("/api/takedowns", json!({ "file": FileHash::of(b"shown") })).await.expect(201);
    old.post(&format!("{C}/takedowns"), json!({ "type": "Doc", "id": "7" })).await.expect(201);
    let session = old.open(C, json!({})).await;
    old.upload(&session, ndjson([doc("unfinished", json!(1), false)])).await.expect(200);
    // All that a paused process could write after the deletion.
    let late = old.calls.contents().await;
    send(&old, Method::DELETE, &deleted, "").await;
    let site = start_on(mode, late.into_iter().chain(old.calls.contents().await).collect()).await;

    let restored = restore(&site, false).await;
    assert_eq!(
        (restored.collections.len(), restored.deleted, restored.takedowns, restored.problems),
        (3, 1, 2, vec![])
    );
    for path in ["/api/takedowns", &format!("{hidden}/log"), "/api/collections/lab/empty/log"] {
        assert_eq!(site.get(path).await.expect(200), old.get(path).await.expect(200));
    }
    assert_eq!(readings(&site, &hidden).await, readings(&old, &hidden).await);
    assert_eq!(readings(&site.public(), C).await, readings(&old.public(), C).await);
    assert_eq!(site.public().get(&format!("{C}/files/{}", FileHash::of(b"shown"))).await.status, 451);
    assert_eq!([site.public().get(&hidden).await.status, site.get(&deleted).await.status], [404, 404]);
    assert_eq!(site.keys("_underlay/staging/").await, [""; 0]);

    let next = ndjson([doc("SECRET 1", json!(1), true), doc(0, json!(0), false)]);
    assert_eq!(
        site.push(C, json!({}), &next).await.expect(201),
        old.push(C, json!({}), &next).await.expect(201)
    );
    assert_eq!(restore(&site, false).await.already_there, 3);
    assert_eq!(collect_garbage(&site, json!({ "graceSeconds": 0 })).await["status"], "done");
    site.verify().await;
}

#[tokio::test]
async fn the_log_is_read_past_a_stale_head_and_a_broken_one_is_left_out() {
    let old = start_on(Mode::Embedded, Objects::new()).await;
    fill(&old, "data", true).await;
    let broken = format!("collections/{}/log/2.json", id_of(&old, &fill(&old, "broken", true).await).await);
    let head = format!("collections/{}/head.json", id_of(&old, C).await);
    let stale = old.calls.contents().await[&head].clone();
    old.push(C, json!({}), &ndjson([doc("new", json!(1), false)])).await.expect(201);
    // With nothing of our own, as another implementation would have left it.
    let mut objects = layout(&old).await;
    objects.insert(head, stale);
    objects.remove(&broken);

    let site = start_on(Mode::Embedded, objects).await;
    let problems = restore(&site, false).await.problems;
    assert!(problems.len() == 1 && problems[0].contains(&broken), "{problems:?}");
    assert_eq!(readings(&site, C).await, readings(&old, C).await);
    assert_eq!(collect_garbage(&site, json!({ "graceSeconds": 0 })).await["status"], "failed");
}

#[tokio::test]
async fn a_missing_private_set_is_given_up_only_on_request() {
    let old = start_on(Mode::Embedded, Objects::new()).await;
    fill(&old, "data", true).await;
    let (public, mut objects) = (readings(&old.public(), C).await, old.calls.contents().await);
    objects.retain(|key, _| !key.starts_with("private/"));
    let site = start_on(Mode::Embedded, objects.clone()).await;
    assert!(restore(&site, false).await.problems[0].contains("--drop-private"));
    assert_eq!(restore(&site, true).await.collections[0].public_only_versions, 3);
    assert_eq!(readings(&site, C).await, public);

    // One that was imported without it stays so, though an object has the private set's key.
    send(&old, Method::DELETE, C, "").await;
    objects.retain(|key, _| !key.starts_with("_underlay/"));
    import(&old, "data", &objects).await;
    let site = start_on(Mode::Embedded, old.calls.contents().await).await;
    assert_eq!(restore(&site, false).await.collections[0].public_only_versions, 3);
    assert_eq!(readings(&site, C).await, public);
}
