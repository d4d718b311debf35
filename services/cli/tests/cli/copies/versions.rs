//! The rules of section 5, which `verify` holds each version to.

use serde_json::{Value, json};
use underlay_protocol::log::Statement;

use super::{
    forge::{Forge, closing, empty, hash, key, record, statement, tree},
    host::{Cloner, Host},
};

const PRIVATE: &str = r#"{"private":true}"#;

async fn assert_problem(host: &Host, words: &str) {
    let problem = host.verify().await.problem.expect(words);
    assert!(problem.contains(words), "{words:?} is not in {problem:?}");
}

/// Records of type `T` in each set. The public ones are in two leaves, the first always the same.
fn both(public: &[&str], private: &[&str], salt: &str) -> Forge {
    let mut forge = Forge::default();
    let rows = [forge.leaf(&["a", &closing("b", 1)]), forge.leaf(public)];
    let (public, private) = (forge.node(1, &rows), forge.leaf(private));
    let (public, private) = (forge.set(tree(&public)), forge.set(tree(&private)));
    let commitment = forge.private(private, Some(salt));
    forge.root(public, commitment);
    forge
}

fn public_only(mut version: Forge) -> Forge {
    version.objects.remove(version.find("private/"));
    version
}

/// A log of two versions, the second with this number.
fn numbered(first: Forge, second: Forge, semver: &str) -> Host {
    let mut host = Host::new([first]);
    let entry = Statement { semver: semver.parse().unwrap(), ..statement(host.entries.last(), &second) };
    host.publish(key(1).sign(entry), second);
    host
}

#[tokio::test]
async fn an_id_in_both_sets_is_found_whichever_set_gained_it() {
    let base = both(&["m"], &["n"], "salt");
    assert_eq!(Host::new([base.clone(), both(&["n"], &["m"], "salt")]).verify().await.problem, None);
    assert_problem(
        &Host::new([both(&["m", "n"], &["c", "n"], "salt")]),
        r#"both sets have the T with id "n""#,
    )
    .await;
    assert_problem(&Host::new([base.clone(), both(&["m", "n"], &["n"], "salt")]), r#"with id "n""#).await;
    assert_problem(&Host::new([base, both(&["m"], &["a", "n"], "salt")]), r#"with id "a""#).await;
}

#[tokio::test]
async fn each_kind_of_change_has_one_number() {
    let with = |schema: &str, metadata: Value| {
        let mut forge = Forge::default();
        let leaf = forge.leaf(&["a"]);
        let public = json!({"types": {"T": forge.listed(schema, tree(&leaf))}, "files": empty()});
        forge.root_text(
            &json!({"metadata": metadata, "private": null, "public": public, "underlay": 2}).to_string(),
        );
        forge
    };
    let (plain, hidden) = (Forge::plain("a"), both(&["m"], &["n"], "salt"));
    let cases = [
        (plain.clone(), with("{}", json!({})), &["v1.0.1"][..]),
        (plain.clone(), Forge::plain("b"), &["v1.1.0"]),
        (plain.clone(), with(r#"{"type":"number"}"#, Value::Null), &["v2.0.0"]),
        (plain.clone(), plain, &[]),
        (hidden.clone(), both(&["m"], &["o"], "salt"), &["v1.1.0"]),
        // Out of sight, a private set that changed may have changed in any way; one that did not, in none.
        (
            public_only(hidden.clone()),
            public_only(both(&["m"], &["o"], "salt")),
            &["v1.0.1", "v1.1.0", "v2.0.0"],
        ),
        (public_only(hidden.clone()), public_only(both(&["l"], &["o"], "salt")), &["v1.1.0", "v2.0.0"]),
        (public_only(hidden), public_only(both(&["l"], &["n"], "salt")), &["v1.1.0"]),
    ];
    for (index, (first, second, right)) in cases.into_iter().enumerate() {
        for semver in ["v1.0.0", "v1.0.1", "v1.1.0", "v1.2.0", "v2.0.0"] {
            let problem = numbered(first.clone(), second.clone(), semver).verify().await.problem;
            assert_eq!(problem.is_none(), right.contains(&semver), "case {index}, {semver}: {problem:?}");
        }
    }
}

#[tokio::test]
async fn a_first_entry_has_the_first_number_no_base_and_a_time_in_utc() {
    let changes: [(fn(&mut Statement), _); 4] = [
        (|entry| entry.semver.minor = 1, "make it v1.0.0"),
        (|entry| entry.base_semver = Some(entry.semver), "base is not the version before"),
        (|entry| entry.created_at = "2026-10-03T12:00:00+02:00".into(), "in UTC"),
        (|entry| entry.created_at = "yesterday Z".into(), "in UTC"),
    ];
    for (change, words) in changes {
        let (mut host, version) = (Host::new([]), Forge::plain("a"));
        let mut entry = statement(None, &version);
        change(&mut entry);
        host.publish(key(1).sign(entry), version);
        assert_problem(&host, words).await;
    }
}

#[tokio::test]
async fn a_type_is_listed_where_its_schema_says() {
    for (public, private, has_records, words) in [
        (Some(PRIVATE), PRIVATE, true, "is private, but the public set lists it"),
        (None, "{}", true, "is public, but the public set does not list it"),
        (Some("{}"), "{}", false, "has no private record"),
        (Some("{}"), r#"{"title":"other"}"#, true, "another schema in each set"),
    ] {
        let mut forge = Forge::default();
        let records = if has_records { tree(&forge.leaf(&["a"])) } else { empty() };
        let private = json!({"types": {"T": forge.listed(private, records)}, "files": empty()});
        let public = public.map_or(json!({}), |schema| json!({"T": forge.listed(schema, empty())}));
        let commitment = forge.private(private, Some("salt"));
        forge.root(json!({"types": public, "files": empty()}), commitment);
        assert_problem(&Host::new([forge]), words).await;
    }
}

#[tokio::test]
async fn private_sets_keep_their_salt_and_once_held_are_all_held() {
    let [first, second] = [both(&["m"], &["n"], "salt"), both(&["m"], &["o"], "salt")];
    assert_problem(&Host::new([first.clone(), both(&["m"], &["o"], "pepper")]), "the salt is not").await;
    assert_problem(&Host::new([first.clone(), public_only(second.clone())]), "missing").await;
    let report = Host::new([public_only(first), second]).verify().await;
    assert_eq!((report.problem, report.versions, report.public_only_versions), (None, 2, 1));
}

/// One record that refers to some files, and a public set that lists some, with these sizes.
fn with_files(referred: &[String], listed: &[(&str, usize)]) -> Host {
    let mut forge = Forge::default();
    let references =
        Vec::from_iter(referred.iter().map(|file| json!({"$file": format!("sha256:{}", hash(file))})));
    let leaf = forge.lines(&[("a", record("T", "a", json!(references)))]);
    let mut public = forge.set(tree(&leaf));
    if !listed.is_empty() {
        public["files"] =
            tree(&forge.bare_leaf(listed.iter().map(|(file, size)| json!([hash(file), size])).collect()));
    }
    forge.root(public, Value::Null);
    Host {
        files: listed.iter().map(|(file, _)| (hash(file), file.as_bytes().into())).collect(),
        ..Host::new([forge])
    }
}

#[tokio::test]
async fn a_set_lists_the_files_that_its_records_refer_to() {
    let scan = ["scan".to_owned()];
    assert_eq!(with_files(&scan, &[("scan", 4)]).verify().await.head.unwrap().files, 1);
    assert_problem(&with_files(&scan, &[]), "which its set does not list").await;
    assert_problem(&with_files(&[], &[("scan", 4)]), "no public record refers to").await;
    assert_problem(&with_files(&scan, &[("scan", 5)]), "its entry's size").await;
    // More than are kept in memory for one leaf.
    let many = Vec::from_iter((0..40_000).map(|n| n.to_string()));
    assert_problem(&with_files(&many, &[("7", 1)]), "which its set does not list").await;
}

#[tokio::test]
async fn a_pull_takes_no_version_whose_file_is_not_what_its_entry_says() {
    let sound = with_files(&["scan".into()], &[("scan", 4)]);
    for bytes in ["scam", "sca", "scans"] {
        let (cloner, host) =
            (Cloner::new().await, Host { files: [(hash("scan"), bytes.into())].into(), ..sound.clone() });
        assert!(cloner.pull(&host).await.unwrap_err().contains("does not have its hash and size"));
        assert!(
            !super::objects(cloner.folder.path())
                .keys()
                .any(|key| key.starts_with("files/") || key.contains("/log/"))
        );
        assert_eq!(cloner.pull(&sound).await.unwrap().versions, 1);
    }
}
