//! The commands that read, and the way back from an export.

use serde_json::json;
use underlay_protocol::FileHash;

use crate::publisher::{Publisher, records};

#[test]
fn an_export_pushes_back_to_the_same_version() {
    let publisher = Publisher::new();
    let file = format!("sha256:{}", FileHash::of(b"bytes"));
    publisher.write("files/f", "bytes");
    publisher.write(
        "in.ndjson",
        format!(r#"{{"id":"big","type":"T","data":{{"n":1e20,"f":{{"$file":"{file}"}}}}}}"#),
    );
    publisher.write("s.json", r#"{"T":{"properties":{"n":{"maximum":1e20},"f":{},"note":{}}},"Empty":{}}"#);
    publisher.write("m.json", r#"{"atoms":1e20}"#);
    publisher.write("README.md", "\u{feff}# Hello\n");
    let first = publisher
        .json("push @c in.ndjson --schemas s.json --files files --metadata m.json --readme README.md");
    assert_eq!(publisher.json("show @c")["metadata"]["readme"], "# Hello\n");
    publisher.json("export @c one");
    assert_eq!(publisher.json("push @copy one")["hash"], first["hash"]);

    // Each collection salts its private set, so here the exports are compared.
    publisher.write("in.ndjson", r#"{"id":"secret","type":"T","data":{"n":-1e20},"private":true}"#);
    publisher.json("push @c in.ndjson");
    publisher.json("export @c two");
    assert_eq!(publisher.json("push @c two --sync")["status"], "unchanged");
    publisher.json("push @copy two");
    let exported = publisher.run("export @copy").out;
    assert!(exported.ends_with("{\"n\":-1e20},\"private\":true}\n"), "{exported}");
    assert_eq!(exported, publisher.run("export @c").out);
    publisher.run("export @c two").expect(2, &["not empty"]);
}

#[test]
fn history_can_be_read_and_forked() {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", records(0..4, "old"));
    publisher.json("push @c in.ndjson -m first");
    publisher.write("in.ndjson", records(1..3, "old") + &records(3..5, "new"));
    publisher.json("push @c in.ndjson --sync");

    assert_eq!(publisher.json("log @c")["entries"][1]["message"], "first");
    assert_eq!(publisher.json("get @c T 3 --at 1.0.0")["data"], json!({"note": "old"}));
    assert_eq!(
        publisher.run("diff @c").out,
        "- T 0\n~ T 3\n+ T 4\nFrom v1.0.0 to v1.1.0: 1 added, 1 updated, 1 removed\n"
    );
    assert_eq!(
        publisher.json("diff @c")["changes"][2],
        json!({"change": "added", "type": "T", "id": "4", "data": {"note": "new"}})
    );
    assert_eq!(publisher.json("fork @c lab/other")["version"]["recordCount"], 4);
    assert_eq!(publisher.json("ls @")["collections"][1]["slug"], "other");
    assert_eq!(publisher.json("ls @other"), json!({"types": {"T": 4}}));
    publisher.run("get @c T 0").expect(5, &["hint:"]);
}

#[test]
fn verify_passes_a_sound_repository_only() {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", records(0..4, "x"));
    publisher.json("push @c in.ndjson");
    assert_eq!(publisher.json("verify data"), publisher.json("verify data/repository"));
    publisher.run("verify .").expect(5, &["no collections"]);
    std::fs::remove_dir_all(publisher.path("data/repository/bodies")).unwrap();
    assert!(publisher.run("verify data").expect(8, &[]).out.starts_with("FAILED  lab/c"));
}
