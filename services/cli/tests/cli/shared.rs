//! Public data sets, from the folder that `UNDERLAY_SHARED` names.

use std::{path::PathBuf, process::Command};

use crate::publisher::{Publisher, Ran};

pub fn shared(name: &str) -> PathBuf {
    let path = PathBuf::from(std::env::var_os("UNDERLAY_SHARED").expect("UNDERLAY_SHARED is set")).join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path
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
    Ran::of(
        Command::new("node")
            .arg(shared("tools/oracle.mjs"))
            .arg("check")
            .arg(publisher.path("data/repository")),
    )
    .expect(0, &[]);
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
fn another_implementation_s_repository_verifies() {
    let verified = Ran::of(Publisher::new().command("verify").arg(shared("data/foreign-repository")));
    assert!(verified.expect(0, &[]).out.contains("2 versions"));
}
