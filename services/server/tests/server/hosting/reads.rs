//! Every way of reading records, compared with a model, as the public and as an owner.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use underlay_engine::Settings;

use super::{
    model::{State, awkward_ids, long_type, publish},
    site::{DEEP, Mode, encode, export, fetch, gather, gunzip, header, lines, pages},
};
use crate::host::{C, Client, items, ndjson};

in_both_modes![reads_agree_with_the_model];

async fn reads_agree_with_the_model(mode: Mode) {
    let site = mode.start_with(Settings::default(), DEEP).await;
    let states = publish(&site, 130, 3, 1).await;
    for (client, with_private) in [(site.public(), false), ((*site).clone(), true)] {
        let everything = states[0].seen(true);
        let states: Vec<_> = states.iter().map(|state| state.seen(with_private)).collect();
        check_pages(&client, &states[0]).await;
        let asker =
            if with_private { client.clone() } else { site.caller("other", json!({ "role": "read" })).await };
        check_lookup(&asker, &states[0], &everything).await;
        check_streams(&client, &states[0]).await;
        check_points(&client, &states).await;
        for (from, to) in [(0, 1), (0, 2), (2, 0), (1, 1)] {
            check_changes(&client, &states, from, to).await;
        }
        check_export(&client, &states[2], with_private).await;
    }
    site.verify().await;
}

async fn check_pages(client: &Client, state: &State) {
    let (version, all) = (format!("{C}/versions/1.0.0"), state.records());
    let listed = pages(client, &format!("{version}/records?limit=37")).await;
    assert_eq!(gather(&listed, "/records"), all);
    assert!(listed.iter().all(|page| page["pagination"]["total"] == all.len()));
    for slug in ["B".to_owned(), long_type(), "Empty".into(), "Vault".into(), "Unknown".into()] {
        let of_type: Vec<_> = all.iter().filter(|record| record["type"] == slug).cloned().collect();
        let path = format!("{version}/records?type={}&limit=5", encode(&slug));
        assert_eq!(gather(&pages(client, &path).await, "/records"), of_type);
        let rest: Vec<_> = of_type.into_iter().skip(3).take(5).collect();
        assert_eq!(client.get(&format!("{path}&offset=3")).await.expect(200)["records"], json!(rest));
    }
    let manifest = pages(client, &format!("{version}/manifest?limit=50")).await;
    assert_eq!(gather(&manifest, "/records"), state.all(&["hash", "private"]));
    assert_eq!(client.get(&version).await.expect(200)["recordCount"], all.len());
}

/// Asks for every third key of both sets, and for one that is in neither.
async fn check_lookup(client: &Client, state: &State, everything: &State) {
    let path = format!("{C}/versions/1.0.0/lookup");
    let mut keys = Vec::from_iter(everything.all(&[]).into_iter().step_by(3));
    keys.extend([json!({"type": "B", "id": "absent"}), json!({"type": "Vault", "id": ""})]);
    let found = client.post(&path, json!({ "keys": keys })).await.expect(200);
    let is_asked = |entry: &Value| keys.contains(&json!({"type": entry["type"], "id": entry["id"]}));
    assert_eq!(
        found["records"],
        Value::from_iter(state.all(&["hash", "private"]).into_iter().filter(is_asked))
    );
    assert_eq!(found["publicCounts"]["B"], state.seen(false).0.keys().filter(|key| key.0 == "B").count());
    assert_eq!(found["publicCounts"].get("Vault"), None);
    let many = vec![&keys[0]; 1001];
    client.post(&path, json!({ "keys": many })).await.refused(413, "at most 1000 keys");
}

async fn check_streams(client: &Client, state: &State) {
    let (path, all) = (format!("{C}/versions/v1.0.0/records.ndjson"), state.records());
    let check = async |query: String, wanted: Vec<&Value>| {
        let reply = client.get(&format!("{path}?{query}")).await;
        assert_eq!(header(&reply, "x-underlay-record-count"), wanted.len().to_string(), "{query}");
        assert_eq!(Vec::from_iter(&lines(&reply.bytes)), wanted, "{query}");
    };
    check(String::new(), all.iter().collect()).await;
    for (at, (slug, id)) in
        state.0.keys().enumerate().filter(|(at, key)| at % 60 == 0 || key.0 == long_type())
    {
        let (rest, after) = (&all[at + 1..], format!("{}&after={}", encode(slug), encode(id)));
        check(format!("after_type={after}"), rest.iter().collect()).await;
        check(format!("type={after}"), rest.iter().filter(|record| record["type"] == *slug).collect()).await;
    }
    let public = state.seen(false);
    let canonical = |slug: &str| -> String {
        public
            .0
            .keys()
            .filter(|key| key.0.starts_with(slug))
            .map(|key| public.canonical(key) + "\n")
            .collect()
    };
    assert!(gunzip(&fetch(client, &format!("{path}.gz")).await) == canonical("").as_bytes());
    assert!(gunzip(&fetch(client, &format!("{path}.gz?type=B")).await) == canonical("B").as_bytes());
    for slug in ["Empty", "Vault", "Unknown"] {
        client.get(&format!("{path}.gz?type={slug}")).await.refused(404, "Not found");
    }
}

async fn check_points(client: &Client, states: &[State]) {
    let awkward = awkward_ids().into_iter().map(|id| (long_type(), id));
    let others = [("A", "large"), ("A", "large too"), ("B", "null"), ("A", "absent"), ("Unknown", "x")];
    for key in awkward.chain(others.map(|(slug, id)| (slug.into(), id.into()))) {
        let name = format!("records/{}/{}", encode(&key.0), encode(&key.1));
        let (mut changes, mut previous) = (Vec::new(), Value::Null);
        for (minor, state) in states.iter().enumerate() {
            let semver = format!("v1.{minor}.0");
            let reply = client.get(&format!("{C}/versions/{semver}/{name}")).await;
            let mut record = Value::Null;
            if state.0.contains_key(&key) {
                record = state.show(&key, &["data", "hash", "private"]);
                record["semver"] = json!(semver);
                assert_eq!(reply.expect(200), record);
            } else {
                reply.refused(404, "Not found");
            }
            let hash = record["hash"].clone();
            if hash != previous {
                let change = if previous.is_null() {
                    "added"
                } else if hash.is_null() {
                    "removed"
                } else {
                    "updated"
                };
                changes.push(json!([minor + 1, semver, change, hash]));
            }
            previous = hash;
        }
        let history = client.get(&format!("{C}/{name}/history")).await.expect(if changes.is_empty() {
            404
        } else {
            200
        });
        let found = history["changes"].as_array().into_iter().flatten();
        assert_eq!(
            Vec::from_iter(found.map(|c| json!([c["seq"], c["semver"], c["change"], c["hash"]]))),
            changes
        );
    }
}

async fn check_changes(client: &Client, states: &[State], from: usize, to: usize) {
    let (before, after, version) = (&states[from], &states[to], format!("{C}/versions/1.{to}.0"));
    let only_in = |state: &State, other: &State, members: &[&str]| -> Vec<Value> {
        state.0.keys().filter(|key| !other.0.contains_key(key)).map(|key| state.show(key, members)).collect()
    };
    let kept = || after.0.keys().filter(|key| before.0.contains_key(key));

    let diff = pages(client, &format!("{version}/diff?from=1.{from}.0&limit=7")).await;
    assert_eq!(gather(&diff, "/added"), only_in(after, before, &["data"]));
    assert_eq!(gather(&diff, "/removed"), only_in(before, after, &[]));
    let updated =
        kept().filter(|key| before.0[key].0 != after.0[key].0).map(|key| after.show(key, &["data"]));
    assert_eq!(gather(&diff, "/updated"), Vec::from_iter(updated));

    let members = ["hash", "private"];
    let manifest = pages(client, &format!("{version}/manifest?since=1.{from}.0&limit=7")).await;
    assert_eq!(gather(&manifest, "/delta/added"), only_in(after, before, &members));
    assert_eq!(gather(&manifest, "/delta/removed"), only_in(before, after, &members));
    let updated = kept().filter(|key| before.0[key] != after.0[key]).map(|key| {
        let mut entry = after.show(key, &members);
        entry["previousHash"] = before.show(key, &members)["hash"].take();
        if before.0[key].1 != after.0[key].1 {
            entry["previousPrivate"] = json!(before.0[key].1);
        }
        entry
    });
    assert_eq!(gather(&manifest, "/delta/updated"), Vec::from_iter(updated));
}

async fn check_export(client: &Client, state: &State, with_private: bool) {
    let archive = export(client, C).await;
    let mut types = BTreeSet::from(["A".to_owned(), "B".into(), "Empty".into(), long_type()]);
    types.extend(with_private.then(|| "Vault".into()));
    let records: Vec<_> =
        types.iter().flat_map(|slug| lines(&archive[&format!("records/{slug}.ndjson")])).collect();
    assert_eq!(records, state.records());
    assert_eq!((archive.len(), &archive["README.md"][..]), (types.len() + 2, &b"# Data\n"[..]));
    let manifest = &lines(&archive["manifest.json"])[0];
    assert_eq!(
        (&manifest["collection"]["slug"], &manifest["version"]["semver"]),
        (&json!("data"), &json!("v1.2.0"))
    );
    assert!(manifest["schemas"].as_object().unwrap().keys().eq(&types));
    let schemas = client.get(&format!("{C}/schemas?raw=true")).await.expect(200);
    assert!(
        schemas["schemas"]
            .as_array()
            .unwrap()
            .iter()
            .map(|listed| listed["slug"].as_str().unwrap())
            .eq(&types)
    );
}

#[tokio::test]
async fn every_offset_and_random_edits_agree_with_the_model() {
    for seed in 2..4 {
        let site = Mode::Embedded.start_with(Settings::default(), DEEP).await;
        let states = publish(&site, 80, 4, seed).await;
        let all = states[3].records();
        for offset in 0..all.len() + 2 {
            let page =
                site.get(&format!("{C}/versions/latest/records?limit=1&offset={offset}")).await.expect(200);
            assert_eq!(page["records"].get(0), all.get(offset), "seed {seed}, offset {offset}");
        }
        for (from, to) in [(0, 3), (3, 1), (2, 3)] {
            check_changes(&site, &states, from, to).await;
        }
    }
}

#[tokio::test]
async fn a_diff_says_what_else_changed() {
    let site = Mode::Embedded.start().await;
    site.create("data", true).await;
    site.push(C, items(), &ndjson([json!({ "id": "a", "type": "Item", "data": {} })])).await.expect(201);
    site.push(C, json!({ "metadata": { "a": 1 } }), "").await.expect(201);
    site.push(C, json!({ "schemas": { "Item": { "private": true } } }), "").await.expect(201);
    let summary = async |client: &Client, version: &str| {
        let diff = client.get(&format!("{C}/versions/{version}/diff")).await.expect(200);
        let counts = ["added", "removed"].map(|kind| diff[kind].as_array().unwrap().len());
        json!([diff["from"], counts, diff["meta"]["schemaChanged"], diff["meta"]["metadataChanged"]])
    };
    assert_eq!(summary(&site, "1.0.0").await, json!([null, [1, 0], true, false]));
    assert_eq!(summary(&site, "1.0.1").await, json!(["v1.0.0", [0, 0], false, true]));
    assert_eq!(summary(&site, "latest").await, json!(["v1.0.1", [0, 0], true, false]));
    assert_eq!(summary(&site.public(), "latest").await, json!(["v1.0.1", [0, 1], true, false]));
    assert_eq!(gunzip(&fetch(&site, &format!("{C}/versions/latest/records.ndjson.gz")).await), b"");
}

#[tokio::test]
async fn large_records_make_short_pages_and_a_large_body_is_read_in_part() {
    let site = Mode::Embedded.start().await;
    site.create("data", true).await;
    let record = |n: usize| {
        let text = format!("{n} ").repeat(if n < 3 { 1_500_000 } else { 10_000 });
        json!({ "id": format!("r{n:03}"), "type": "Item", "data": { "text": text } })
    };
    site.push(C, items(), &ndjson((0..90).map(record))).await.expect(201);
    let listed = pages(&site, &format!("{C}/versions/latest/records?limit=1000")).await;
    assert_eq!(Vec::from_iter(listed.iter().map(|page| page["pagination"]["limit"].clone())), [2, 1000]);
    assert_eq!(gather(&listed, "/records").len(), 90);
    for n in [2, 3, 50, 89] {
        site.calls.take();
        let found = site.get(&format!("{C}/versions/latest/records/Item/r{n:03}")).await.expect(200);
        assert!(found["data"] == record(n)["data"]);
        assert_eq!(site.calls.take().reads_under("bodies/"), 2, "the index, then one member");
    }
    let page = site.get(&format!("{C}/versions/latest/records?limit=9&offset=60")).await.expect(200);
    assert!(
        gather(&[page], "/records")
            .iter()
            .map(|found| found["data"].clone())
            .eq((60..69).map(|n| record(n)["data"].take()))
    );
}

#[tokio::test]
async fn a_malformed_parameter_is_named() {
    let site = Mode::Embedded.start().await;
    publish(&site, 10, 1, 0).await;
    for (path, status, cause) in [
        ("versions/nonsense", 400, "is not a version"),
        ("versions/v9.0.0/records", 404, "Not found"),
        ("versions/latest/records?limit=ten", 400, "limit"),
        ("versions/latest/records?limit=0", 400, "limit"),
        ("versions/latest/records?offset=-1", 400, "offset"),
        ("versions/latest/records?cursor=!", 400, "cursor"),
        ("versions/latest/records/A/%ff", 400, "UTF-8"),
        ("versions/latest/records.ndjson?after=x", 400, "after_type"),
        ("versions/latest/diff?from=x", 400, "from"),
        ("versions/latest/manifest?since=v7.0.0", 404, "Not found"),
        ("versions/latest/pack?sets=private", 400, "sets"),
        ("export?format=zip", 400, "format"),
        ("files/abc", 400, "64 lowercase hex"),
    ] {
        site.get(&format!("{C}/{path}")).await.refused(status, cause);
    }
    let far = site
        .get(&format!("{C}/versions/latest/records?offset={0}&limit={0}&cursor=", u64::MAX))
        .await
        .expect(200);
    assert_eq!(far["records"], json!([]));
}
