//! JSON in its forms, compression, folders and ids.

use std::{fs::File, io::Write};

use serde_json::json;

use crate::publisher::{Publisher, Ran, records};

const LINES: &str = "{\"k\":1,\"v\":\"é ] \\\"\"}\n{\"k\":2,\"v\":[{}]}\n";

#[test]
fn every_form_of_the_same_objects_is_one_version() {
    let publisher = Publisher::new();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(LINES.as_bytes()).unwrap();
    let objects: Vec<serde_json::Value> = LINES.lines().map(|line| line.parse().unwrap()).collect();
    let forms = [
        ("a.jsonl", LINES.into()),
        ("windows.jsonl", format!("\u{feff}\r\n{}  ", LINES.replace('\n', "\r\n")).into_bytes()),
        ("utf16.jsonl", format!("\u{feff}{LINES}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("array.json", format!("{:#}", json!(objects)).into_bytes()),
        ("pretty.json", format!("{:#}\n{:#}", objects[1], objects[0]).into_bytes()),
        ("a.jsonl.gz", gzip.finish().unwrap()),
        ("unnamed", zstd::encode_all(LINES.as_bytes(), 1).unwrap()),
    ];
    for (index, (name, content)) in forms.iter().enumerate() {
        publisher.write(name, content);
        let pushed = publisher.json(&format!("push @c {name} --type T --id k --sync"));
        assert_eq!(pushed["status"], if index == 0 { "published" } else { "unchanged" }, "{name}");
    }
    publisher.write("parts/1.json", objects[0].to_string());
    publisher.write("parts/deeper/2.ndjson", objects[1].to_string());
    publisher.write("parts/notes.txt", "not data");
    assert_eq!(publisher.json("push @c parts --type T --id k --sync")["input"]["unchanged"], 2);
    let piped = Ran::of(
        publisher
            .command("push @c - --type T --id k")
            .stdin(File::open(publisher.path("a.jsonl.gz")).unwrap()),
    );
    assert!(piped.expect(0, &["2 unchanged"]).out.starts_with("Nothing to change"));
}

#[test]
fn a_file_that_is_cut_short_publishes_nothing() {
    let publisher = Publisher::new();
    let whole = zstd::encode_all(records(0..500, "x").as_bytes(), 1).unwrap();
    publisher.write("cut.zst", &whole[..whole.len() - 5]);
    publisher.run("push @c cut.zst").expect(3, &["cut.zst", "cut short"]);
    publisher.write("cut.json", "[{\"k\":1},\n{\"k\":2}");
    publisher.run("push @c cut.json --type T --id k").expect(3, &["cut.json", "never closed"]);
    publisher.run("show @c").expect(5, &[]);
}

#[test]
fn a_long_fraction_keeps_its_exact_value() {
    let publisher = Publisher::new();
    publisher.write("a.jsonl", r#"{"k":"json","v":1.5777777777770001}"#);
    publisher.write("b.csv", "k,v\ncsv,1.5777777777770001\n");
    publisher.json("push @c a.jsonl b.csv --type T --id k");
    assert_eq!(publisher.run("export @c").out.matches(r#""v":1.5777777777770001}"#).count(), 2);
}

#[test]
fn an_integer_above_2_to_the_53_is_refused_with_advice() {
    let publisher = Publisher::new();
    publisher.write("a.jsonl", "{\"k\":1}\n\n{\"k\":2,\"tweet\":{\"id\":9007199254740993}}\n");
    publisher
        .run("push @c a.jsonl --type T --id k")
        .expect(3, &["a.jsonl:3: field /tweet/id", "hint:", "quotation marks"]);
}

#[test]
fn a_dry_run_lists_every_problem_and_changes_nothing() {
    let publisher = Publisher::new();
    publisher.write("s.json", r#"{"T":{"properties":{"note":{"type":"number"}}}}"#);
    publisher.write("in.ndjson", records(0..30, "text"));
    let ran = publisher
        .run("push @c in.ndjson --schemas s.json --dry-run")
        .expect(3, &["in.ndjson:30: field /note", "30 new"]);
    assert_eq!(ran.err.matches("field /note").count(), 30);
    assert_eq!(publisher.json("push @c in.ndjson --dry-run")["input"]["added"], 30);
    publisher.run("show @c").expect(5, &[]);
}

#[test]
fn a_new_field_needs_a_decision() {
    let publisher = Publisher::new();
    publisher.write("a.jsonl", r#"{"k":1}"#);
    publisher.run("push @c a.jsonl --type T --id k").expect(0, &["inferred a schema for T"]);
    assert_eq!(publisher.json("show @c --schemas"), publisher.json("schema infer a.jsonl --type T"));
    publisher.write("a.jsonl", r#"{"k":1,"extra":true}"#);
    publisher.run("push @c a.jsonl --type T --id k").expect(3, &["/extra", "--add-fields"]);
    assert_eq!(
        publisher.json("push @c a.jsonl --type T --id k --strip-unknown-fields")["status"],
        "unchanged"
    );
    assert_eq!(publisher.json("push @c a.jsonl --type T --id k --add-fields")["semver"], "v2.0.0");
}
