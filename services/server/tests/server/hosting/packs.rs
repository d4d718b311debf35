//! Packs hold what the protocol says, in its order, and a repository made from them verifies.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::TryStreamExt;
use serde_json::{Value, json};
use underlay_engine::Settings;
use underlay_repository::{Repository, read::Reader, verify::verify};
use underlay_store::{Folder, Memory, Store};

use super::{
    model::publish,
    site::{DEEP, Mode, Site, add_file, gunzip, header, lines, reference, untar},
};
use crate::host::{C, ndjson};

in_both_modes![packs_hold_what_their_base_lacks];

type Objects = BTreeMap<String, Bytes>;

/// The keys that a node reaches, in a pack's order. It shares no code with the server.
fn reach_node(objects: &Objects, hash: &Value, keys: &mut Vec<String>) {
    let Some(hash) = hash.as_str() else { return };
    keys.push(format!("nodes/{hash}"));
    let node = &lines(&gunzip(&objects[&format!("nodes/{hash}")]))[0];
    if node["t"] == "node" {
        node["e"].as_array().unwrap().iter().for_each(|child| reach_node(objects, &child[1], keys));
    } else if node["e"][0][1].is_string() {
        let body = format!("bodies/{hash}.ndjson.gz");
        let pointers = lines(&gunzip(&objects[&body]));
        keys.extend(
            pointers.iter().filter_map(|line| Some(format!("records/{}.json.gz", line["$ref"].as_str()?))),
        );
        keys.push(body);
    }
}

fn reach(objects: &Objects, version: &str, with_private: bool) -> Vec<String> {
    let root_key = format!("roots/{}.json", &version[5..]);
    let root = &lines(&objects[&root_key])[0];
    let private_key =
        root["private"].as_str().filter(|_| with_private).map(|hash| format!("private/{hash}.json"));
    let sets = Vec::from_iter(
        [root["public"].clone()].into_iter().chain(private_key.iter().flat_map(|key| lines(&objects[key]))),
    );
    let types = |set: &Value| Vec::from_iter(set["types"].as_object().unwrap().values().cloned());
    let schemas = sets
        .iter()
        .flat_map(types)
        .map(|listed| format!("schemas/{}.json", listed["schema"].as_str().unwrap()));
    let mut keys = Vec::from_iter(BTreeSet::from_iter(schemas));
    for set in &sets {
        types(set)
            .iter()
            .chain([&set["files"]])
            .for_each(|tree| reach_node(objects, &tree["root"], &mut keys));
    }
    keys.into_iter().chain(private_key).chain([root_key]).collect()
}

/// Checks the pack of each version in turn, and then the copy that they make.
async fn check_packs(site: &Site, sets: &str) {
    let (objects, with_private) = (site.calls.contents().await, sets == "all");
    let mut copy: Objects = objects
        .clone()
        .into_iter()
        .filter(|(key, _)| key.starts_with("collections/") || key.starts_with("files/"))
        .collect();
    let (mut base, mut held) = (String::new(), Vec::new());
    for entry in site.get(&format!("{C}/log")).await.expect(200)["entries"].as_array().unwrap() {
        let version = entry["versionHash"].as_str().unwrap();
        let reply = site.get(&format!("{C}/versions/{version}/pack?sets={sets}&base={base}")).await;
        let stated = ["content-type", "x-underlay-version", "x-underlay-base", "x-underlay-sets"]
            .map(|name| header(&reply, name));
        assert_eq!(stated, ["application/x-tar", version, &base, sets]);
        let (pack, reached) = (untar(&reply.bytes), reach(&objects, version, with_private));
        assert!(pack.iter().all(|(key, bytes)| objects[key] == bytes));
        // These go with whatever names them, new or not.
        let is_news = |key: &&String| {
            !held.contains(*key) || !["records/", "private/"].iter().any(|kind| key.starts_with(kind))
        };
        let sent: Vec<_> = pack.iter().map(|(key, _)| key).filter(is_news).collect();
        assert_eq!(sent, Vec::from_iter(reached.iter().filter(|key| !held.contains(*key))));
        copy.extend(pack);
        (base, held) = (version.to_owned(), reached);
    }
    let reports = verify(&Repository::with_shape(Store::new(Memory::from(copy)), DEEP)).await.unwrap();
    assert_eq!(
        (&reports[0].problem, reports[0].head.as_ref().unwrap().private_set_absent),
        (&None, !with_private)
    );
}

async fn packs_hold_what_their_base_lacks(mode: Mode) {
    let site = mode.start_with(Settings::default(), DEEP).await;
    // With this seed no leaf goes whole from one set to the other, which a pack would send again.
    publish(&site, 200, 3, 1).await;
    for round in 0..2 {
        let mut records = Vec::new();
        for n in round * 30..30 + round * 2 {
            let data = reference(&add_file(&site, C, &format!("file {n}")).await);
            records.push(json!({ "id": format!("f{n}"), "type": "B", "data": data, "private": n % 5 == 0 }));
        }
        site.push(C, json!({}), &ndjson(records)).await.expect(201);
    }
    check_packs(&site, "public").await;
    check_packs(&site, "all").await;
}

#[tokio::test]
async fn a_type_that_changes_sets_is_sent_only_to_whoever_lacks_it() {
    let site = Mode::Embedded.start_with(Settings::default(), DEEP).await;
    site.create("data", true).await;
    let records = ndjson((0..50).map(|n| json!({ "id": n.to_string(), "type": "T", "data": n })));
    site.push(C, json!({ "schemas": { "T": { "private": true } } }), &records).await.expect(201);
    site.push(C, json!({ "schemas": { "T": {} } }), "").await.expect(201);
    for (sets, has_nodes) in [("all", false), ("public", true)] {
        let pack = untar(&site.get(&format!("{C}/versions/latest/pack?base=1.0.0&sets={sets}")).await.bytes);
        assert_eq!(pack.iter().any(|(key, _)| key.starts_with("nodes/")), has_nodes);
    }
}

#[tokio::test]
#[ignore = "needs the shared data"]
async fn another_writers_repository_is_read_and_packed() {
    let shared = std::path::PathBuf::from(
        std::env::var_os("UNDERLAY_SHARED").expect("UNDERLAY_SHARED names the shared folder"),
    );
    let store = Store::new(Folder::new(shared.join("data/foreign-repository")));
    let (repository, objects) =
        (Repository::new(store.clone()), underlay_testkit::counting::Counting::new(store).contents().await);
    let id = repository.collections().await.unwrap().pop_first().unwrap();
    let hash = repository.read_head(id).await.unwrap().unwrap().version_hash;
    let view = Reader::new(repository, Reader::DEFAULT_CACHE_BYTES).view(hash, false).await.unwrap();
    let whole =
        async |bytes: underlay_store::ByteStream| bytes.try_collect::<Vec<_>>().await.unwrap().concat();

    let pack = untar(&whole(view.pack(None).await.unwrap()).await);
    assert!(pack.iter().all(|(key, bytes)| objects[key] == bytes));
    assert_eq!(
        Vec::from_iter(pack.into_iter().map(|(key, _)| key)),
        reach(&objects, &hash.to_string(), false)
    );
    let (records, canonical) =
        (lines(&whole(view.lines(&Default::default())).await), gunzip(&whole(view.gzipped(None)).await));
    let hashes = canonical
        .split_inclusive(|byte| *byte == b'\n')
        .map(|line| json!(underlay_protocol::RecordHash::of(line.trim_ascii_end())));
    assert!(hashes.eq(records.iter().map(|record| record["hash"].clone())));
    assert_eq!(records.len(), 4004);
}
