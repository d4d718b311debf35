//! Listing, changing and deleting collections.

use reqwest::Method;
use serde_json::json;
use underlay_testkit::records;

use super::site::{Mode, encode, lines, send};
use crate::host::{C, Client, eventually, items};

in_both_modes![
    a_listing_has_what_the_caller_may_read,
    changes_reach_the_repository,
    deleting_ends_everything
];

async fn a_listing_has_what_the_caller_may_read(mode: Mode) {
    let site = mode.start().await;
    for (owner, slug, public, description) in [
        ("lab", "data", true, "100% Birds"),
        ("lab", "b", false, "birds"),
        ("lab", "c", false, ""),
        ("zoo", "a", true, "it's_1000"),
    ] {
        let request = json!({ "slug": slug, "public": public, "description": description });
        site.post(&format!("/api/accounts/{owner}/collections"), request).await.expect(201);
    }
    site.push(C, items(), "").await.expect(201);
    let slugs = async |client: &Client, query: &str| {
        let listed = client.get(&format!("/api/collections?{query}")).await.expect(200);
        Vec::from_iter(
            listed.as_array().unwrap().iter().map(|collection| collection["slug"].as_str().unwrap()),
        )
        .join(" ")
    };
    assert_eq!(slugs(&site, "").await, "b c data a");
    assert_eq!(slugs(&site, "limit=2&offset=1").await, "c data");
    assert_eq!(slugs(&site, "q=BIRD").await, "b data");
    assert_eq!(slugs(&site.public(), "").await, "data a");
    assert_eq!(slugs(&site.caller("zoo", json!({ "role": "admin" })).await, "owner=lab").await, "data");
    assert_eq!(slugs(&site.caller("lab", json!({ "role": "read" })).await, "owner=lab").await, "b c data");
    assert_eq!(
        slugs(&site.caller("lab", json!({ "role": "read", "collection": "c" })).await, "").await,
        "c data a"
    );
    for (text, found) in [("100%", "data"), ("'s_", "a"), ("_", "a"), ("!", ""), ("\\", ""), ("zoo/a", "a")] {
        assert_eq!(slugs(&site, &format!("q={}", encode(text))).await, found, "{text}");
    }
    site.get("/api/collections?q=%00").await.refused(400, "NUL");
    assert_eq!(site.get("/api/collections?q=data").await.expect(200)[0], site.get(C).await.expect(200));
}

async fn changes_reach_the_repository(mode: Mode) {
    let site = mode.start().await;
    site.create("data", true).await;
    site.create("taken", true).await;
    let narrow = site.caller("lab", json!({ "role": "admin", "collection": "data" })).await;
    for slug in ["taken", "free"] {
        send(&narrow, Method::PATCH, C, json!({ "slug": slug })).await.refused(403, "whole owner");
    }
    let admin = site.caller("lab", json!({ "role": "admin" })).await;
    send(&admin, Method::PATCH, C, json!({ "slug": "taken" })).await.refused(409, "lab/taken already exists");
    send(&admin, Method::PATCH, C, json!({ "visibility": "private" })).await.refused(400, "visibility");
    send(&admin, Method::PATCH, C, json!({ "name": "Birds", "description": "Of the world" }))
        .await
        .expect(200);
    let changed =
        send(&admin, Method::PATCH, C, json!({ "slug": "birds", "public": false })).await.expect(200);
    let stored = &lines(
        &site.calls.contents().await
            [&format!("collections/{}/collection.json", changed["id"].as_str().unwrap())],
    )[0];
    for answer in [&changed, stored] {
        let members =
            ["slug", "name", "description", "visibility"].map(|name| answer[name].as_str().unwrap());
        assert_eq!(members, ["birds", "Birds", "Of the world", "private"]);
    }
    let renamed = "/api/collections/lab/birds";
    admin.get(C).await.refused(404, "Not found");
    site.public().get(renamed).await.refused(404, "Not found");
    assert!(
        send(&admin, Method::PATCH, renamed, json!({ "description": null })).await.expect(200)["description"]
            .is_null()
    );
}

async fn deleting_ends_everything(mode: Mode) {
    let site = mode.start().await;
    site.create("data", true).await;
    site.push(C, items(), &records::lines(0..10, 0)).await.expect(201);
    let id = site.get(C).await.expect(200)["id"].as_str().unwrap().to_owned();
    let admin = site.caller("lab", json!({ "role": "admin", "collection": "data" })).await;
    let [open, committing] = [site.open(C, json!({})).await, site.open(C, json!({})).await];
    for session in [&open, &committing] {
        site.upload(session, records::lines(0..5000, 1)).await.expect(200);
    }
    site.post(&format!("{committing}/commit?async=true"), "").await.expect(202);
    assert_eq!(send(&admin, Method::DELETE, C, "").await.status, 204);

    site.get(&format!("/api/collections/_/{id}")).await.refused(404, "Not found");
    admin.get("/api/caller").await.refused(401, "not valid");
    assert_eq!(site.get("/api/collections").await.expect(200), json!([]));
    site.create("data", true).await;
    site.commit(&open).await.refused(404, "Not found");
    assert_eq!(site.get(C).await.expect(200)["versionCount"], 0);
    eventually("only the marker is left", async || {
        // A job that was under way may have staged more, which the second clearing takes.
        site.clock.advance(std::time::Duration::from_secs(3600));
        let left: Vec<_> = site
            .keys("")
            .await
            .into_iter()
            .filter(|key| key.contains(&id) || key.contains("staging/"))
            .collect();
        (left == [format!("_underlay/deleted/{id}.json")]).then_some(())
    })
    .await;
}
