//! Importing a staged copy.

use std::io::Write;

use reqwest::Method;
use serde_json::json;
use underlay_engine::Settings;
use underlay_protocol::FileHash;
use underlay_testkit::{audit::count, wait::until};

use super::{
    samples::{Objects, collect_garbage, doc, fill, hashed, id_of, import, layout, readings, stage},
    site::{DEEP, Mode, Site, gunzip, header, reference, send},
};
use crate::host::{C, ndjson};

in_both_modes![an_import_is_the_collection_that_it_was];

async fn start(mode: Mode) -> Site {
    mode.start_with(Settings::default(), DEEP).await
}

async fn original() -> (Site, Objects) {
    let site = start(Mode::Embedded).await;
    fill(&site, "data", true).await;
    let objects = layout(&site).await;
    (site, objects)
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

async fn an_import_is_the_collection_that_it_was(mode: Mode) {
    let ((source, objects), site) = (original().await, start(mode).await);
    // As another writer would have stored them.
    let mut foreign = objects.clone();
    for (_, bytes) in foreign.iter_mut().filter(|(_, bytes)| bytes.starts_with(&[0x1f, 0x8b])) {
        *bytes = gzip(&gunzip(bytes)).into();
    }
    let imported = import(&site, "data", &foreign).await;
    assert_eq!(imported["result"]["versions"], 3, "{imported}");
    assert_eq!(id_of(&site, C).await, id_of(&source, C).await);
    assert_eq!(readings(&site, C).await, readings(&source, C).await);
    assert_eq!(readings(&site.public(), C).await, readings(&source.public(), C).await);
    // The same bytes as our own writer's, and the same ledger.
    let here = site.calls.contents().await;
    assert!(objects.iter().all(|(key, bytes)| key.ends_with("collection.json") || here[key] == bytes));
    assert_eq!(hashed(&here), hashed(&source.calls.contents().await));
    until("the copy is removed", async || count(site.repository.store(), "_underlay/imports/").await == 0)
        .await;

    // The same hash needs the same salt, reference counts and declarations.
    let dropped = reference(&FileHash::of(b"dropped").to_string());
    let next =
        ndjson([doc("SECRET 1", json!(1), true), doc(0, json!(0), false), doc("back", dropped, false)]);
    assert_eq!(
        site.push(C, json!({}), &next).await.expect(201),
        source.push(C, json!({}), &next).await.expect(201)
    );
    site.verify().await;
}

#[tokio::test]
async fn a_copy_that_is_damaged_anywhere_leaves_nothing_behind() {
    let ((_, objects), site) = (original().await, start(Mode::Embedded).await);
    for part in ["nodes/", "bodies/", "records/", "schemas/", "roots/", "files/", "log/2.json"] {
        let key = objects.keys().find(|key| key.contains(part)).unwrap();
        let (mut altered, mut lacking) = (objects.clone(), objects.clone());
        altered.insert(key.clone(), gzip(b"{}\n").into());
        lacking.remove(key);
        for copy in [altered, lacking] {
            let failed = import(&site, "data", &copy).await;
            assert!(
                failed["status"] == "failed" && failed["error"].as_str().unwrap().contains(key),
                "{key}: {failed}"
            );
        }
    }
    assert_eq!(layout(&site).await, Objects::new());
    assert_eq!(site.get(C).await.status, 404);
}

#[tokio::test]
async fn only_its_own_keys_are_staged_and_only_what_it_reaches_comes_in() {
    let ((_, mut objects), site) = (original().await, start(Mode::Embedded).await);
    let stowaway = format!("files/{}", FileHash::of(b"real"));
    objects.insert(stowaway.clone(), "forged".into());
    let path = stage(&site, "data", &objects).await;
    assert_eq!(stage(&site, "data", &objects).await, path);
    let other = "collections/01900000-0000-7000-8000-000000000000/head.json";
    for key in ["../../nodes/x", "_underlay/deleted/x.json", "nodes/x", other] {
        send(&site, Method::PUT, &format!("{path}/object?key={key}"), "").await.refused(400, "not one of");
    }
    assert_eq!(site.get(&format!("{path}/object?key={stowaway}")).await.status, 204);
    assert_eq!(import(&site, "data", &objects).await["status"], "done");
    assert!(!layout(&site).await.contains_key(&stowaway));
    send(&site, Method::PUT, &format!("{path}/object?key={stowaway}"), "").await.refused(409, "no more");

    let again = |id: String, slug| {
        site.post("/api/imports", json!({ "collection": id, "owner": "lab", "slug": slug }))
    };
    again(id_of(&site, C).await, "twin").await.refused(409, "is here already, as lab/data");
    again(other[12..48].into(), "data").await.refused(409, "already exists");
}

#[tokio::test]
async fn a_deleted_collection_comes_back_from_a_copy() {
    let (site, objects) = original().await;
    let read = readings(&site, C).await;
    send(&site, Method::DELETE, C, "").await;
    collect_garbage(&site, json!({ "graceSeconds": 0 })).await;
    assert_eq!(layout(&site).await, Objects::new());
    assert_eq!(import(&site, "data", &objects).await["status"], "done");
    assert_eq!(readings(&site, C).await, read);
    assert_eq!(site.keys("_underlay/deleted/").await, [""; 0]);
    site.verify().await;
}

#[tokio::test]
async fn a_public_only_copy_never_reads_a_private_set_and_is_not_pushed_on_by_accident() {
    let (site, mut objects) = original().await;
    let public = readings(&site.public(), C).await;
    objects.retain(|key, _| !key.starts_with("private/"));
    // The private sets stay in the repository, as another collection's would.
    send(&site, Method::DELETE, C, "").await;
    assert_eq!(import(&site, "data", &objects).await["result"]["publicOnlyVersions"], 3);
    assert_eq!(readings(&site, C).await, public);
    assert_eq!(
        header(&site.get(&format!("{C}/versions/latest/pack?sets=all")).await, "x-underlay-sets"),
        "public"
    );

    site.post(&format!("{C}/push"), "").await.refused(422, "--drop-private");
    let pushed = site.push(C, json!({ "drop_private": true }), &ndjson([doc("new", json!(1), true)])).await;
    assert_eq!(pushed.expect(201)["recordCount"], 124);
    site.push(C, json!({}), &ndjson([doc("newer", json!(1), false)])).await.expect(201);
    collect_garbage(&site, json!({ "graceSeconds": 0 })).await;
    site.verify().await;
}

#[tokio::test]
async fn a_file_may_be_absent_only_if_it_is_withheld_here() {
    let ((_, mut objects), site) = (original().await, start(Mode::Embedded).await);
    let file = FileHash::of(b"shown");
    objects.remove(&format!("files/{file}"));
    assert!(import(&site, "data", &objects).await["error"].as_str().unwrap().contains("takedown"));
    site.post("/api/takedowns", json!({ "file": file })).await.expect(201);
    assert_eq!(import(&site, "data", &objects).await["status"], "done");
    assert_eq!(site.get(&format!("{C}/files/{file}")).await.status, 451);

    // It does not gain the file from another collection, not even through a fork.
    site.put_file(&site.create("other", false).await, file, "shown").await.expect(201);
    site.post(&format!("{C}/fork"), json!({ "targetOrg": "lab", "slug": "fork" })).await.expect(201);
    site.post("/api/takedowns", json!({ "file": file, "reason": "Again" })).await.expect(201);
    let path = format!("/api/takedowns/{file}");
    send(&site, Method::DELETE, &path, "").await.refused(409, "lab/data was imported without");
    send(&site, Method::DELETE, C, "").await;
    send(&site, Method::DELETE, &path, "").await.refused(409, "lab/fork was imported without");
    site.put_file("/api/collections/lab/fork", file, "shown").await.expect(201);
    send(&site, Method::DELETE, &path, "").await.expect(200);
}
