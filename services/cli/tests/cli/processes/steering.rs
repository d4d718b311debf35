//! An operator who finds a stuck commit, and steps in with `underlay admin`.

use serde_json::Value;
use underlay_testkit::{services::Services, wait::until};

use super::{
    cluster::Cluster,
    process::{TOKEN, underlay},
    workload::{assert_cleared, start_commit, status_when},
};
use crate::publisher::Ran;

/// `@` stands for the server.
async fn admin(cluster: &Cluster, line: &str) -> Ran {
    let mut command = underlay("admin");
    let line = line.replace('@', &format!("http://{}", cluster.apis[0].process.addr));
    command.args(line.split(' ')).env("UNDERLAY_TOKEN", TOKEN).env("HOME", std::env::temp_dir());
    tokio::task::spawn_blocking(move || Ran::of(&mut command)).await.unwrap()
}

async fn json(cluster: &Cluster, line: &str) -> Value {
    serde_json::from_str(&admin(cluster, &format!("{line} --json")).await.expect(0, &[]).out).unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn a_stuck_commit_is_found_cancelled_and_retried() {
    let cluster = Cluster::start(Services::shared(), &[("UNDERLAY_LEASE_SECONDS", "600")]).await;
    let id = cluster.session.rsplit('/').next().unwrap();
    cluster.commit_until("PUT", "/bodies/").await;
    until("both workers are listed", async || json(&cluster, "queue @").await["workers"][1].is_object())
        .await;
    let queue = admin(&cluster, "queue @").await.expect(0, &[]).out;
    assert!(queue.lines().any(|line| line.contains(" s ago ") && line.contains("  range ")), "{queue}");
    let listed = admin(&cluster, "session list @/lab/data --state committing").await.expect(0, &[]).out;
    assert!(
        listed.lines().count() == 2 && listed.contains(&format!("{id}  lab/data    committing  7000")),
        "{listed}"
    );

    let running = json(&cluster, &format!("job list @ --session {id} --state running --kind range")).await;
    let job = running["jobs"][0]["id"].as_str().unwrap();
    admin(&cluster, &format!("session retry @ {id}"))
        .await
        .expect(6, &["Only a session whose commit failed"]);
    assert_eq!(json(&cluster, &format!("job cancel @ {job}")).await["jobs"][0]["state"], "cancelled");
    let shown = admin(&cluster, &format!("session show @ {id}")).await.expect(0, &[]).out;
    assert!(
        shown.contains("The operator cancelled a job (can be retried)") && shown.contains(job),
        "{shown}"
    );

    for worker in &cluster.workers {
        worker.gate.release().await;
    }
    assert_eq!(json(&cluster, &format!("session retry @ {id}")).await["attempts"], 2);
    cluster.assert_committed().await;
    admin(&cluster, &format!("session cancel @ {id}")).await.expect(6, &["already made its version"]);
    admin(&cluster, &format!("job retry @ {id}")).await.expect(5, &[]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn a_cancelled_session_tells_its_publisher_and_leaves_nothing_staged() {
    let mut cluster = Cluster::start(Services::shared(), &[]).await;
    cluster.workers.iter_mut().for_each(|worker| worker.process.kill());
    start_commit(cluster.client(), &cluster.session).await;
    json(&cluster, &format!("session cancel @ {}", cluster.session.rsplit('/').next().unwrap())).await;
    let status = status_when(cluster.client(), &cluster.session, |status| status["status"] == "failed").await;
    assert_eq!(status["error"]["error"], "The operator cancelled the session");
    assert_cleared(&cluster.backing.store).await;
}
