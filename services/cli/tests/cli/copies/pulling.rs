//! Clones of a real server's collections.

use std::{fs, os::unix::fs::PermissionsExt, sync::Arc};

use axum::{body::Body, extract::Request, response::IntoResponse};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::json;
use underlay_protocol::FileHash;

use super::objects;
use crate::{
    publisher::{Publisher, Ran, records},
    shared::assert_oracle_accepts,
};

/// A public collection `c` of two versions, with every kind of object. Returns the hash of its public file.
pub fn publish(publisher: &Publisher) -> FileHash {
    let reference = |content: &str| json!({"$file": format!("sha256:{}", FileHash::of(content.as_bytes()))});
    let scan = "scan".repeat(100_000);
    publisher.write("files/scan", &scan);
    publisher.write("files/secret", "secret");
    let large =
        json!({"id": "large", "type": "T", "data": {"note": "x".repeat(70_000), "file": reference(&scan)}});
    let hidden = json!({"id": "hidden", "type": "T", "private": true, "data": {"n": 1e20, "file": reference("secret")}});
    publisher.write("s.json", r#"{"T":{}}"#);
    publisher.write("in.ndjson", format!("{}{large}\n{hidden}\n", records(0..5000, "old")));
    publisher.json("push @c in.ndjson --schemas s.json --files files --public -m first");
    publisher.write("in.ndjson", records([7, 5000], "new"));
    publisher.json("push @c in.ndjson");
    FileHash::of(scan.as_bytes())
}

/// What went through a relay.
#[derive(Default)]
struct Relayed {
    /// Answers break off once this many bytes of them are through, and later ones at once.
    allowance: Option<usize>,
    /// The path and body of each pack and file.
    answers: Vec<(String, Vec<u8>)>,
}

fn relay(publisher: &mut Publisher) -> Arc<Mutex<Relayed>> {
    let relayed = Arc::new(Mutex::new(Relayed::default()));
    let shared = relayed.clone();
    crate::proxy::stand_in(publisher, move |http, server, request: Request| {
        let relayed = shared.clone();
        async move {
            let (head, _) = request.into_parts();
            let answer =
                http.get(format!("{server}{}", head.uri)).headers(head.headers).send().await.unwrap();
            let (status, mut body) = (answer.status(), answer.bytes().await.unwrap());
            let (mut relayed, len) = (relayed.lock(), body.len());
            if !head.uri.path().ends_with("/log") {
                if let Some(allowance) = &mut relayed.allowance {
                    body.truncate(*allowance);
                    *allowance -= body.len();
                }
                relayed.answers.push((head.uri.path().into(), body.to_vec()));
            }
            // The pause lets what came before the break be sent.
            let breaks = stream::iter((body.len() < len).then_some("cut")).then(async |cut| {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                Err(cut)
            });
            (status, Body::from_stream(stream::iter([Ok(body)]).chain(breaks))).into_response()
        }
    });
    relayed
}

fn keys_in(pack: &[u8]) -> Vec<String> {
    let mut archive = tar::Archive::new(pack);
    let entries = archive.entries().unwrap().map_while(Result::ok);
    entries.map(|entry| entry.path().unwrap().display().to_string()).collect()
}

fn mode(publisher: &Publisher, name: &str) -> u32 {
    publisher.path(name).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn an_owner_gets_the_servers_objects_and_anyone_else_the_public_ones() {
    let publisher = Publisher::new();
    publish(&publisher);
    publisher.run("clone @c").expect(0, &["pinned the signing key"]);
    let all = objects(&publisher.path("c"));
    assert!(all.keys().eq(objects(&publisher.path("data/repository")).keys()));
    assert_eq!(mode(&publisher, "c"), 0o700);
    assert_eq!(publisher.json("verify c"), publisher.json("verify data"));

    Ran::of(&mut publisher.anonymous("clone @c anyone")).expect(0, &[]);
    publisher.json("clone @c chosen --public-only");
    let public = objects(&publisher.path("anyone"));
    assert!(public == objects(&publisher.path("chosen")));
    let lacking =
        all.keys().filter(|key| !public.contains_key(*key)).map(|key| key.split('/').next().unwrap());
    assert_eq!(Vec::from_iter(lacking), ["bodies", "files", "nodes", "nodes", "private"]);
    assert!(publisher.run("verify anyone").expect(0, &[]).out.contains("public set only"));
    publisher.run("verify anyone --all-sets").expect(8, &[]);

    // Neither kind of clone turns into the other.
    publisher.write("in.ndjson", records([8], "new"));
    publisher.json("push @c in.ndjson");
    Ran::of(&mut publisher.anonymous("pull c")).expect(5, &["takes a token"]);
    assert_eq!(publisher.json("pull anyone")["withPrivate"], false);
    assert_eq!(publisher.json("pull c")["newVersions"], 1);
    assert!(publisher.run("pull c").expect(0, &[]).out.contains("up to date at v1.2.0"));
}

#[test]
fn a_token_for_something_else_gets_the_public_set() {
    let publisher = Publisher::new();
    publish(&publisher);
    publisher.json("admin collection create @other");
    let token = publisher.run("admin token create @other --role read").expect(0, &[]).out;
    Ran::of(publisher.anonymous("clone @c").env("UNDERLAY_TOKEN", token.trim())).expect(0, &[]);
    assert!(!publisher.path("c/private").exists());
    assert_eq!(publisher.json("status c")["withPrivate"], false);
}

#[test]
fn a_withheld_record_ends_a_clone_before_its_version() {
    let publisher = Publisher::new();
    publish(&publisher);
    publisher.json("admin takedown record @c T 5000");
    publisher.run("clone @c").expect(5, &["withholds a record of v1.1.0"]);
    assert_eq!(publisher.json("verify c")["collections"][0]["head"]["semver"], "v1.0.0");
}

#[test]
fn a_clone_goes_only_where_nothing_is_lost() {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", records([1], "x"));
    publisher.json("push @c in.ndjson");
    publisher.json("push @other in.ndjson");
    publisher.run("clone @c data").expect(2, &["not empty"]);
    publisher.run("clone @absent new").expect(5, &[]);
    assert!(!publisher.path("new").exists());
    publisher.run("pull data").expect(5, &["not a clone"]);
    publisher.json("clone @c");
    publisher.run("clone @other c").expect(8, &["this is a clone of"]);
    publisher.run("clone @c new --trust-key 0123456789abcdef").expect(8, &["changed keys", "--trust-key"]);
    let lock = fs::File::open(publisher.path("c/_underlay/lock")).unwrap();
    lock.lock().unwrap();
    publisher.run("pull c").expect(6, &["another command"]);
}

#[test]
fn a_pull_after_a_one_record_change_moves_one_leaf_and_its_path() {
    let mut publisher = Publisher::new();
    publish(&publisher);
    let relayed = relay(&mut publisher);
    publisher.json("clone @c");
    publisher.write("in.ndjson", records([4000], "newer"));
    let direct = publisher.direct_origin();
    publisher.json(&format!("push {direct}/lab/c in.ndjson"));
    let before = objects(&publisher.path("c"));
    relayed.lock().answers.clear();
    publisher.json("pull c");

    let [(_, pack)] = &relayed.lock().answers[..] else { panic!("there was more than one pack") };
    let moved = keys_in(pack);
    let kinds = Vec::from_iter(moved.iter().map(|key| key.split('/').next().unwrap()));
    // The unchanged private set is always sent.
    assert_eq!(kinds, ["nodes", "nodes", "bodies", "private", "roots"]);
    assert!(before.keys().filter(|key| key.starts_with("bodies/")).count() > 5);
    assert_eq!(objects(&publisher.path("c")).len(), before.len() + 5);
}

#[test]
fn an_interrupted_clone_fetches_nothing_twice() {
    let mut publisher = Publisher::new();
    publish(&publisher);
    let relayed = relay(&mut publisher);
    publisher.json("clone @c whole");
    let whole = std::mem::take(&mut relayed.lock().answers);

    // First in the middle of the first pack, then in the middle of the large file.
    relayed.lock().allowance = Some(whole[0].1.len() * 2 / 3);
    publisher.run("clone @c").expect(7, &["broke off", "carries on"]);
    let held = objects(&publisher.path("c"));
    assert!(
        held.keys().any(|key| key.starts_with("bodies/"))
            && !held.keys().any(|key| key.starts_with("roots/"))
    );
    *relayed.lock() = Relayed { allowance: Some(whole[0].1.len() + 1000), answers: Vec::new() };
    publisher.run("clone @c").expect(7, &[]);
    let again = keys_in(&relayed.lock().answers[0].1);
    assert!(again.iter().all(|key| !held.contains_key(key) || key.starts_with("schemas/")), "{again:?}");
    relayed.lock().allowance = None;
    publisher.json("clone @c");

    assert!(objects(&publisher.path("c")) == objects(&publisher.path("whole")));
    let bytes_of_files = |answers: &[(String, Vec<u8>)]| -> usize {
        answers.iter().filter(|(path, _)| path.contains("/files/")).map(|(_, body)| body.len()).sum()
    };
    assert_eq!(bytes_of_files(&relayed.lock().answers), bytes_of_files(&whole));
    assert_eq!(relayed.lock().answers.iter().filter(|(path, _)| *path == whole[0].0).count(), 1);
}

#[test]
fn a_resumed_clone_does_not_rely_on_what_the_first_try_left() {
    let mut publisher = Publisher::new();
    publish(&publisher);
    let relayed = relay(&mut publisher);
    relayed.lock().allowance = Some(200_000);
    publisher.run("clone @c").expect(7, &[]);
    let body = objects(&publisher.path("c")).into_keys().find(|key| key.starts_with("bodies/")).unwrap();
    publisher.write(&format!("c/{body}"), "damaged");
    relayed.lock().allowance = None;
    publisher.json("clone @c");
    publisher.json("verify c");
}

#[test]
fn a_withheld_file_is_reported_and_fetched_once_it_is_released() {
    let publisher = Publisher::new();
    let (file, origin) = (publish(&publisher), &publisher.origin);
    publisher.json(&format!("admin takedown file {origin} {file} --reason order"));
    publisher.run("clone @c").expect(0, &[&format!("the server withholds the file {file}")]);
    for source in ["c", "@c"] {
        assert_eq!(
            publisher.json(&format!("verify {source}"))["collections"][0]["absentFiles"],
            json!([file])
        );
    }
    publisher.json(&format!("admin takedown lift {origin} {file}"));
    assert_eq!(publisher.json("pull c")["absentFiles"], json!({}));
    assert!(publisher.path(&format!("c/files/{file}")).exists());
}

#[test]
#[ignore = "needs the shared test data"]
fn the_oracle_accepts_clones() {
    let publisher = Publisher::new();
    publish(&publisher);
    for (line, records) in
        [("clone @c all", "5003 records"), ("clone @c public --public-only", "5002 records")]
    {
        publisher.json(line);
        let dir = publisher.path(line.split(' ').nth(2).unwrap());
        assert!(assert_oracle_accepts(&dir).contains(records));
    }
}
