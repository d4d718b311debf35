//! Only changes travel, and nothing is lost or revealed unless a flag says so.

use serde_json::json;
use underlay_protocol::FileHash;

use crate::{
    proxy::{Traffic, interpose},
    publisher::{Publisher, Ran, records},
};

#[test]
fn two_rows_with_one_id_are_refused_with_both_places() {
    let publisher = Publisher::new();
    publisher.write("a.csv", "id,note\n7,\"two\nlines\"\n8,x\n");
    publisher.write("b.json", r#"[{"id":9},{"id":8}]"#);
    publisher
        .run("push @c a.csv b.json --type T --id id")
        .expect(3, &["b.json:1 (item 2)", "\"8\" is also at a.csv:4"]);
}

#[test]
fn sync_sends_the_difference_within_its_types() {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", records(0..100, "old") + &records(0..5, "other").replace("\"T\"", "\"U\""));
    publisher.json("push @c in.ndjson");
    publisher.write("in.ndjson", records((2..97).rev(), "old") + &records([1, 200], "new"));
    assert_eq!(publisher.json("push @c in.ndjson --dry-run")["input"]["deleted"], 0);
    let synced = publisher.json("push @c in.ndjson --sync");
    assert_eq!(synced["changes"], json!({"added": 1, "updated": 1, "removed": 4}));
    assert_eq!((&synced["sent"]["lines"], &synced["recordCount"]), (&6.into(), &102.into()));
}

#[test]
fn losing_much_needs_a_flag() {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", records(0..10, "x"));
    publisher.json("push @c in.ndjson");
    publisher.write("s.json", r#"{"U":{"type":"object"}}"#);
    assert_eq!(publisher.json("push @c --schemas s.json")["recordCount"], 10);

    publisher.write("empty.ndjson", "");
    publisher.run("push @c in.ndjson empty.ndjson --sync").expect(3, &["empty.ndjson"]);
    publisher.write("in.ndjson", records(0..4, "x"));
    publisher.run("push @c in.ndjson --sync").expect(4, &["6 of the 10", "--allow-mass-delete"]);
    assert_eq!(publisher.json("push @c in.ndjson --sync --allow-mass-delete")["recordCount"], 4);
    assert_eq!(publisher.json("push @c --remove-type T")["recordCount"], 0);
}

fn marked(lines: String, private: bool) -> String {
    lines.replace("{\"id\"", &format!("{{\"private\":{private},\"id\""))
}

fn seen_by_anyone(publisher: &Publisher) -> usize {
    Ran::of(&mut publisher.anonymous("export @c")).expect(0, &[]).out.lines().count()
}

#[test]
fn a_dump_without_flags_does_not_publish_private_records() {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", records(0..1, "x") + &marked(records(1..3, "x"), true));
    publisher.json("push @c in.ndjson --public");
    publisher.write("in.ndjson", records(0..2, "x") + &records(2..3, "changed"));
    publisher.run("push @c in.ndjson --sync").expect(0, &["kept 2 private records"]);
    assert_eq!(publisher.json("get @c T 2")["data"]["note"], "changed");
    assert_eq!(seen_by_anyone(&publisher), 1);

    publisher.write("flagged.ndjson", marked(records(1..2, "x"), false));
    publisher.run("push @c flagged.ndjson").expect(4, &["--make-public"]);
    publisher.write("flagged.ndjson", marked(records(1..2, "x"), true));
    publisher.run("push @c flagged.ndjson --type V --id id").expect(3, &["private record line"]);
    publisher.json("push @c in.ndjson --make-public");
    assert_eq!(seen_by_anyone(&publisher), 3);
}

#[test]
fn forgetting_to_say_private_does_not_publish_new_records() {
    let publisher = Publisher::new();
    publisher.write("in.csv", "id,diagnosis\n1,flu\n");
    publisher.json("push @c in.csv --type Patient --id id --private --public");
    publisher.write("in.csv", "id,diagnosis\n1,flu\n2,cold\n");
    publisher.json("push @c in.csv --type Patient --id id");
    assert!(!Ran::of(&mut publisher.anonymous("show @c --schemas")).expect(0, &[]).out.contains("diagnosis"));

    publisher.write("in.ndjson", marked(records(5..7, "x"), true));
    publisher.json("push @c in.ndjson");
    publisher.write("in.ndjson", records(0..1, "x"));
    publisher.run("push @c in.ndjson").expect(4, &["every record of type T is private", "--private"]);
    publisher.write("in.ndjson", marked(records(0..1, "x"), true).replace("private", "Private"));
    publisher.run("push @c in.ndjson").expect(3, &["in.ndjson:1", "would be ignored"]);
    assert_eq!(seen_by_anyone(&publisher), 0);

    // Once the type has a public record, wherever it sorts, unmarked ones are no surprise.
    publisher.write("in.ndjson", marked(records(9..10, "x"), false));
    publisher.json("push @c in.ndjson");
    publisher.write("in.ndjson", records(0..1, "x"));
    publisher.json("push @c in.ndjson");
    assert_eq!(seen_by_anyone(&publisher), 2);

    publisher.write("in.ndjson", marked(records(5..6, "x"), false) + &records(6..7, "x"));
    publisher.run("push @c in.ndjson").expect(4, &["2 private record(s) public"]);
    publisher.run("push @c in.ndjson --make-public --dry-run").expect(0, &["2 private records public"]);
}

#[test]
fn an_export_says_what_is_withheld_and_cannot_sync_it_away() {
    let (publisher, file) = (Publisher::new(), FileHash::of(b"scan"));
    publisher.write("scans/a", "scan");
    publisher.write(
        "in.ndjson",
        records(0..3, "x")
            + &json!({"id": "f", "type": "F", "data": {"$file": format!("sha256:{file}")}}).to_string(),
    );
    publisher.json("push @c in.ndjson --files scans");
    publisher.json("admin takedown record @c T 1");
    publisher.json(&format!("admin takedown file {} {file}", publisher.origin));
    publisher.run("export @c out").expect(0, &["withholds 1 record and 1 file"]);
    publisher.run("push @c out --sync").expect(2, &["a sync would delete them"]);
}

#[test]
fn an_id_that_would_lose_a_zero_is_refused() {
    let publisher = Publisher::new();
    publisher.write("in.jsonl", "{\"id\":7.0}\n{\"id\":1.10}\n");
    publisher.run("push @c in.jsonl --type T --id id").expect(3, &["in.jsonl:2", "write it as a string"]);
}

#[test]
fn a_private_type_turns_public_only_when_asked_and_keeps_marked_records() {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", records(0..2, "x") + &marked(records(2..3, "x"), true));
    publisher.write("s.json", r#"{"T":{"private":true}}"#);
    publisher.json("push @c in.ndjson --schemas s.json --public");
    assert_eq!(publisher.json("push @c in.ndjson")["status"], "unchanged");
    publisher.write("s.json", r#"{"T":{}}"#);
    publisher.run("push @c in.ndjson --schemas s.json").expect(4, &["private type T"]);
    publisher.json("push @c in.ndjson --schemas s.json --make-public");
    assert_eq!(seen_by_anyone(&publisher), 2);
}

#[test]
fn files_are_found_by_content_and_stay_private() {
    let publisher = Publisher::new();
    let line = |id| {
        json!({"id": id, "type": "T", "data": {"$file": format!("sha256:{}", FileHash::of(b"scan"))}})
            .to_string()
    };
    publisher.write("in.ndjson", line("a").replacen('{', "{\"private\":true,", 1));
    publisher.run("push @c in.ndjson --public").expect(3, &["in.ndjson:1", "--files"]);
    publisher.write("scans/any/name.png", "scan");
    publisher.write("scans/unused.png", "other");
    assert_eq!(publisher.json("push @c in.ndjson --public --files scans")["sent"]["files"], 1);
    publisher.write("in.ndjson", line("b").replacen('{', "{\"private\":false,", 1));
    publisher.run("push @c in.ndjson").expect(4, &["private file"]);
    assert_eq!(publisher.json("push @c in.ndjson --files scans --make-public")["sent"]["files"], 0);
}

#[test]
fn a_small_update_decides_the_same_without_the_manifest() {
    for plain in [false, true] {
        let mut publisher = Publisher::new();
        let all_private = marked(records(0..5, "x"), true).replace("\"T\"", "\"U\"");
        publisher
            .write("in.ndjson", records(10..5000, "x") + &marked(records(0..10, "x"), true) + &all_private);
        publisher.json("push @c in.ndjson --public");
        let traffic = interpose(&mut publisher, Traffic { plain, ..Traffic::default() });

        // More keys than one lookup takes.
        publisher.write("in.ndjson", records(10..1100, "x") + &records([3, 4999, 9999], "new"));
        let input = &publisher.json("push @c in.ndjson")["input"];
        assert_eq!([&input["added"], &input["updated"], &input["unchanged"]], [1, 2, 1090]);
        assert_eq!(seen_by_anyone(&publisher), 4991);

        publisher.write("in.ndjson", records([7777], "only new, among public records"));
        assert_eq!(publisher.json("push @c in.ndjson")["changes"]["added"], 1);
        publisher
            .write("in.ndjson", records([7777], "only new, among private ones").replace("\"T\"", "\"U\""));
        publisher.run("push @c in.ndjson").expect(4, &["--make-public"]);
        publisher.write("in.ndjson", marked(records([4], "x"), false));
        publisher.run("push @c in.ndjson").expect(4, &["--make-public"]);
        publisher.write("in.ndjson", records([20, 20], "twice"));
        publisher.run("push @c in.ndjson").expect(3, &["is also at"]);
        assert_eq!(traffic.lock().manifest_pages > 0, plain);
    }
}
