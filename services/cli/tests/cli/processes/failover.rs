//! A cluster that loses a member or a service in the middle of a push.

use reqwest::Method;
use serde_json::Value;
use underlay_testkit::{
    http::{Reply, items},
    records::lines,
    services::Services,
    wait::until,
};

use super::{
    cluster::{Backing, Cluster},
    workload::{
        C, HASHES, assert_cleared, assert_committed, assert_versions, begin, start_commit, status_when,
        upload, upload_request,
    },
};

/// What a range job writes last, and the first thing that only the assembler writes.
const RANGE_OUTPUT: &str = "/scratch/";
const ROOT: &str = "/roots/";

fn ranges(status: &Value) -> &[Value] {
    status["progress"]["ranges"].as_array().unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn both_workers_build_what_both_apis_took() {
    let cluster = Cluster::start(Services::shared(), &[("UNDERLAY_LEASE_SECONDS", "600")]).await;
    cluster.commit_until("PUT", RANGE_OUTPUT).await;
    for worker in &cluster.workers {
        worker.gate.reached().await;
    }
    for worker in &cluster.workers {
        worker.gate.release().await;
    }
    let status = cluster.assert_committed().await;
    for worker in &cluster.workers {
        assert!(ranges(&status).iter().any(|range| worker.process.is(&range["worker"])), "{status}");
    }
    assert_cleared(&cluster.backing.store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn an_api_is_killed_during_an_upload_and_another_during_its_commit() {
    let backing = Backing::new(Services::shared()).await;
    // So that an API builds the commit itself.
    let member = |role| backing.member(role, &[("UNDERLAY_DIVIDE_ABOVE", "1000000")]);
    let (mut first, mut second, last, _worker) =
        tokio::join!(member("api"), member("api"), member("api"), member("worker"));
    let session = begin(&first.process.client).await;
    upload(&first.process.client, &session, 0).await.expect(200);
    first.gate.hold("PUT", "/runs/");
    let cut_off = tokio::spawn(Reply::try_to(upload_request(&first.process.client, &session, 1)));
    first.gate.reached().await;
    first.process.kill();
    cut_off.await.unwrap().unwrap_err();
    first.gate.release().await;

    for batch in 0..3 {
        upload(&second.process.client, &session, batch).await.expect(200);
    }
    second.gate.hold("PUT", "/log/");
    start_commit(&second.process.client, &session).await;
    second.gate.reached().await;
    second.process.kill();
    assert_committed(&last.process.client, &session, &backing.store).await;
    assert_cleared(&backing.store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn a_worker_is_killed_in_a_range() {
    let mut cluster = Cluster::start(Services::shared(), &[]).await;
    let victim = cluster.commit_until("PUT", RANGE_OUTPUT).await;
    cluster.workers[victim].process.kill();
    cluster.workers[1 - victim].gate.release().await;
    let status = cluster.assert_committed().await;
    assert!(ranges(&status).iter().any(|range| range["tries"] != 1), "{status}");
    assert_cleared(&cluster.backing.store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn the_assembler_is_killed_and_its_head_arrives_after_a_later_one() {
    let mut cluster = Cluster::start(Services::shared(), &[]).await;
    let first = cluster.commit_until("PUT", ROOT).await;
    cluster.workers[first].process.kill();
    let (second, client) = (&mut cluster.workers[1 - first], cluster.apis[0].process.client.clone());
    second.gate.hold("PUT", "/head.json");
    second.gate.reached().await;
    second.process.kill();
    cluster.workers[first] = cluster.backing.member("worker", &[]).await;
    cluster.assert_committed().await;

    let third = client.push(C, items(), &lines(0..1, 9)).await.expect(201);
    cluster.workers[1 - first].gate.release().await;
    assert_versions(
        &client,
        &cluster.backing.store,
        &[HASHES[0], HASHES[1], third["hash"].as_str().unwrap()],
    )
    .await;
    assert_cleared(&cluster.backing.store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn an_assembler_that_was_paused_past_its_lease_does_no_harm() {
    let mut cluster = Cluster::start(Services::shared(), &[]).await;
    let paused = cluster.commit_until("PUT", ROOT).await;
    cluster.workers[paused].process.signal("STOP");
    cluster.workers[1 - paused].gate.release().await;
    cluster.assert_committed().await;

    // With the other gone, a commit shows that it has woken, dropped the old job and taken new ones.
    cluster.workers[1 - paused].process.kill();
    cluster.workers[paused].gate.release().await;
    cluster.workers[paused].process.signal("CONT");
    let third = cluster.client().push(C, items(), &lines(0..100, 9)).await.expect(201);
    let hashes = [HASHES[0], HASHES[1], third["hash"].as_str().unwrap()];
    assert_versions(cluster.client(), &cluster.backing.store, &hashes).await;
    assert_cleared(&cluster.backing.store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn sigterm_hands_a_job_back() {
    // No lease runs out, so only handing back can move the job.
    let settings = [("UNDERLAY_LEASE_SECONDS", "3600"), ("UNDERLAY_SHUTDOWN_SECONDS", "0")];
    let mut cluster = Cluster::start(Services::shared(), &settings).await;
    let leaving = cluster.commit_until("PUT", RANGE_OUTPUT).await;
    cluster.workers[leaving].process.signal("TERM");
    assert!(cluster.workers[leaving].process.exit().await.success());
    cluster.workers[1 - leaving].gate.release().await;
    let status = cluster.assert_committed().await;
    assert!(ranges(&status).iter().all(|range| range["tries"] == 1), "{status}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn a_failed_session_commits_again_without_uploading_again() {
    let mut cluster =
        Cluster::start(Services::shared(), &[("UNDERLAY_JOB_TRIES", "1"), ("UNDERLAY_LEASE_SECONDS", "8")])
            .await;
    let victim = cluster.commit_until("PUT", RANGE_OUTPUT).await;
    cluster.workers[victim].process.kill();
    cluster.workers[1 - victim].gate.release().await;
    let failed = status_when(cluster.client(), &cluster.session, |status| status["status"] == "failed").await;
    assert!(failed["error"]["error"].as_str().unwrap().contains("stopped answering"), "{failed}");
    cluster.client().commit(&cluster.session).await.expect(201);
    cluster.assert_committed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and MinIO to be installed"]
async fn postgres_and_minio_are_killed_and_restarted_under_a_commit() {
    let cluster = Cluster::start(Services::private(), &[]).await;
    let (services, client) = (&cluster.backing.services, cluster.client());
    let script = |arguments| tokio::task::block_in_place(|| services.run(arguments));
    cluster.commit_until("PUT", RANGE_OUTPUT).await;
    script(&["kill", "postgres"]);
    client.get("/healthz").await.expect(200);
    cluster.workers.iter().for_each(|worker| worker.gate.hold("PUT", ROOT));
    let refused = client.get(&cluster.session).await;
    refused.refused(503, "database is unavailable");
    assert!(refused.headers.contains_key("retry-after"));
    script(&["start", "postgres"]);

    until("the assembler comes to the gate", async || {
        cluster.workers.iter().any(|worker| worker.gate.held() > 0)
    })
    .await;
    script(&["kill", "minio"]);
    for worker in &cluster.workers {
        worker.gate.release().await;
    }
    client.get("/readyz").await.refused(503, "storage is unavailable");
    script(&["start", "minio"]);
    Reply::insist(client.request(Method::GET, "/readyz")).await.expect(200);
    cluster.assert_committed().await;
    assert_cleared(&cluster.backing.store).await;
}
