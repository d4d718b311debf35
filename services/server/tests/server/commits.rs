//! Commits, and the versions and log that they make.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use underlay_catalog::{FanIn, Interceptor, Options};
use underlay_commit::Division;
use underlay_engine::Settings;
use underlay_testkit::records::{id, lines};

use crate::host::{C, Host, items, ndjson};

fn record(id: &str, slug: &str, private: bool) -> Value {
    json!({ "id": id, "type": slug, "data": { "id": id }, "private": private })
}

#[track_caller]
fn assert_made(made: &Value, semver: &str, [added, removed, updated]: [u64; 3]) {
    assert_eq!(
        (&made["semver"], &made["changes"]),
        (&json!(semver), &json!({ "added": added, "removed": removed, "updated": updated }))
    );
}

fn dividing() -> Settings {
    Settings { division: Division { above: 8000, per_range: 4000 }, ..Settings::default() }
}

#[tokio::test]
async fn each_kind_of_change_moves_its_part_of_the_semver() {
    let host = Host::with_collection(Settings::default()).await;
    assert_made(&host.push(C, items(), &lines(0..3, 0)).await.expect(201), "v1.0.0", [3, 0, 0]);
    assert_made(&host.push(C, json!({ "metadata": { "a": 1 } }), "").await.expect(201), "v1.0.1", [0, 0, 0]);
    assert_made(
        &host.push(C, json!({}), &(lines(0..2, 0) + &lines(2..4, 1))).await.expect(201),
        "v1.1.0",
        [1, 0, 1],
    );
    let moved = lines([0], 0).replace("\"data\"", "\"private\":true,\"data\"");
    assert_made(&host.push(C, json!({}), &moved).await.expect(201), "v1.2.0", [1, 1, 0]);
    assert_made(
        &host.push(C, json!({ "schemas": { "Item": {}, "New": {} } }), "").await.expect(201),
        "v2.0.0",
        [0, 0, 0],
    );
    let last = host
        .push(C, json!({ "schemas": { "New": {} }, "message": "Drop items", "app_id": "tests" }), "")
        .await
        .expect(201);
    assert_made(&last, "v3.0.0", [0, 4, 0]);

    let listed = host.get(&format!("{C}/versions?limit=2&offset=1")).await.expect(200);
    assert_eq!(
        (&listed[0]["semver"], &listed[1]["semver"], listed.get(2)),
        (&json!("v2.0.0"), &json!("v1.2.0"), None)
    );
    let log = host.get(&format!("{C}/log?after=5")).await.expect(200);
    let [entry] = &log["entries"].as_array().unwrap()[..] else { panic!("{log}") };
    assert_eq!(
        (&entry["message"], &entry["appId"], &entry["baseSemver"]),
        (&json!("Drop items"), &json!("tests"), &json!("v2.0.0"))
    );
    assert_eq!((&log["head"]["seq"], &log["head"]["versionHash"]), (&json!(6), &last["hash"]));
    assert_eq!(host.get(C).await.expect(200)["head"], json!({ "semver": "v3.0.0", "hash": last["hash"] }));
    host.verify().await;
}

#[tokio::test]
async fn metadata_is_replaced_patched_kept_or_cleared() {
    let host = Host::with_collection(Settings::default()).await;
    for (revision, (request, expected)) in (0..).zip([
        (
            json!({ "schemas": items()["schemas"], "metadata_patch": { "a": 1, "b": { "x": 1 } } }),
            json!({ "a": 1, "b": { "x": 1 } }),
        ),
        (
            json!({ "metadata_patch": { "b": { "y": 0.1 }, "c": null } }),
            json!({ "a": 1, "b": { "y": 0.1 }, "c": null }),
        ),
        (
            json!({ "metadata": { "z": 1.5777777777770001 }, "metadata_patch": { "a": 2 } }),
            json!({ "z": 1.5777777777770001 }),
        ),
        (json!({}), json!({ "z": 1.5777777777770001 })),
        (json!({ "metadata": null }), Value::Null),
    ]) {
        host.push(C, request, &lines([0], revision)).await.expect(201);
        assert_eq!(host.get(&format!("{C}/versions/latest")).await.expect(200)["metadata"], expected);
    }
}

#[tokio::test]
async fn patches_cannot_grow_metadata_past_its_limit() {
    let host = Host::with_collection(Settings::default()).await;
    let patch = |name: &str, fill: &str| json!({ "metadata_patch": { name: fill.repeat(3 << 20) } });
    host.push(C, patch("a", "x"), "").await.expect(201);
    host.post(&format!("{C}/push"), patch("b", "x")).await.refused(413, "metadata would be");
    host.push(C, patch("a", "y"), "").await.expect(201);
}

#[tokio::test]
async fn a_commit_is_answered_once_and_repeated_after() {
    let host = Host::with_collection(Settings::default()).await;
    let session = host.open(C, items()).await;
    host.upload(&session, lines(0..3, 0)).await.expect(200);
    assert_eq!(
        host.post(&format!("{session}/commit?async=true"), "").await.expect(202)["status"],
        "committing"
    );
    let status = host.settled(&session).await;
    assert_eq!(
        (&status["status"], &status["progress"]["units"]),
        (&json!("committed"), &json!({ "done": 1, "total": 1 }))
    );
    assert_eq!(host.commit(&session).await.expect(201), status["result"]);
    host.upload(&session, lines(0..1, 0)).await.refused(409, "committed");

    let same = host.open(C, json!({})).await;
    host.upload(&same, lines(0..3, 0)).await.expect(200);
    assert_eq!(host.commit(&same).await.refused(409, "Nothing changed")["hash"], status["result"]["hash"]);
    host.commit(&same).await.refused(409, "not open");
    assert_eq!(host.get(C).await.expect(200)["versionCount"], 1);
}

/// Holds every publication until it is cancelled.
struct Hold(CancellationToken);

#[async_trait::async_trait]
impl Interceptor for Hold {
    async fn before(&self, operation: &'static str) -> underlay_catalog::Result<()> {
        if operation == "publish" {
            self.0.cancelled().await;
        }
        Ok(())
    }

    async fn after(&self, _: &'static str) -> underlay_catalog::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_status_that_may_wait_answers_when_the_commit_ends_or_its_time_is_up() {
    let hold = CancellationToken::new();
    let options = Options { interceptor: Some(Arc::new(Hold(hold.clone()))), ..Options::default() };
    let host = Host::start(Settings::default(), options).await;
    host.create("data", true).await;
    let session = host.open(C, items()).await;
    host.upload(&session, lines(0..3, 0)).await.expect(200);
    let status = async |wait_ms: u32| host.get(&format!("{session}?wait_ms={wait_ms}")).await.expect(200);
    assert_eq!(status(u32::MAX).await["status"], "open");

    host.post(&format!("{session}/commit?async=true"), "").await.expect(202);
    let impatient = async {
        assert_eq!(status(50).await["status"], "committing");
        hold.cancel();
    };
    let (patient, ()) = tokio::join!(status(u32::MAX), impatient);
    assert_eq!((&patient["status"], &patient["result"]["semver"]), (&json!("committed"), &json!("v1.0.0")));
    host.get(&format!("{session}?wait_ms=soon")).await.refused(400, "wait_ms");
}

#[tokio::test]
async fn a_session_whose_head_moved_is_refused() {
    let host = Host::with_collection(Settings::default()).await;
    let late = host.open(C, items()).await;
    host.upload(&late, lines(0..1, 0)).await.expect(200);
    host.push(C, items(), &lines(1..2, 0)).await.expect(201);
    assert_eq!(host.commit(&late).await.refused(409, "Another version")["currentVersion"], "v1.0.0");
    assert_eq!(host.get(&late).await.expect(200)["status"], "failed");
}

#[tokio::test]
async fn the_public_sees_neither_private_types_nor_private_counts() {
    let host = Host::with_collection(Settings::default()).await;
    let schemas = |private| json!({ "schemas": { "Open": {}, "Secret": { "private": private } } });
    let text = ndjson([
        record("a", "Open", false),
        record("b", "Open", true),
        record("c", "Secret", false),
        record("d", "Secret", true),
    ]);
    assert_eq!(host.push(C, schemas(true), &text).await.expect(201)["recordCount"], 4);
    let (latest, public) = (format!("{C}/versions/latest"), host.with_token(None));
    assert_eq!(host.get(&latest).await.expect(200)["typeCounts"], json!({ "Open": 2, "Secret": 2 }));
    let seen = public.get(&latest).await.expect(200);
    assert_eq!(
        (&seen["typeCounts"], &seen["schemas"], &seen["recordCount"]),
        (&json!({ "Open": 1 }), &json!({ "Open": {} }), &json!(1))
    );

    assert_made(&host.push(C, schemas(false), "").await.expect(201), "v2.0.0", [2, 2, 0]);
    assert_eq!(public.get(&latest).await.expect(200)["typeCounts"], json!({ "Open": 1, "Secret": 2 }));
    host.verify().await;
}

#[tokio::test]
async fn carried_over_records_must_pass_a_new_schema() {
    let host = Host::with_collection(dividing()).await;
    host.push(C, items(), &lines(0..12_000, 0)).await.expect(201);
    let strict =
        json!({ "schemas": { "Item": { "properties": { "n": { "minimum": 2 }, "revision": {} } } } });
    let session = host.open(C, strict.clone()).await;
    host.delete_records(&session, json!({ "type": "Item", "id": id(0) })).await.expect(200);
    let refusal = host.commit(&session).await.refused(422, "fail their new schema");
    assert_eq!(
        (&refusal["totalErrors"], &refusal["validationErrors"][0]["recordId"]),
        (&json!(1), &json!(id(1)))
    );
    assert_eq!(refusal["validationErrors"][0].get("line"), None);

    let session = host.open(C, strict).await;
    host.delete_records(&session, ndjson([0, 1].map(|number| json!({ "type": "Item", "id": id(number) }))))
        .await
        .expect(200);
    assert_made(&host.commit(&session).await.expect(201), "v2.0.0", [0, 2, 0]);
}

#[tokio::test]
async fn large_work_is_divided_and_gives_the_undivided_version() {
    let (divided, whole) =
        (Host::with_collection(dividing()).await, Host::with_collection(Settings::default()).await);
    let schema = |schema| json!({ "schemas": { "Item": schema } });
    for (request, text, is_divided) in [
        (items(), lines(0..30_000, 0), true),
        (json!({}), lines([5], 1), false),
        (json!({}), lines((0..30_000).step_by(600), 2), true),
        (schema(json!({ "required": ["n"] })), String::new(), true),
        (schema(json!({ "private": true })), String::new(), true),
        (schema(json!({})), lines(30_000..30_010, 0), true),
    ] {
        let session = divided.open(C, request.clone()).await;
        for part in text.lines().collect::<Vec<_>>().chunks(11_000) {
            divided.upload(&session, part.join("\n")).await.expect(200);
        }
        let (mut made, mut expected) = (
            divided.commit(&session).await.expect(201),
            whole.push(C, request.clone(), &text).await.expect(201),
        );
        if request["schemas"]["Item"]["private"] == true {
            // Each collection has its own salt.
            assert_ne!(made["hash"].take(), expected["hash"].take());
        }
        assert_eq!(made, expected);
        let progress = &divided.get(&session).await.expect(200)["progress"];
        assert_eq!(
            (&progress["phase"], &progress["units"]["done"]),
            (&json!("done"), &progress["units"]["total"])
        );
        assert_eq!(progress["units"]["total"].as_u64().unwrap() > 2, is_divided, "{request} {progress}");
    }
    divided.verify().await;
}

#[tokio::test]
async fn merging_runs_keeps_the_order_of_upload() {
    let host =
        Host::start(dividing(), Options { fan_in: FanIn { width: 3, threshold: 3 }, ..Options::default() })
            .await;
    let session = host.open(&host.create("data", true).await, items()).await;
    let large = ndjson([json!({ "id": "large", "type": "Item", "data": { "text": "x".repeat(100_000) } })]);
    let mut all = String::new();
    for revision in 0..20 {
        let text =
            lines(revision * 500..revision * 500 + 900, revision) + if revision == 1 { &large } else { "" };
        host.upload(&session, &text).await.expect(200);
        all += &text;
    }
    let made = host.commit(&session).await.expect(201);
    let stored_runs = host.calls.take().writes.iter().filter(|key| key.contains("/runs/")).count();
    assert!(stored_runs >= 20 + 6, "only {stored_runs} runs were written, so some merges did not happen");
    assert_eq!(
        made["hash"],
        host.push(&host.create("clean", true).await, items(), &all).await.expect(201)["hash"]
    );
    host.verify().await;
}
