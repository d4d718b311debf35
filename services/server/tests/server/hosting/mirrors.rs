//! What mirrors are sent, in which order, and what they are not.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use underlay_engine::{Connector, Mirroring, Settings};
use underlay_protocol::{FileHash, tree::Node};
use underlay_repository::{Repository, verify::verify};
use underlay_store::{Memory, Store};
use underlay_testkit::{
    counting::Counting,
    faults::{Fault, Faults},
    wait::until,
};
use underlay_wire::{MirrorCredentials, MirrorTarget};

use super::{
    pages::visitor::Visitor,
    samples::{doc, fill, id_of, layout},
    site::{DEEP, Mode, Site, gunzip, send},
};
use crate::host::{C, Reply, eventually, ndjson};

in_both_modes![a_mirror_gets_each_version_from_the_bottom_up, a_mirror_catches_up_after_an_outage];

/// The step at which a fault strikes, by a part of its name.
type Trouble = Arc<Mutex<Option<(&'static str, Fault)>>>;

#[derive(Clone)]
struct Bucket {
    calls: Counting,
    trouble: Trouble,
    faults: Faults,
}

#[async_trait]
impl Connector for Bucket {
    async fn connect(&self, _: &MirrorTarget, credentials: &MirrorCredentials) -> Result<Store, String> {
        assert_eq!(credentials.secret_access_key, "hunter2");
        Ok(Store::new(self.faults.store(self.calls.store())))
    }
}

pub fn mirroring(connector: impl Connector + 'static) -> Settings {
    let mirroring =
        Mirroring { key: Some("A".repeat(43).parse().unwrap()), connector: Some(Arc::new(connector)) };
    Settings { mirroring, ..Settings::default() }
}

async fn start(mode: Mode) -> (Site, Bucket) {
    let trouble = Trouble::default();
    let plan = trouble.clone();
    let faults =
        Faults::new(move |step| plan.lock().filter(|(part, _)| step.contains(part)).map(|(_, fault)| fault));
    let bucket = Bucket { calls: Counting::new(Store::new(Memory::default())), trouble, faults };
    // Every commit needs a worker.
    let site = mode.start_with(Settings { inline_work: 0, ..mirroring(bucket.clone()) }, DEEP).await;
    fill(&site, "data", true).await;
    (site, bucket)
}

/// `options` are laid over a request that is complete.
pub async fn attach(site: &Site, options: Value) -> Reply {
    let mut request =
        json!({ "url": "s3://bucket/copy", "accessKeyId": "key", "secretAccessKey": "hunter2" });
    request.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
    site.post(&format!("{C}/mirrors"), request).await
}

pub async fn reaches(site: &Site, state: &str) -> Value {
    let status = async || {
        // Sooner than the sweep would.
        site.catalog.wake_mirrors().await.unwrap();
        Some(site.get(&format!("{C}/mirrors")).await.expect(200)[0].take())
            .filter(|mirror| mirror["state"] == state)
    };
    eventually(&format!("the mirror is {state}"), status).await
}

async fn touch(site: &Site, id: &str) {
    site.push(C, json!({}), &ndjson([doc(id, json!("touched"), false)])).await.expect(201);
}

impl Bucket {
    async fn versions(&self) -> u64 {
        let report = verify(&Repository::with_shape(self.calls.store(), DEEP)).await.unwrap().remove(0);
        assert!(report.problem.is_none(), "{report:?}");
        report.versions
    }

    /// Whether any object holds the text, once inflated.
    async fn mentions(&self, text: &str) -> bool {
        let inflate =
            |bytes: &[u8]| if bytes.starts_with(&[0x1f, 0x8b]) { gunzip(bytes) } else { bytes.into() };
        self.calls
            .contents()
            .await
            .values()
            .any(|bytes| String::from_utf8_lossy(&inflate(bytes)).contains(text))
    }

    /// Asserts that nothing was written before what it names, and returns the keys written.
    async fn writes_in_order(&self) -> Vec<String> {
        let (writes, objects) = (self.calls.take().writes, self.calls.contents().await);
        let first = |key: &str| writes.iter().position(|written| written == key);
        for (at, key) in writes.iter().enumerate() {
            if key.starts_with("nodes/")
                && let Node::Interior(node) = Node::parse(gunzip(&objects[key])).unwrap()
            {
                assert!(
                    node.children().iter().all(|child| first(&format!("nodes/{}", child.hash)) < Some(at)),
                    "{key}"
                );
            }
            if key.starts_with("roots/") {
                assert!(
                    writes[at + 1].contains("/log/") && writes[at + 2].ends_with("head.json"),
                    "{writes:?}"
                );
            }
        }
        assert!(writes[0].ends_with("collection.json") && writes[writes.len() - 1].ends_with("head.json"));
        writes
    }
}

async fn a_mirror_gets_each_version_from_the_bottom_up(mode: Mode) {
    let (site, bucket) = start(mode).await;
    let attached = attach(&site, json!({})).await;
    assert!(attached.status == 201 && !format!("{attached:?}").contains("hunter2"));
    let mirror = reaches(&site, "current").await;
    assert!(mirror["versionsCopied"] == 3 && !mirror.to_string().contains("ccessKey"), "{mirror}");
    assert!(
        !site
            .catalog
            .mirror(mirror["id"].as_str().unwrap().parse().unwrap())
            .await
            .unwrap()
            .unwrap()
            .credentials
            .contains("hunter2")
    );
    bucket.writes_in_order().await;
    assert_eq!(bucket.versions().await, 3);
    assert!(
        bucket.mentions("shared").await && !bucket.mentions("SECRET").await && !bucket.mentions("salt").await
    );

    let before = layout(&site).await;
    touch(&site, "50").await;
    reaches(&site, "current").await;
    let changed = layout(&site).await.into_iter().filter(|(key, bytes)| before.get(key) != Some(bytes));
    let sent = bucket.writes_in_order().await.into_iter().filter(|key| !key.ends_with("collection.json"));
    assert_eq!(BTreeSet::from_iter(sent), changed.map(|(key, _)| key).collect());

    attach(&site, json!({ "sets": "all" })).await.refused(422, "declared private");
    let widened = attach(&site, json!({ "sets": "all", "private": true, "url": "s3://bucket/copy/" })).await;
    assert_eq!(widened.expect(201)["id"], mirror["id"]);
    reaches(&site, "current").await;
    assert_eq!(bucket.calls.contents().await, layout(&site).await);

    attach(&site, json!({ "private": true })).await.refused(409, "add --all-sets");

    let path = format!("{C}/mirrors/{}", mirror["id"].as_str().unwrap());
    assert_eq!(send(&site, Method::DELETE, &path, "").await.status, 204);
    assert_eq!(site.get("/api/mirrors").await.expect(200), json!([]));
}

async fn a_mirror_catches_up_after_an_outage(mode: Mode) {
    let (site, bucket) = start(mode).await;
    attach(&site, json!({})).await.expect(201);
    reaches(&site, "current").await;
    *bucket.trouble.lock() = Some(("put collections/log", Fault::Error));
    touch(&site, "1").await;
    touch(&site, "2").await;
    reaches(&site, "failing").await;
    site.clock.advance(Duration::from_secs(90));
    let failing = reaches(&site, "failing").await;
    assert!(failing["error"].as_str().unwrap().contains("log/4.json: injected"), "{failing}");
    assert_eq!([&failing["versionsBehind"], &failing["lagSeconds"]], [2, 90]);
    let lag = site.catalog.mirror_lag().await.unwrap();
    assert_eq!((lag.mirrors, lag.failing, lag.versions_behind, lag.oldest.as_secs()), (1, 1, 2, 90));
    let page = Visitor::of(&site).await.page("/-/operations").await;
    page.says(&["Mirror lag1\u{a0}min 30\u{a0}s 1 failing", "2 versions", "log/4.json: injected"])
        .lacks(&["hunter2"]);
    assert_eq!(bucket.versions().await, 3);

    *bucket.trouble.lock() = None;
    until("it tries again", async || {
        site.clock.advance(Duration::from_secs(1));
        site.get(&format!("{C}/mirrors")).await.expect(200)[0]["state"] == "current"
    })
    .await;
    assert_eq!(bucket.versions().await, 5);

    // Emptied behind the server's back.
    bucket.calls.store().delete_under("").await.unwrap();
    site.post(&format!("{C}/mirrors/{}/sync", failing["id"].as_str().unwrap()), "").await.expect(202);
    reaches(&site, "current").await;
    assert_eq!(bucket.versions().await, 5);
}

#[tokio::test]
async fn mirrors_that_hang_hold_up_no_commit() {
    let (site, bucket) = start(Mode::Embedded).await;
    *bucket.trouble.lock() = Some(("put collections/log", Fault::Pause));
    for number in 0..8 {
        attach(&site, json!({ "url": format!("s3://{number}") })).await.expect(201);
    }
    attach(&site, json!({})).await.refused(413, "at most 8");
    until("they are stuck", async || {
        bucket.calls.contents().await.keys().any(|key| key.starts_with("roots/"))
    })
    .await;
    touch(&site, "1").await;
    assert_eq!(reaches(&site, "copying").await["versionsBehind"], 4);
    bucket.faults.resume();
    reaches(&site, "current").await;
}

#[tokio::test]
async fn a_collection_that_turns_private_is_sent_no_further() {
    let (site, bucket) = start(Mode::Embedded).await;
    attach(&site, json!({})).await.expect(201);
    reaches(&site, "current").await;
    send(&site, Method::PATCH, C, json!({ "public": false, "description": "SECRET" })).await.expect(200);
    touch(&site, "SECRET now").await;
    assert!(reaches(&site, "failing").await["error"].as_str().unwrap().contains("The collection is private"));
    assert!(!bucket.mentions("SECRET").await && bucket.mentions("\"visibility\":\"private\"").await);
    attach(&site, json!({ "url": "s3://other" })).await.refused(422, "declared private");
    attach(&site, json!({ "private": true })).await.expect(201);
    reaches(&site, "current").await;
    assert_eq!(bucket.versions().await, 4);
}

#[tokio::test]
async fn what_is_withheld_is_sent_only_once_that_is_lifted() {
    let (site, bucket) = start(Mode::Embedded).await;
    let file = FileHash::of(b"shared");
    site.post("/api/takedowns", json!({ "file": file })).await.expect(201);
    touch(&site, "libel").await;
    let record =
        site.post(&format!("{C}/takedowns"), json!({ "type": "Doc", "id": "libel" })).await.expect(201);
    attach(&site, json!({})).await.expect(201);
    let stopped = reaches(&site, "failing").await;
    assert!(stopped["error"].as_str().unwrap().contains("stops before v1.2.0"), "{stopped}");
    assert_eq!([&stopped["versionsCopied"], &stopped["filesWithheld"]], [3, 1]);
    assert!(!bucket.mentions("shared").await && !bucket.mentions("libel").await);

    for hash in [&file.to_string(), record[0]["hash"].as_str().unwrap()] {
        send(&site, Method::DELETE, &format!("/api/takedowns/{hash}"), "").await.expect(200);
    }
    site.clock.advance(Duration::from_secs(5));
    assert_eq!(reaches(&site, "current").await["filesWithheld"], 0);
    assert_eq!(bucket.versions().await, 4);
}

#[tokio::test]
async fn a_location_that_knows_more_than_the_server_is_left_alone() {
    let (site, bucket) = start(Mode::Embedded).await;
    let head = format!("collections/{}/head.json", id_of(&site, C).await);
    let ahead = String::from_utf8_lossy(&layout(&site).await[&head]).replace("\"seq\":3", "\"seq\":4");
    bucket.calls.store().put(&head, ahead.into()).await.unwrap();
    attach(&site, json!({})).await.refused(409, "left alone");
    assert_eq!(bucket.calls.take().writes, [head]);

    attach(&site.replica().await, json!({})).await.refused(409, "UNDERLAY_CREDENTIALS_KEY");
}

#[tokio::test]
async fn a_mirror_that_is_emptied_in_the_middle_of_a_version_starts_again() {
    let (site, bucket) = start(Mode::Embedded).await;
    let id = attach(&site, json!({})).await.expect(201)["id"].take();
    reaches(&site, "current").await;
    bucket.calls.store().delete_under("").await.unwrap();
    *bucket.trouble.lock() = Some(("reply to put collections/collection", Fault::Pause));
    site.post(&format!("{C}/mirrors/{}/sync", id.as_str().unwrap()), "").await.expect(202);
    until("the turn has begun", async || !bucket.calls.contents().await.is_empty()).await;
    bucket.calls.store().delete_under("").await.unwrap();
    bucket.faults.resume();
    assert!(reaches(&site, "failing").await["error"].as_str().unwrap().contains("emptied"));
    site.clock.advance(Duration::from_secs(5));
    reaches(&site, "current").await;
    assert_eq!(bucket.versions().await, 3);
}
