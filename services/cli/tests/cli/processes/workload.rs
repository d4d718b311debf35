//! The two versions that every test here publishes.

use reqwest::Method;
use serde_json::Value;
use underlay_repository::Repository;
use underlay_store::Store;
use underlay_testkit::{
    audit::{audit, staged},
    http::{Client, Reply, items},
    records::lines,
    wait::{eventually, until},
};

pub const C: &str = "/api/collections/lab/data";
/// The base, and the base with `batches`. A separate implementation of the protocol gave these.
pub const HASHES: [&str; 2] = [
    "ulv2:09937bafa16fe5e0efda6d262df383c5ba493703c4226ce8cddac85dc00ca8d6",
    "ulv2:32735f543abb1a19e674b0f3c966b5f71dd60096ec7a764352b6488e92cdcb4f",
];

/// The last two overlap, so their order matters.
pub fn batches() -> [String; 3] {
    [lines((0..6000).step_by(2), 1), lines(6000..8000, 0), lines(7000..9000, 2)]
}

/// Publishes the base, and opens a session on it.
pub async fn begin(client: &Client) -> String {
    client.create("data", false).await;
    client.push(C, items(), &lines(0..6000, 0)).await.expect(201);
    client.open(C, items()).await
}

pub async fn upload(client: &Client, session: &str, batch: usize) -> Reply {
    Reply::to(upload_request(client, session, batch)).await
}

pub fn upload_request(client: &Client, session: &str, batch: usize) -> reqwest::RequestBuilder {
    let request = client.request(Method::POST, &format!("{session}/records"));
    request.header("Idempotency-Key", batch).body(batches()[batch].clone())
}

/// `begin`, with every batch uploaded, each through the next of `clients`.
pub async fn stage(clients: &[&Client]) -> String {
    let session = begin(clients[0]).await;
    for (batch, client) in (0..3).zip(clients.iter().cycle()) {
        upload(client, &session, batch).await.expect(200);
    }
    session
}

pub async fn start_commit(client: &Client, session: &str) {
    client.post(&format!("{session}/commit?async=true"), "").await.expect(202);
}

/// The session's status, once `is_reached` holds of it.
pub async fn status_when(client: &Client, session: &str, is_reached: impl Fn(&Value) -> bool) -> Value {
    let status = async || Reply::insist(client.request(Method::GET, session)).await.expect(200);
    eventually("the session gets there", async || Some(status().await).filter(&is_reached)).await
}

/// Waits for the commit without asking for it again, and checks all that is promised. Returns the status.
pub async fn assert_committed(client: &Client, session: &str, store: &Store) -> Value {
    let status = status_when(client, session, |status| status["status"] != "committing").await;
    assert_eq!(
        (&status["result"]["hash"], &status["records_received"]),
        (&HASHES[1].into(), &7000.into()),
        "{status}"
    );
    assert_versions(client, store, &HASHES).await;
    status
}

pub async fn assert_versions(client: &Client, store: &Store, hashes: &[&str]) {
    let log = Reply::insist(client.request(Method::GET, &format!("{C}/log"))).await.expect(200);
    audit(&Repository::new(store.clone()), &log, hashes).await.unwrap();
}

pub async fn assert_cleared(store: &Store) {
    until("staged data is removed", async || staged(store).await == 0).await;
}
