//! Commits made in a clone, pushing them, and reading a clone offline.

use std::fs;

use serde_json::json;
use underlay_protocol::FileHash;

use super::{objects, pulling::publish};
use crate::{
    proxy::{Traffic, interpose},
    publisher::{Publisher, Ran, records},
};

const SECRET: &str = r#"{"id":"secret","type":"T","data":{"note":"s"},"private":true}"#;

/// A collection `c` of ten public records, and its clone.
fn cloned() -> Publisher {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", records(0..10, "old"));
    publisher.json("push @c in.ndjson --public");
    publisher.json("clone @c");
    publisher
}

fn commit(publisher: &Publisher, lines: &str, flags: &str) -> serde_json::Value {
    publisher.write("in.ndjson", lines);
    publisher.json(&format!("commit -C c in.ndjson{flags}"))
}

#[test]
fn a_clone_reads_offline_as_its_server_does() {
    let publisher = Publisher::new();
    publish(&publisher);
    publisher.json("clone @c");
    Ran::of(&mut publisher.anonymous("clone @c anyone")).expect(0, &[]);
    for line in [
        "log SOURCE --json",
        "show SOURCE --json",
        "show SOURCE 1.0.0",
        "show SOURCE --schemas",
        "get SOURCE T large",
        "get SOURCE T 7 --at v1.0.0",
        "diff SOURCE --json",
        // More than a page.
        "diff SOURCE 1.1.0 1.0.0",
        "export SOURCE",
        "export SOURCE --type T --at 1.0.0",
    ] {
        let read = |source, command: fn(&Publisher, &str) -> std::process::Command| {
            Ran::of(&mut command(&publisher, &line.replace("SOURCE", source))).expect(0, &[]).out
        };
        assert!(read("c", Publisher::anonymous) == read("@c", Publisher::command), "{line}");
        assert!(read("anyone", Publisher::command) == read("@c", Publisher::anonymous), "{line}");
    }
    assert_eq!(publisher.json("export c here"), publisher.json("export @c there"));
    assert!(objects(&publisher.path("here")) == objects(&publisher.path("there")));
    publisher.run("get anyone T hidden").expect(5, &["no such record"]);
    publisher.run("show c 3.0.0").expect(5, &["no version v3.0.0"]);
    publisher.run("log data").expect(2, &["neither a clone nor a URL"]);
    fs::remove_dir_all(publisher.path("c/records")).unwrap();
    publisher.run("export c").expect(8, &["records/", "--repair-from"]);
}

#[test]
fn a_diff_of_many_pages_is_whole() {
    let publisher = cloned();
    commit(&publisher, &records(5..12_000, "new"), "");
    let diff = publisher.json("diff c");
    assert_eq!((&diff["added"], &diff["updated"]), (&json!(11_990), &json!(5)));
    assert_eq!(diff["changes"].as_array().unwrap().len(), 11_995);
}

#[test]
fn commits_are_made_offline_and_pushed_as_the_same_versions() {
    let mut publisher = Publisher::new();
    publish(&publisher);
    let traffic = interpose(&mut publisher, Traffic::default());
    publisher.json("clone @c");
    let requests = traffic.lock().tokens_seen;

    let file = FileHash::of(b"plan");
    publisher.write("files/plan", "plan");
    publisher.write("README.md", "# Read me");
    publisher.write("private.json", r#"{"T":{"private":true}}"#);
    // This drops the only reference to one file, and adds another.
    let large = json!({"id": "large", "type": "T", "data": {"file": {"$file": format!("sha256:{file}")}}});
    let made = [
        commit(&publisher, &format!("{}{large}\n{SECRET}", records(0..10, "old")), " --files files -m one"),
        commit(&publisher, &records(0..4000, "old"), " --sync --readme README.md"),
        publisher.json("commit -C c --schemas private.json"),
    ];
    assert_eq!(made[0]["changes"], json!({"added": 1, "updated": 2, "removed": 0}));
    assert_eq!(commit(&publisher, &records(0..9, "old"), "")["status"], "unchanged");
    assert_eq!(commit(&publisher, &records(0..9, "new"), " --dry-run")["input"]["updated"], 9);
    assert_eq!(publisher.json("status c")["unpushed"][0]["message"], "one");
    assert_eq!(publisher.json("get c T secret --at 1.2.0")["private"], true);
    assert_eq!(traffic.lock().tokens_seen, requests);
    assert_eq!(publisher.json("push c --dry-run")["unpushed"].as_array().unwrap().len(), 3);

    let pushed = publisher.json("push c");
    for (made, pushed) in made.iter().zip(pushed["pushed"].as_array().unwrap()) {
        for member in ["semver", "hash", "changes", "recordCount", "fileCount"] {
            assert_eq!(made[member], pushed[member], "{member}");
        }
    }
    assert_eq!(pushed["sent"]["lines"], 3 + 1004);
    assert_eq!(publisher.json("show @c")["hash"], made[2]["hash"]);
    assert_eq!(publisher.json("status c")["unpushed"], json!([]));
    assert_eq!(publisher.json("verify c"), publisher.json("verify data"));
    assert_eq!(fs::read_dir(publisher.path("c/_underlay/commits")).unwrap().count(), 0);
    assert_eq!(publisher.json("push c")["status"], "unchanged");
}

#[test]
fn where_the_salt_is_not_known_the_trees_are_compared() {
    let publisher = cloned();
    let made = [commit(&publisher, SECRET, ""), commit(&publisher, &records([3], "new"), "")];
    let pushed = publisher.json("push c");
    assert_ne!(pushed["pushed"][0]["hash"], made[0]["hash"]);
    assert_eq!(pushed["semver"], "v1.2.0");
    assert_eq!(publisher.json("verify c"), publisher.json("verify data"));
    // Now it is known.
    assert_eq!(commit(&publisher, &records([4], "new"), "")["hash"], publisher.json("push c")["hash"]);
}

#[test]
fn an_empty_collection_and_an_anonymous_clone_take_commits_too() {
    let publisher = Publisher::new();
    let origin = publisher.origin.parse().unwrap();
    let client = underlay_client::Client::new(origin).unwrap().with_token(publisher.token()).unwrap();
    publisher.runtime.block_on(client.collection("lab", "c").create(true)).unwrap();
    Ran::of(&mut publisher.anonymous("clone @c")).expect(0, &[]);
    publisher.write("c/towns.csv", "code,name\n1,Agawam\n");
    let inside = |line| Ran::of(publisher.command(line).current_dir(publisher.path("c"))).expect(0, &[]);
    inside("commit . --type Town --id code");
    assert!(inside("commit . --type Town --id code").out.contains("Nothing to change"));
    commit(&publisher, SECRET, "");
    Ran::of(&mut publisher.anonymous("push c")).expect(5, &["no token"]);
    inside("push");
    assert_eq!(publisher.json("verify c"), publisher.json("verify data"));
}

#[test]
fn a_commit_has_the_guards_of_a_push() {
    let publisher = Publisher::new();
    publish(&publisher);
    publisher.json("clone @c");
    let refused = |lines: &str, flags: &str, code, words| {
        publisher.write("in.ndjson", lines);
        publisher.run(&format!("commit -C c in.ndjson{flags}")).expect(code, &[words]);
    };
    let revealing =
        json!({"id": "x", "type": "T", "data": {"$file": format!("sha256:{}", FileHash::of(b"secret"))}});
    refused(&records(0..3, "old"), " --sync", 4, "--allow-mass-delete");
    refused(r#"{"id":"hidden","type":"T","data":1,"private":false}"#, "", 4, "--make-public");
    refused(&revealing.to_string(), "", 4, "would make the private file");
    refused(&revealing.to_string().replace("sha256:2", "sha256:0"), "", 3, "--files");
    publisher.write("strict.json", r#"{"T":{"required":["note"]}}"#);
    refused(&records([1], "x"), " --schemas strict.json", 3, r#"already published T with id "hidden""#);
    assert_eq!(publisher.json("status c")["unpushed"], json!([]));
    assert_eq!(commit(&publisher, r#"{"id":"hidden","type":"T","data":1}"#, "")["input"]["keptPrivate"], 1);
    publisher.run("push c in.ndjson").expect(2, &["underlay commit"]);
    publisher.run("push c --make-public").expect(2, &["underlay commit"]);
    publisher.json("push c");
    assert_eq!(publisher.json("get @c T hidden")["private"], true);
}

#[test]
fn a_clone_without_the_private_set_cannot_reveal_or_drop_it() {
    let publisher = Publisher::new();
    publish(&publisher);
    publisher.json("clone @c --public-only");
    publisher.write("in.ndjson", format!("{SECRET}\n{}", r#"{"id":"hidden","type":"T","data":1}"#));
    publisher.run("commit -C c in.ndjson").expect(4, &["--drop-private"]);
    publisher.json("commit -C c in.ndjson --drop-private");
    publisher.run("push c").expect(4, &["the server holds the private set"]);
    assert_eq!(publisher.json("show @c")["semver"], "v1.1.0");

    // Without its own private record it is a clone of the public set again, whatever the token.
    publisher.write("in.ndjson", records([1], "new"));
    publisher.json("push @c in.ndjson");
    publisher.json("pull c --discard-commits");
    publisher.run("get c T hidden").expect(5, &[]);
    publisher.json("verify c");
    publisher.json("clone @c both");
    publisher.run("clone @c both --public-only").expect(2, &["holds private sets already"]);
}

#[test]
fn commits_that_the_server_has_moved_past_stay_until_they_are_discarded() {
    let publisher = cloned();
    commit(&publisher, &records([1], "ours"), "");
    publisher.write("in.ndjson", records([2], "theirs"));
    publisher.json("push @c in.ndjson");
    for line in ["push c", "pull c"] {
        publisher.run(line).expect(6, &["a new version, v1.1.0", "--discard-commits"]);
    }
    assert_eq!(publisher.json("get c T 1")["data"]["note"], "ours");
    assert_eq!(publisher.json("pull c --discard-commits")["newVersions"], 1);
    commit(&publisher, &records([1], "ours"), "");
    assert_eq!(publisher.json("push c")["semver"], "v1.2.0");
}

#[test]
fn a_commit_that_was_published_before_a_crash_is_not_pushed_again() {
    let publisher = cloned();
    commit(&publisher, SECRET, "");
    publisher.json("push @c in.ndjson");
    assert_eq!(publisher.json("push c")["status"], "unchanged");
    assert_eq!(publisher.json("status c")["head"]["semver"], "v1.1.0");
}

#[test]
fn a_server_that_builds_another_version_is_found_out() {
    let publisher = cloned();
    commit(&publisher, &records([1], "ours"), "");
    let saved = fs::read_dir(publisher.path("c/_underlay/commits")).unwrap().next().unwrap().unwrap().path();
    fs::write(saved.join("records.ndjson"), records([1], "altered")).unwrap();
    publisher.run("push c").expect(8, &["not the version that was committed here"]);
    assert_eq!(publisher.json("get c T 1")["data"]["note"], "ours");
}

#[test]
fn a_collection_imported_without_its_private_set_is_cloned_and_built_on() {
    let (first, publisher) = (Publisher::new(), Publisher::new());
    publish(&first);
    first.json("clone @c --public-only");
    Ran::of(publisher.command("import").arg(first.path("c")).arg(format!("{}/lab/c", publisher.origin)))
        .expect(0, &[]);
    publisher.json("clone @c");
    publisher.write("in.ndjson", SECRET);
    publisher.run("commit -C c in.ndjson").expect(4, &["--drop-private"]);
    commit(&publisher, SECRET, " --drop-private");
    // Its new server signs with a key of its own.
    publisher.run("push c").expect(8, &["v1.2.0 is published", "changed keys"]);
    let key = publisher.json("clone @c again")["pinned"][1]["publicKey"].clone();
    publisher.json(&format!("pull c --trust-key {}", key.as_str().unwrap()));
    assert_eq!(publisher.json("status c")["unpushed"], json!([]));
    for source in ["c", "again", "data", "@c"] {
        let report = &publisher.json(&format!("verify {source}"))["collections"][0];
        assert_eq!((&report["versions"], &report["publicOnlyVersions"]), (&json!(3), &json!(2)), "{source}");
    }
}

#[test]
fn a_commit_is_not_pushed_on_a_head_that_a_repair_brought() {
    let publisher = cloned();
    commit(&publisher, &records(3..4, "mine"), "");
    publisher.write("theirs.ndjson", r#"{"id":"3","type":"T","data":{"note":"s"},"private":true}"#);
    publisher.json("push @c theirs.ndjson");
    let head = objects(&publisher.path("c")).into_keys().find(|key| key.ends_with("head.json")).unwrap();
    publisher.write(&format!("c/{head}"), "damaged");
    publisher.json("verify c --repair-from @c");
    publisher.run("push c").expect(6, &[]);
    assert_eq!(publisher.json("get @c T 3")["private"], true);
}

#[test]
fn a_public_clone_stays_one_after_a_private_commit_is_discarded() {
    let publisher = cloned();
    Ran::of(&mut publisher.anonymous("clone @c open")).expect(0, &[]);
    publisher.write("in.ndjson", SECRET);
    publisher.json("commit -C open in.ndjson");
    publisher.json("push @c in.ndjson");
    Ran::of(&mut publisher.anonymous("pull open --discard-commits")).expect(0, &[]);
    publisher.run("get open T secret").expect(5, &[]);
}

#[test]
#[cfg(unix)]
fn a_clone_is_closed_to_others_before_anything_private_enters_it() {
    use std::os::unix::fs::PermissionsExt;
    let publisher = cloned();
    publisher.write("in.ndjson", SECRET);
    publisher.json("push @c in.ndjson");
    for (dir, lines) in [
        ("repaired", &["verify repaired --all-sets --repair-from @c"][..]),
        ("pulled", &["admin collection set @c --private", "pull pulled"]),
    ] {
        Ran::of(&mut publisher.anonymous(&format!("clone @c {dir}"))).expect(0, &[]);
        fs::set_permissions(publisher.path(dir), fs::Permissions::from_mode(0o755)).unwrap();
        lines.iter().for_each(|line| drop(publisher.json(line)));
        assert_eq!(fs::metadata(publisher.path(dir)).unwrap().permissions().mode() & 0o777, 0o700, "{dir}");
    }
}
