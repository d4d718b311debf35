//! Takedowns.

use reqwest::Method;
use serde_json::json;
use underlay_engine::Settings;

use super::{
    model::{long_type, publish},
    site::{
        DEEP, Mode, add_file, download, encode, export, fetch, gather, gunzip, header, lines, pages,
        reference, send,
    },
};
use crate::host::{C, Reply, items, ndjson};

in_both_modes![withheld_records_are_left_out_everywhere, a_withheld_file_is_451_only_to_its_readers];

async fn withheld_records_are_left_out_everywhere(mode: Mode) {
    let site = mode.start_with(Settings::default(), DEEP).await;
    let mut state = publish(&site, 30, 1, 7).await.remove(0);
    site.post(&format!("{C}/fork"), json!({ "targetOrg": "lab", "slug": "copy", "public": true }))
        .await
        .expect(201);
    let (other_process, fork) = (site.replica().await, "/api/collections/lab/copy");
    let version = format!("{fork}/versions/1.0.0");
    let before = other_process.get(&format!("{version}/records.ndjson")).await;

    let mut withheld: Vec<_> =
        state.0.keys().take(3).chain(state.0.keys().skip(9).step_by(9)).cloned().collect();
    withheld.extend([("A".into(), "large".into()), (long_type(), "q\",\"data\":\\\n\0".into())]);
    let mut hashes = std::collections::BTreeSet::new();
    for (slug, id) in &withheld {
        let taken = site
            .post(&format!("{C}/takedowns"), json!({ "type": slug, "id": id, "reason": "a court order" }))
            .await
            .expect(201);
        hashes.insert(taken[0]["hash"].as_str().unwrap().to_owned());
    }
    assert_eq!(site.keys("_underlay/takedowns/").await.len(), hashes.len());
    assert_eq!(site.get("/api/takedowns").await.expect(200).as_array().unwrap().len(), hashes.len());
    let whole = state.clone();
    state.0.retain(|key, _| !withheld.contains(key));

    for (client, with_private) in [(&other_process.public(), false), (&other_process, true)] {
        let (seen, public) = (state.seen(with_private), state.seen(false));
        let all = seen.records();
        assert_eq!(gather(&pages(client, &format!("{version}/records?limit=4")).await, "/records"), all);
        for offset in 0..=all.len() {
            let page = client.get(&format!("{version}/records?limit=1&offset={offset}")).await.expect(200);
            assert_eq!(
                (page["records"].get(0), &page["pagination"]["total"]),
                (all.get(offset), &json!(all.len()))
            );
        }
        let request = client.request(Method::GET, &format!("{version}/records.ndjson"));
        let streamed = Reply::to(request.header("if-none-match", header(&before, "etag"))).await;
        assert_eq!(
            (lines(&streamed.bytes), header(&streamed, "x-underlay-record-count")),
            (all.clone(), &*all.len().to_string())
        );
        assert_eq!(
            lines(&gunzip(&fetch(client, &format!("{version}/records.ndjson.gz")).await)),
            public.all(&["data"])
        );
        assert_eq!(
            gather(&pages(client, &format!("{version}/diff?limit=9")).await, "/added"),
            seen.all(&["data"])
        );
        let mut exported = Vec::new();
        for (_, bytes) in export(client, fork).await.iter().filter(|(name, _)| name.starts_with("records/")) {
            exported.extend(lines(bytes));
        }
        assert_eq!(exported, all);
        client.get(&format!("{version}/pack")).await.refused(451, "withheld");
        for key in &withheld {
            let reply = client.get(&format!("{version}/records/{}/{}", encode(&key.0), encode(&key.1))).await;
            assert_eq!(reply.status, if with_private || !whole.0[key].1 { 451 } else { 404 });
        }
    }
    // A pack that has no need of them is served.
    site.push(fork, json!({}), &ndjson([json!({ "id": "new", "type": "Empty", "data": 1 })]))
        .await
        .expect(201);
    fetch(&site, &format!("{fork}/versions/latest/pack?base=1.0.0&sets=all")).await;

    for hash in hashes {
        send(&site, Method::DELETE, &format!("/api/takedowns/{hash}"), "").await.expect(200);
    }
    assert_eq!(fetch(&other_process, &format!("{version}/records.ndjson")).await, before.bytes);
    assert_eq!(site.keys("_underlay/takedowns/").await, [""; 0]);
}

#[tokio::test]
async fn a_takedown_covers_one_version_or_every_content_and_keeps_private_records_unknown() {
    let site = Mode::Embedded.start().await;
    site.create("data", true).await;
    for n in 0..3 {
        site.push(
            C,
            items(),
            &ndjson([json!({ "id": "a", "type": "Item", "data": { "n": n }, "private": n == 2 })]),
        )
        .await
        .expect(201);
    }
    let statuses = async || {
        let mut statuses = Vec::new();
        for minor in 0..3 {
            statuses.push(site.get(&format!("{C}/versions/1.{minor}.0/records/Item/a")).await.status);
        }
        statuses
    };
    site.post(&format!("{C}/takedowns"), json!({ "type": "Item", "id": "a", "version": "latest" }))
        .await
        .expect(201);
    assert_eq!(statuses().await, [200, 200, 451]);
    fetch(&site.public(), &format!("{C}/versions/latest/pack")).await;
    site.get(&format!("{C}/versions/latest/pack?sets=all")).await.refused(451, "withheld");
    site.post(&format!("{C}/takedowns"), json!({ "type": "Item", "id": "a" })).await.expect(201);
    assert_eq!(statuses().await, [451; 3]);
}

async fn a_withheld_file_is_451_only_to_its_readers(mode: Mode) {
    let site = mode.start().await;
    site.create("data", true).await;
    let [open, secret] = [add_file(&site, C, "open").await, add_file(&site, C, "secret").await];
    let records = [(&open, false), (&secret, true)].map(
        |(file, private)| json!({ "id": file, "type": "Item", "data": reference(file), "private": private }),
    );
    site.push(C, items(), &ndjson(records)).await.expect(201);
    for file in [&open, &secret] {
        site.post("/api/takedowns", json!({ "file": file })).await.expect(201);
        site.get(&format!("{C}/files/{file}")).await.refused(451, "withheld");
    }
    let public = site.public();
    assert_eq!(send(&public, Method::HEAD, &format!("{C}/files/{open}"), "").await.status, 451);
    public.get(&format!("{C}/files/{secret}")).await.refused(404, "Not found");
    let archive = export(&public, C).await;
    assert!(archive.keys().eq(["manifest.json", "records/Item.ndjson"]));
    assert_eq!(lines(&archive["manifest.json"])[0]["files_withheld"], json!([open]));
    send(&site, Method::DELETE, &format!("/api/takedowns/{open}"), "").await.expect(200);
    assert_eq!(download(&public, &format!("{C}/files/{open}"), None).await.bytes, "open");
}
