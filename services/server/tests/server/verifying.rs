//! `verify` accepts sound repositories, ours and others', and names what is wrong with the rest.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::json;
use underlay_engine::Settings;
use underlay_protocol::{
    FileHash, NodeHash, RecordHash, Root, Semver, Set, TypeTree,
    json::to_canonical,
    log::{SigningKey, Statement},
    tree::{LeafBuilder, Tree, trailing_zeros},
};
use underlay_repository::{
    Repository, gzip, keys,
    verify::{Report, verify},
};
use underlay_store::{Folder, Memory, Store};
use underlay_testkit::records::{id, lines};

use crate::host::{C, Host, items, ndjson};

type Objects = BTreeMap<String, Bytes>;

async fn report(objects: Objects) -> Report {
    verify(&Repository::new(Store::new(Memory::from(objects)))).await.unwrap().remove(0)
}

/// Two versions, with every kind of object.
async fn sound() -> Objects {
    let host = Host::with_collection(Settings::default()).await;
    let file = FileHash::of(b"scan");
    host.put_file(C, file, "scan").await.expect(201);
    let unusual = ndjson([
        json!({ "id": "large", "type": "Item", "data": { "text": "x".repeat(70_000), "scan": { "$file": format!("sha256:{file}") } } }),
        json!({ "id": "hidden", "type": "Item", "private": true, "data": { "n": 1e20 } }),
    ]);
    host.push(C, items(), &(lines(0..2500, 0) + &unusual)).await.expect(201);
    host.push(C, json!({}), &lines([1], 1)).await.expect(201);
    host.calls.contents().await.into_iter().filter(|(key, _)| !key.starts_with("_underlay/")).collect()
}

#[tokio::test]
async fn any_object_that_is_damaged_or_missing_is_named() {
    let objects = sound().await;
    let found = report(objects.clone()).await;
    assert_eq!((found.problem, found.versions, found.head.unwrap().records), (None, 2, 2502));
    for (key, bytes) in objects.iter().filter(|(key, _)| !key.ends_with("collection.json")) {
        let mut flipped = bytes.to_vec();
        flipped[bytes.len() * 2 / 3] ^= 1;
        // Without its only private set this would be a sound public-only copy.
        let removal = (!key.starts_with("private/")).then_some(None);
        for replacement in
            [Some(flipped.into()), Some(bytes.slice(..bytes.len() - 1))].into_iter().chain(removal)
        {
            let mut changed = objects.clone();
            changed.remove(key);
            changed.extend(replacement.map(|bytes| (key.clone(), bytes)));
            let problem = report(changed).await.problem.unwrap_or_else(|| panic!("{key} passed"));
            assert!(
                problem.starts_with(key) || key.ends_with("head.json") && problem.starts_with("collections/"),
                "{key}: {problem}"
            );
        }
    }
}

#[tokio::test]
async fn a_leaf_with_right_hashes_but_wrong_boundaries_is_refused() {
    let mut objects = sound().await;
    let repository = Repository::new(Store::new(Memory::from(objects.clone())));
    let collection = repository.collections().await.unwrap().pop_first().unwrap();
    let entry = repository.read_entry(collection, 2).await.unwrap();
    let schema = repository.read_root(entry.version_hash).await.unwrap().public.types["Item"].schema;

    // One leaf that runs on past a key which should have closed it.
    let (mut builder, mut body) = (LeafBuilder::default(), String::new());
    for id in [(0..).map(id).find(|id| trailing_zeros(id) >= 10).unwrap(), "z".into()] {
        let record = format!("{{\"id\":\"{id}\",\"type\":\"Item\",\"data\":{{}}}}");
        builder.push(&id, Some(&RecordHash::of(record.as_bytes())), record.len() as u64);
        body += &(record + "\n");
    }
    let leaf = builder.take().unwrap();
    let hash: NodeHash = leaf.hash();
    let types =
        [("Item".parse().unwrap(), TypeTree { schema, tree: Tree::from(&leaf.as_child(hash)) })].into();
    let root = Root::new(None, Set { types, files: Tree::default() }, None);
    let semver = Semver { major: 1, minor: 2, patch: 0 };
    let third = SigningKey::from_seed([7; 32]).sign(Statement {
        seq: 3,
        prev: Some(entry.hash()),
        version_hash: root.hash(),
        semver,
        base_semver: Some(entry.semver),
        ..(*entry).clone()
    });
    objects.extend([
        (keys::node(&hash), gzip::deflate_leaf(&leaf).into()),
        (keys::body(&hash), gzip::deflate(body.as_bytes()).into()),
        (keys::root(&root.hash()), to_canonical(&root).into()),
        (keys::log_entry(collection, 3), to_canonical(&third).into()),
        (keys::head(collection), to_canonical(&third.head()).into()),
    ]);
    let found = report(objects).await;
    assert_eq!(
        (found.versions, found.problem),
        (2, Some(format!("nodes/{hash}: the leaf runs past a boundary")))
    );
}

#[tokio::test]
#[ignore = "needs the shared test data"]
async fn another_implementations_repository_verifies() {
    let shared = std::path::PathBuf::from(
        std::env::var_os("UNDERLAY_SHARED").expect("UNDERLAY_SHARED names the shared folder"),
    );
    let reports = verify(&Repository::new(Store::new(Folder::new(shared.join("data/foreign-repository")))))
        .await
        .unwrap();
    let [Report { problem: None, versions: 2, head: Some(head), .. }] = &reports[..] else {
        panic!("{reports:?}")
    };
    assert_eq!(head.records, 4004);
}
