//! What must hold of a repository once the faults are over.

use futures::TryStreamExt;
use serde_json::Value;
use underlay_repository::{Repository, keys, verify::verify};
use underlay_store::{INTERNAL, Store};

/// How many objects are under a prefix.
pub async fn count(store: &Store, prefix: &str) -> usize {
    store.list(prefix).try_collect::<Vec<_>>().await.unwrap().len()
}

/// How many objects sessions have staged.
pub async fn staged(store: &Store) -> usize {
    count(store, &format!("{INTERNAL}staging/")).await
}

/// Checks the repository's one collection against `log`, the server's answer to `GET C/log`: the catalog has
/// exactly these version hashes, the repository has the same entries and head, and every version verifies.
pub async fn audit(repository: &Repository, log: &Value, hashes: &[&str]) -> Result<(), String> {
    let same = |what: &str, found: Value, wanted: Value| {
        if found == wanted { Ok(()) } else { Err(format!("{what} is {found}, not {wanted}")) }
    };
    let logged = log["entries"].as_array().unwrap().iter().map(|entry| entry["versionHash"].clone());
    same("the catalog's log", logged.collect(), hashes.into())?;
    let reports = verify(repository).await.map_err(|error| error.to_string())?;
    let [report] = &reports[..] else { return Err(format!("there are {} collections", reports.len())) };
    same("the verdict", report.problem.clone().into(), Value::Null)?;
    let head = repository.read_head(report.id).await.map_err(|error| error.to_string())?;
    same("head.json", serde_json::json!(head), log["head"].clone())?;
    let entries = count(repository.store(), &format!("{}{}/log/", keys::COLLECTIONS, report.id)).await;
    same("the number of stored entries", entries.into(), hashes.len().into())
}
