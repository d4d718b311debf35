//! Public data sets, from the folder that `UNDERLAY_SHARED` names.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use crate::publisher::{Publisher, Ran};

pub fn shared(name: &str) -> PathBuf {
    let path = PathBuf::from(std::env::var_os("UNDERLAY_SHARED").expect("UNDERLAY_SHARED is set")).join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// Returns what it printed.
pub fn assert_oracle_accepts(repository: &Path) -> String {
    Ran::of(Command::new("node").arg(shared("tools/oracle.mjs")).arg("check").arg(repository))
        .expect(0, &[])
        .out
}

fn push(publisher: &Publisher, line: &str, file: &str) -> serde_json::Value {
    Ran::of(publisher.command(line).arg("--json").arg(shared(file))).expect(0, &[]).out.parse().unwrap()
}

#[test]
#[ignore = "needs the shared test data"]
fn crossref_has_the_known_hash_and_the_oracle_accepts_the_repository() {
    let publisher = Publisher::new();
    publisher.write("s.json", r#"{"Work":{"type":"object"}}"#);
    let pushed =
        push(&publisher, "push @c --type Work --id DOI --schemas s.json", "data/crossref-works.jsonl");
    assert_eq!(pushed["hash"], "ulv2:78d9ff5b9a610daddd5d8f86e89047acefc2fc735f8a5b37daa26a7f79bb4ec3");
    assert_oracle_accepts(&publisher.path("data/repository"));
}

#[test]
#[ignore = "needs the shared test data"]
fn each_file_publishes_with_one_command_and_then_sends_nothing() {
    let publisher = Publisher::new();
    for (file, id, records) in [
        ("crossref-works.jsonl", "DOI", 1000),
        ("tate-artists.csv", "id", 3532),
        ("countries.json", "cca3", 250),
    ] {
        let (line, file) = (format!("push @{id} --type T --id {id}"), format!("data/{file}"));
        assert_eq!(push(&publisher, &line, &file)["recordCount"], records);
        let again = push(&publisher, &line, &file);
        assert_eq!((&again["status"], &again["sent"]["lines"]), (&"unchanged".into(), &0.into()));
    }
}

#[test]
#[ignore = "needs the shared test data"]
fn another_implementation_s_repository_verifies_imports_takes_a_push_and_clones() {
    let (publisher, foreign) = (Publisher::new(), shared("data/foreign-repository"));
    let verified = Ran::of(publisher.command("verify").arg(&foreign));
    assert!(verified.expect(0, &[]).out.contains("2 versions"));
    let imported =
        Ran::of(publisher.command("import").arg(&foreign).arg(format!("{}/lab/c", publisher.origin)));
    assert!(imported.expect(0, &[]).out.contains("lab/c (public): 2 versions, 4,004 records"));

    publisher.write("new.jsonl", r#"{"id":"new","type":"Note","data":{}}"#);
    assert_eq!(publisher.json("push @c new.jsonl")["semver"], "v1.1.0");
    let id = publisher.json("clone @c copy")["id"].take();
    let entry = format!("collections/{}/log/2.json", id.as_str().unwrap());
    let read = |repository: &Path| std::fs::read(repository.join(&entry)).unwrap();
    assert_eq!(read(&publisher.path("copy")), read(&foreign));
    for repository in ["copy", "data/repository"] {
        assert!(assert_oracle_accepts(&publisher.path(repository)).contains("4005 records"));
    }
}
