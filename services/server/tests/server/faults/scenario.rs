//! A publisher that does only what the protocol allows: it repeats what was cut off or answered 503, and never
//! sends again what was acknowledged.

use reqwest::Method;
use serde_json::{Value, json};
use underlay_repository::Repository;
use underlay_testkit::{audit::audit, wait::eventually};

use crate::host::{C, Client, Reply, items};

/// A route of a session, and the lines to send to it.
pub type Upload = (&'static str, String);

fn expect(reply: Reply, status: u16) -> Result<Value, String> {
    if reply.status == status { Ok(reply.expect(status)) } else { Err(format!("{reply:?}")) }
}

pub async fn create(client: &Client) {
    let request =
        client.request(Method::POST, "/api/accounts/lab/collections").json(&json!({ "slug": "data" }));
    // A 409 means that an earlier try landed.
    assert!([201, 409].contains(&Reply::insist(request).await.status));
}

/// Returns the acknowledged version's hash.
pub async fn push(client: &Client, uploads: &[Upload]) -> Result<String, String> {
    let post = |path: &str| client.request(Method::POST, path);
    let opened = expect(Reply::insist(post(&format!("{C}/push")).json(&items())).await, 200)?;
    let session = format!("{C}/push/{}", opened["session_id"].as_str().unwrap());
    for (key, (route, lines)) in uploads.iter().enumerate() {
        let request = post(&format!("{session}/{route}")).header("Idempotency-Key", key).body(lines.clone());
        expect(Reply::insist(request).await, 200)?;
    }
    let commit = async || {
        Some(Reply::insist(post(&format!("{session}/commit"))).await).filter(|reply| reply.status != 202)
    };
    let result = expect(eventually("the commit ends", commit).await, 201)?;

    let status = expect(Reply::insist(client.request(Method::GET, &session)).await, 200)?;
    let records = uploads.iter().filter(|(route, _)| *route == "records");
    let sent: usize = records.map(|(_, lines)| lines.lines().count()).sum();
    if status["status"] != "committed" || status["records_received"] != sent {
        return Err(format!("after {sent} records and a 201, the status is {status}"));
    }
    Ok(result["hash"].as_str().unwrap().to_owned())
}

/// Checks that the catalog and the repository hold exactly these versions.
pub async fn check(client: &Client, repository: &Repository, hashes: &[String]) -> Result<(), String> {
    let log = expect(Reply::insist(client.request(Method::GET, &format!("{C}/log"))).await, 200)?;
    audit(repository, &log, &Vec::from_iter(hashes.iter().map(String::as_str))).await
}
