//! A store that stays down for longer than a job keeps trying.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use underlay_catalog::{Catalog, Options, Retries};
use underlay_store::{Memory, Store};
use underlay_testkit::{
    faults::{Fault, Faults},
    records::lines,
    wait::until,
};

use crate::host::{C, Host, items};

/// A session that has failed because `step` keeps failing, and the switch that ends the outage.
async fn failed_at(step: &'static str, dir: &tempfile::TempDir) -> (Host, String, Arc<AtomicBool>) {
    let is_down = Arc::new(AtomicBool::new(true));
    let switch = is_down.clone();
    let faults = Faults::new(move |at| (at == step && is_down.load(Relaxed)).then_some(Fault::Error));
    let retries = Retries { max_tries: 2, backoff: Duration::ZERO, ..Retries::default() };
    let catalog =
        Catalog::open_sqlite(&dir.path().join("catalog"), Options { retries, ..Options::default() }).await;
    let store = Store::new(faults.store(Store::new(Memory::default())));
    let host = Host::on(catalog.unwrap(), store, Default::default()).await;
    host.create("data", false).await;
    let session = host.open(C, items()).await;
    host.upload(&session, lines(0..10, 0)).await.expect(200);
    host.commit(&session).await.refused(503, "injected");
    assert_eq!(host.get(&session).await.expect(200)["status"], "failed");
    (host, session, switch)
}

#[tokio::test]
async fn the_session_fails_with_the_cause_and_commits_again_without_uploading() {
    let dir = tempfile::tempdir().unwrap();
    let (host, session, is_down) = failed_at("put nodes", &dir).await;
    is_down.store(false, Relaxed);
    assert_eq!(host.commit(&session).await.expect(201)["recordCount"], 10);
    host.verify().await;
}

#[tokio::test]
async fn a_publication_that_was_left_half_written_is_finished_unasked() {
    let dir = tempfile::tempdir().unwrap();
    let (host, session, is_down) = failed_at("replace collections/head/json", &dir).await;
    is_down.store(false, Relaxed);
    until("the sweep finishes it", async || host.get(&session).await.expect(200)["status"] == "committed")
        .await;
    assert_eq!(host.commit(&session).await.expect(201)["semver"], "v1.0.0");
    host.verify().await;
}
