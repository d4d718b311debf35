//! Each rule that makes a log valid, broken alone; and what a clone refuses though the log is valid.

use serde_json::json;
use underlay_clone::PullOptions;
use underlay_protocol::{CollectionId, EntryHash, log::Statement};
use underlay_repository::verify::repair;

use super::{
    forge::{Forge, ID, hash, key, statement},
    host::{Cloner, Host},
};

fn host(ids: &[&str]) -> Host {
    Host::new(ids.iter().map(|id| Forge::plain(id)))
}

/// Adds an entry that this key signs after a change to it.
fn append(host: &mut Host, seed: u8, change: fn(&mut Statement)) {
    let version = Forge::plain(&format!("version {}", host.entries.len()));
    let mut statement = statement(host.entries.last(), &version);
    change(&mut statement);
    host.publish(key(seed).sign(statement), version);
}

fn trusting(keys: &[String]) -> PullOptions {
    PullOptions { trust: keys.iter().map(|key| key.parse().unwrap()).collect(), ..PullOptions::default() }
}

macro_rules! invalid {
    ($($name:ident, $words:expr, $change:expr;)*) => {$(
        #[tokio::test]
        async fn $name() {
            let (mut host, change): (_, fn(&mut Host)) = (host(&["a", "b", "c"]), $change);
            change(&mut host);
            Cloner::new().await.refuses(&host, $words).await;
            assert!(host.verify().await.problem.unwrap().starts_with("collections/"));
        }
    )*};
}

invalid! {
    an_entry_that_is_missing, "does not follow", |host| drop(host.entries.remove(1));
    a_last_entry_that_is_missing, "entry 3 is missing", |host| drop(host.entries.pop());
    a_log_that_does_not_start_at_one, "does not follow", |host| {
        *host = Host::new([]);
        append(host, 1, |entry| entry.seq = 2);
    };
    an_entry_of_another_collection, "belongs to collection", |host| append(host, 1, |entry| entry.collection_id = CollectionId::generate());
    an_entry_that_does_not_chain, "does not follow", |host| append(host, 1, |entry| entry.prev = Some(EntryHash::of(b"x")));
    an_entry_signed_by_a_key_that_is_not_listed, "not trusted", |host| append(host, 2, |_| ());
    an_entry_changed_after_it_was_signed, "signature is wrong", |host| {
        let mut changed = json!(host.entries.pop());
        changed["message"] = "changed".into();
        let version = host.versions.pop().unwrap();
        host.publish(serde_json::from_value(changed).unwrap(), version);
    };
    an_entry_with_no_time, "not ISO 8601", |host| append(host, 1, |entry| entry.created_at = "yesterday".into());
    an_entry_that_repeats_a_number, "is numbered v1.0.0", |host| append(host, 1, |entry| entry.semver = "1.0.0".parse().unwrap());
    a_key_whose_id_is_not_its_own, "not trusted", |host| host.description["keys"][0]["id"] = key(2).public().id().into();
    a_head_with_another_entry_hash, "head does not name", |host| host.head["entryHash"] = hash("x").into();
    a_head_with_another_version_hash, "head does not name", |host| host.head["versionHash"] = Forge::plain("a").version.into();
}

#[tokio::test]
async fn a_clone_says_how_a_valid_log_fails_to_continue_its_own() {
    let (cloner, ours) = (Cloner::new().await, ["a", "b", "c", "d", "e"]);
    assert_eq!(cloner.pull(&host(&ours)).await.unwrap().pinned, [key(1).public()]);
    cloner.refuses(&host(&ours[..3]), "the log went back: the server has 3 of the 5").await;
    cloner.refuses(&host(&[]), "the log went back: the server has 0 of the 5").await;
    cloner.refuses(&host(&["a", "x"]), "the log forked: the server's entry 2 ").await;
    cloner.refuses(&host(&["a", "b", "c", "d", "x"]), "the log forked: the server's entry 5 ").await;
    cloner.refuses(&host(&["x", "b", "c", "d", "e", "f"]), "the log forked: the server's entry 1 ").await;
    let mut other = host(&ours);
    other.description["id"] = json!(CollectionId::generate());
    cloner.refuses(&other, "but this is a clone of").await;
    assert_eq!(cloner.pull(&host(&["a", "b", "c", "d", "e", "f"])).await.unwrap().new_versions, 1);
}

#[tokio::test]
async fn a_new_key_is_accepted_only_when_it_is_named() {
    for name in [key(2).public().id(), key(2).public().to_string()] {
        let (cloner, mut host) = (Cloner::new().await, host(&["a"]));
        // Being listed at first contact does not pin a key that has signed nothing.
        host.description["keys"] = json!([key(1).public(), key(2).public()]);
        cloner.pull(&host).await.unwrap();
        append(&mut host, 2, |_| ());
        cloner
            .refuses(&host, &format!("the log changed keys: entry 2 is signed by {}", key(2).public()))
            .await;
        assert!(cloner.pull_with(&host, &trusting(&[key(3).public().id()])).await.is_err());
        cloner.pull_with(&host, &trusting(&[name])).await.unwrap();

        // Both stay pinned, even if the server stops listing them.
        host.description["keys"] = json!([]);
        append(&mut host, 2, |_| ());
        assert_eq!(cloner.pull(&host).await.unwrap().versions, 3);
        let local = underlay_clone::Local::open(cloner.folder.path()).unwrap();
        assert_eq!(underlay_repository::verify::verify(local.repository()).await.unwrap()[0].versions, 3);
    }
}

#[tokio::test]
async fn a_key_that_is_given_replaces_first_contact() {
    let (cloner, other) = (Cloner::new().await, trusting(&[key(2).public().id()]));
    assert!(cloner.pull_with(&host(&["a"]), &other).await.unwrap_err().contains("changed keys"));
    assert!(super::objects(cloner.folder.path()).is_empty());
    // It is remembered even if there is nothing to check yet.
    cloner.pull_with(&host(&[]), &other).await.unwrap();
    cloner.refuses(&host(&["a"]), "changed keys").await;
}

#[tokio::test]
async fn repair_does_not_splice_in_a_forked_log() {
    let (ours, theirs) = (Cloner::new().await, Cloner::new().await);
    ours.pull(&host(&["a", "b", "c"])).await.unwrap();
    theirs.pull(&host(&["a", "b", "x", "y"])).await.unwrap();
    std::fs::remove_file(ours.folder.path().join(format!("collections/{ID}/head.json"))).unwrap();
    let [local, other] =
        [&ours, &theirs].map(|cloner| underlay_clone::Local::open(cloner.folder.path()).unwrap());
    let before = super::objects(ours.folder.path());
    repair(local.repository(), other.repository().store(), &local.expectations()).await.unwrap();
    assert!(super::objects(ours.folder.path()) == before);
}
