//! Owners, tokens and rate limits.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use underlay_engine::{Http, Settings};
use underlay_protocol::tree::Shape;

use super::site::{Mode, header, send};
use crate::host::{C, Client, Reply, items};

in_both_modes![tokens_expire_and_are_revoked, a_token_makes_none_wider_than_itself];

const TOKENS: &str = "/api/accounts/lab/tokens";

async fn tokens_expire_and_are_revoked(mode: Mode) {
    let site = mode.start().await;
    site.post(TOKENS, json!({ "role": "read" })).await.refused(404, "no owner lab");
    site.post("/api/accounts", json!({ "handle": "lab", "name": "The Lab" })).await.expect(201);
    site.create("data", false).await;
    assert_eq!(site.get(C).await.expect(200)["owner"]["name"], "The Lab");
    let brief = site.caller("lab", json!({ "role": "read", "expiresIn": 60 })).await;
    let lasting = site.caller("lab", json!({ "role": "read", "name": "backups" })).await;
    brief.get(C).await.expect(200);
    site.clock.advance(Duration::from_secs(60));
    brief.get(C).await.refused(401, "expired");

    let identity = lasting.get("/api/caller").await.expect(200);
    let listed = site.get(TOKENS).await.expect(200);
    assert_eq!((&listed[0], listed[0].get("token")), (&identity["token"], None));
    let revoked =
        send(&lasting, Method::DELETE, &format!("{TOKENS}/{}", listed[0]["id"].as_str().unwrap()), "").await;
    assert!(revoked.expect(200)["revokedAt"].is_string());
    lasting.get(C).await.refused(401, "revoked");

    let other = site.caller("other", json!({ "role": "read" })).await;
    let handles = async |client: &Client| {
        Vec::from_iter(
            client
                .get("/api/accounts")
                .await
                .expect(200)
                .as_array()
                .unwrap()
                .iter()
                .map(|owner| owner["handle"].clone()),
        )
    };
    assert_eq!(
        (handles(&site).await, handles(&other).await),
        (vec![json!("lab"), json!("other")], vec![json!("other")])
    );
}

async fn a_token_makes_none_wider_than_itself(mode: Mode) {
    let site = mode.start().await;
    site.create("data", false).await;
    site.create("open", true).await;
    site.create("closed", false).await;
    let wide = site.post(TOKENS, json!({ "role": "admin" })).await.expect(201);
    let narrow = site.caller("lab", json!({ "role": "admin", "collection": "data", "expiresIn": 100 })).await;
    narrow.post(TOKENS, json!({ "role": "read" })).await.refused(403, "one collection");
    narrow.post(TOKENS, json!({ "role": "read", "collection": "open" })).await.refused(403, "one collection");
    narrow.post(TOKENS, json!({ "role": "read", "collection": "closed" })).await.refused(404, "Not found");
    narrow.post(TOKENS, json!({ "role": "read", "colection": "data" })).await.refused(400, "colection");
    narrow
        .post("/api/accounts/lab/collections", json!({ "slug": "new" }))
        .await
        .refused(403, "may not create");
    send(&narrow, Method::DELETE, &format!("{TOKENS}/{}", wide["id"].as_str().unwrap()), "")
        .await
        .refused(404, "Not found");
    let made = narrow
        .post(TOKENS, json!({ "role": "write", "collection": "data", "expiresIn": 9999 }))
        .await
        .expect(201);
    let listed = narrow.get(TOKENS).await.expect(200);
    assert_eq!((listed.as_array().unwrap().len(), &listed[1]["expiresAt"]), (2, &made["expiresAt"]));

    let writer = site.with_token(made["token"].as_str());
    narrow.get(&writer.open(C, items()).await).await.refused(403, "another user's");
}

#[tokio::test]
async fn each_token_and_address_has_its_own_allowance() {
    let http = Http { token_rate: 2, anonymous_rate: 1, trusted_proxies: 1, public_url: None };
    let site = Mode::Embedded.start_with(Settings { http, ..Settings::default() }, Shape::V2).await;
    let allowed = async |client: &Client, forwarded: &str| {
        for count in 0..30 {
            let reply =
                Reply::to(client.request(Method::GET, "/api/caller").header("x-forwarded-for", forwarded))
                    .await;
            if reply.status == 429 {
                assert_eq!(header(&reply, "retry-after"), "1");
                return count;
            }
        }
        30
    };
    let public = site.public();
    assert_eq!(allowed(&public, "192.0.2.1").await, 10);
    assert_eq!(allowed(&public, "198.51.100.7, 192.0.2.1").await, 0, "what the client wrote is not believed");
    assert_eq!(allowed(&site.with_token(Some("ul_guess")), "192.0.2.1").await, 0);
    assert_eq!((allowed(&public, "2001:db8::1").await, allowed(&public, "2001:db8::2").await), (10, 0));
    assert_eq!(allowed(&site.caller("lab", json!({ "role": "read" })).await, "192.0.2.1").await, 20);
    assert_eq!(allowed(&site, "192.0.2.1").await, 30);
    site.clock.advance(Duration::from_secs(3));
    assert_eq!(allowed(&public, "192.0.2.1").await, 3);
}
