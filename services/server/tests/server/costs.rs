//! What a commit asks of the store.

use serde_json::json;
use underlay_engine::Settings;
use underlay_protocol::tree::trailing_zeros;
use underlay_testkit::{
    counting::Calls,
    records::{id, lines},
};

use crate::host::{C, Host, items};

/// Nodes read and written, then bodies read and written.
fn tree_calls(calls: &Calls) -> [usize; 4] {
    [
        calls.reads_under("nodes/"),
        calls.writes_under("nodes/"),
        calls.reads_under("bodies/"),
        calls.writes_under("bodies/"),
    ]
}

/// A collection whose tree has three levels.
async fn three_levels() -> Host {
    let host = Host::with_collection(Settings::default()).await;
    let splitting_level_one = (0..).filter(|&number| (16..22).contains(&trailing_zeros(&id(number)))).take(3);
    host.push(C, items(), &lines((0..30_000).chain(splitting_level_one), 0)).await.expect(201);
    let [_, nodes, _, leaves] = tree_calls(&host.calls.take());
    assert!(leaves > 20 && nodes >= leaves + 3, "{nodes} nodes, {leaves} leaves");
    host
}

#[tokio::test]
async fn a_one_record_change_reads_and_writes_one_leaf_and_its_path() {
    let host = three_levels().await;
    for (path, body) in
        [("records", lines([77], 1)), ("records", lines([40_001], 0)), ("deletes", lines([78], 0))]
    {
        let session = host.open(C, json!({})).await;
        host.post(&format!("{session}/{path}"), body).await.expect(200);
        host.commit(&session).await.expect(201);
        let [nodes_read, others @ ..] = tree_calls(&host.calls.take());
        // Interior nodes may come from a cache.
        assert!((1..=3).contains(&nodes_read), "{nodes_read} nodes were read");
        assert_eq!(others, [3, 1, 1]);
    }
}

#[tokio::test]
async fn a_metadata_change_reads_no_tree() {
    let host = three_levels().await;
    host.push(C, json!({ "metadata": { "readme": "# Items" } }), "").await.expect(201);
    let calls = host.calls.take();
    assert_eq!((tree_calls(&calls), calls.writes_under("roots/")), ([0; 4], 1));
}

#[tokio::test]
async fn a_schema_change_reads_each_body_once_and_rewrites_none() {
    let host = three_levels().await;
    let leaves = host.calls.contents().await.keys().filter(|key| key.starts_with("bodies/")).count();
    host.push(C, json!({ "schemas": { "Item": { "required": ["n"] } } }), "").await.expect(201);
    let calls = host.calls.take();
    assert_eq!(
        (calls.reads_under("bodies/"), calls.writes_under("bodies/"), calls.writes_under("nodes/")),
        (leaves, 0, 0)
    );
}
