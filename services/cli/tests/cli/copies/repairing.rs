//! `verify` of folders, buckets and servers, and repair.

use std::fs;

use serde_json::Value;
use underlay_repository::{Repository, verify::verify};
use underlay_store::{Folder, Store};
use underlay_testkit::{counting::Counting, services::Services};

use super::{objects, pulling::publish};
use crate::publisher::{Publisher, Ran, records};

/// The keys that a failed verification names, sorted.
fn named(ran: Ran) -> Vec<String> {
    let report: Value = serde_json::from_str(&ran.expect(8, &[]).out).unwrap();
    let problems = report["collections"][0]["problems"].as_array().unwrap();
    let mut keys = Vec::from_iter(problems.iter().map(|problem| problem["key"].as_str().unwrap().to_owned()));
    keys.sort();
    keys
}

fn keys_under(publisher: &Publisher, dir: &str, prefixes: &[&str]) -> Vec<String> {
    let keys = objects(&publisher.path(dir)).into_keys();
    keys.filter(|key| prefixes.iter().any(|prefix| key.starts_with(prefix))).collect()
}

/// Removes every other one, and changes a byte of the rest.
fn spoil(publisher: &Publisher, dir: &str, keys: &[String]) {
    for (index, path) in keys.iter().map(|key| publisher.path(&format!("{dir}/{key}"))).enumerate() {
        let mut bytes = fs::read(&path).unwrap();
        let at = bytes.len() * 2 / 3;
        bytes[at] ^= 1;
        if index % 2 == 0 { fs::write(path, bytes) } else { fs::remove_file(path) }.unwrap();
    }
}

#[test]
fn every_bad_object_is_named_and_then_repaired() {
    let publisher = Publisher::new();
    publish(&publisher);
    publisher.json("clone @c");
    let sound = objects(&publisher.path("c"));
    let leaves = keys_under(&publisher, "c", &["bodies/", "files/", "schemas/"]);
    // All of them, too: each round of repair then brings the next level to light.
    let everything = Vec::from_iter(sound.keys().filter(|key| !key.ends_with("collection.json")).cloned());
    for source in ["data", "@c"] {
        spoil(&publisher, "c", &leaves);
        assert_eq!(named(publisher.run("verify c --json")), leaves);
        assert_eq!(
            publisher.json(&format!("verify c --repair-from {source}"))["repaired"].as_array().unwrap().len(),
            leaves.len()
        );
        spoil(&publisher, "c", &everything);
        publisher.json(&format!("verify c --repair-from {source}"));
        assert!(objects(&publisher.path("c")) == sound, "{source}");
    }
}

#[test]
fn repair_takes_nothing_unsound_and_never_rewrites_history() {
    let publisher = Publisher::new();
    publish(&publisher);
    publisher.json("clone @c");
    publisher.json("clone @c other");
    let bad = keys_under(&publisher, "c", &["files/", "records/"]);
    spoil(&publisher, "other", &bad);
    bad.iter().for_each(|key| fs::remove_file(publisher.path(&format!("c/{key}"))).unwrap());
    assert_eq!(named(publisher.run("verify c --repair-from other --json")), bad);
    assert_eq!(keys_under(&publisher, "c", &["files/", "records/"]), [""; 0]);

    // An older copy's head would hide the newest version.
    publisher.write("in.ndjson", records([1], "newest"));
    publisher.json("push @c in.ndjson");
    publisher.json("clone @c newer");
    let head = Vec::from_iter(
        keys_under(&publisher, "newer", &["collections/"])
            .into_iter()
            .filter(|key| key.ends_with("head.json")),
    );
    fs::remove_file(publisher.path(&format!("newer/{}", head[0]))).unwrap();
    assert_eq!(named(publisher.run("verify newer --repair-from other --json")), head);
    publisher.run("verify @c --repair-from other").expect(2, &["only a folder or a bucket"]);
}

#[test]
fn a_server_is_verified_through_its_url() {
    let publisher = Publisher::new();
    publish(&publisher);
    assert_eq!(publisher.json("verify @c"), publisher.json("verify data"));
    assert!(Ran::of(&mut publisher.anonymous("verify @c")).expect(0, &[]).out.contains("public set only"));
    publisher.run("verify @c --trust-key 0123456789abcdef").expect(8, &[]);
    let mut bad = keys_under(&publisher, "data/repository", &["files/"]);
    spoil(&publisher, "data/repository", &bad);
    for key in keys_under(&publisher, "data/repository", &["records/"]) {
        spoil(&publisher, "data/repository", std::slice::from_ref(&key));
        bad.push(key);
    }
    assert_eq!(named(publisher.run("verify @c --json")), bad);
    publisher.run("clone @c").expect(8, &["v1.0.0 is refused", &bad[2]]);
}

#[test]
fn one_version_can_be_verified_alone() {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", records([1], "old"));
    publisher.json("push @c in.ndjson");
    let old = keys_under(&publisher, "data/repository", &["bodies/"]);
    publisher.write("in.ndjson", records([1], "new"));
    publisher.json("push @c in.ndjson");
    publisher.json("push @other in.ndjson");
    spoil(&publisher, "data/repository", &old);
    for source in ["data --collection lab/c", "@c"] {
        assert_eq!(publisher.json(&format!("verify {source} --at latest"))["collections"][0]["versions"], 1);
        assert_eq!(named(publisher.run(&format!("verify {source} --at 1.0.0 --json"))), old);
        publisher.run(&format!("verify {source} --at 9.0.0")).expect(5, &["no version v9.0.0"]);
    }
    publisher.run("verify data --at latest").expect(2, &["--collection"]);
}

#[test]
fn a_servers_own_folder_may_not_lack_its_private_sets() {
    let publisher = Publisher::new();
    publish(&publisher);
    let private = keys_under(&publisher, "data/repository", &["private/"]);
    fs::remove_dir_all(publisher.path("data/repository/private")).unwrap();
    assert_eq!(named(publisher.run("verify data --json")), private);
}

#[test]
#[ignore = "needs MinIO"]
fn a_bucket_is_verified_and_repaired() {
    let (publisher, services) = (Publisher::new(), Services::shared());
    publish(&publisher);
    let (url, lost) =
        (services.store_url(), keys_under(&publisher, "data/repository", &["bodies/", "files/"]));
    publisher.runtime.block_on(async {
        let store = services.store_at(services.minio(), &url, Default::default()).await;
        for (key, bytes) in
            objects(&publisher.path("data/repository")).into_iter().filter(|(key, _)| !lost.contains(key))
        {
            store.put(&key, bytes.into()).await.unwrap();
        }
    });
    let run = |line: &str| {
        Ran::of(
            publisher.command(&line.replace("BUCKET", &url)).envs(services.aws_variables(services.minio())),
        )
    };
    assert_eq!(named(run("verify BUCKET --json")), lost);
    run("verify BUCKET --repair-from @c").expect(0, &[]);
    assert_eq!(run("verify BUCKET").expect(0, &[]).out, run("verify data").out);
    run("verify BUCKET/elsewhere").expect(5, &["no collections"]);
}

#[test]
fn what_versions_share_is_read_once() {
    let publisher = Publisher::new();
    publish(&publisher);
    publisher.json("fork @c lab/fork");
    let calls = Counting::new(Store::new(Folder::new(publisher.path("data/repository"))));
    let reports = publisher.runtime.block_on(verify(&Repository::new(calls.store()))).unwrap();
    assert_eq!(Vec::from_iter(reports.iter().map(|report| report.versions)), [2, 1]);
    let calls = calls.take();
    for prefix in ["bodies/", "files/", "schemas/"] {
        assert_eq!(
            calls.reads_under(prefix),
            keys_under(&publisher, "data/repository", &[prefix]).len(),
            "{prefix}"
        );
    }
}
