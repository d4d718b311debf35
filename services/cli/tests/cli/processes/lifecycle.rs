//! Starting, admitting uploads and clearing up, in a cluster.

use underlay_testkit::{
    audit::staged,
    http::{Reply, items},
    services::Services,
};

use super::{
    cluster::Backing,
    process::underlay,
    workload::{C, assert_cleared, upload, upload_request},
};

#[test]
fn a_missing_setting_stops_the_start_and_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let settings = [
        ("UNDERLAY_DATABASE_URL", format!("postgres:///underlay?host={}", dir.path().display())),
        ("UNDERLAY_STORE_URL", format!("file://{}", dir.path().display())),
        ("UNDERLAY_SIGNING_KEY", "A".repeat(43)),
        ("UNDERLAY_ADMIN_TOKEN", "token".into()),
    ];
    for (role, needed) in [("migrate", 1), ("worker", 3), ("api", 4)] {
        for (name, _) in &settings[..needed] {
            let output = underlay(role).envs(settings.clone()).env_remove(name).output().unwrap();
            let message = String::from_utf8(output.stderr).unwrap();
            assert!(
                !output.status.success() && message.contains(&format!("{name} is not set")),
                "{role}: {message}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn past_the_memory_budget_an_upload_is_told_when_to_come_back() {
    let backing = Backing::new(Services::shared()).await;
    let settings = [("UNDERLAY_UPLOAD_MEMORY_BYTES", "500000"), ("UNDERLAY_UPLOAD_WAIT_SECONDS", "1")];
    let api = backing.member("api", &settings).await;
    let client = &api.process.client;
    client.create("data", false).await;
    let session = client.open(C, items()).await;
    api.gate.hold("PUT", "/runs/");
    let first = tokio::spawn(Reply::to(upload_request(client, &session, 0)));
    api.gate.reached().await;
    let refused = upload(client, &session, 1).await;
    refused.refused(503, "busy with other uploads");
    assert_eq!(refused.headers["retry-after"], "2");
    api.gate.release().await;
    first.await.unwrap().expect(200);
    upload(client, &session, 1).await.expect(200);
    assert_eq!(client.get(&session).await.expect(200)["records_received"], 5000);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn a_worker_removes_what_an_expired_session_staged() {
    let backing = Backing::new(Services::shared()).await;
    let (patient, hasty) = tokio::join!(
        backing.member("api", &[]),
        backing.member("api", &[("UNDERLAY_SESSION_IDLE_SECONDS", "1")])
    );
    let client = &patient.process.client;
    client.create("data", false).await;
    let session = client.open(C, items()).await;
    upload(&hasty.process.client, &session, 0).await.expect(200);
    assert_eq!(staged(&backing.store).await, 1);
    let _worker = backing.member("worker", &[]).await;
    assert_cleared(&backing.store).await;
    client.commit(&session).await.refused(409, "expired");
}
