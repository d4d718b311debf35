//! Signing in, and what a cookie is and is not good for.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use underlay_engine::{Http, SIGN_IN_LIFE, Settings};
use underlay_protocol::tree::Shape;

use super::visitor::{Html, P, Visitor};
use crate::{
    host::{C, OPERATOR, Reply},
    hosting::site::{Mode, encode, header, send},
};

in_both_modes![a_sign_in_works_on_every_replica_until_it_or_its_token_ends];

async fn a_sign_in_works_on_every_replica_until_it_or_its_token_ends(mode: Mode) {
    let site = mode.start().await;
    site.create("data", false).await;
    let replica = site.replica().await;
    let revoked = site.caller("lab", json!({ "role": "read" })).await;
    let brief = site.caller("lab", json!({ "role": "read", "expiresIn": 60 })).await;
    let mut visitors = Vec::new();
    for client in [&revoked, &brief, &*site] {
        visitors.push(Visitor::of(client).await.at(&replica));
    }
    let statuses =
        async || futures::future::join_all(visitors.iter().map(async |it| it.get(P).await.status)).await;
    assert_eq!(statuses().await, [200, 200, 200]);
    let id = revoked.get("/api/caller").await.expect(200)["token"]["id"].clone();
    send(&site, Method::DELETE, &format!("/api/accounts/lab/tokens/{}", id.as_str().unwrap()), "")
        .await
        .expect(200);
    assert_eq!(statuses().await, [404, 200, 200]);
    site.clock.advance(Duration::from_secs(60));
    assert_eq!(statuses().await, [404, 404, 200]);
    site.clock.advance(SIGN_IN_LIFE);
    assert_eq!(statuses().await, [404, 404, 404]);
}

#[tokio::test]
async fn a_cookie_opens_only_pages_and_only_as_it_was_given() {
    let site = Mode::Embedded.start().await;
    site.create("data", false).await;
    let stranger = site.caller("other", json!({ "role": "admin" })).await;
    let (operator, mut altered) = (Visitor::of(&site).await, Visitor::of(&stranger).await);
    let page = Reply::to(operator.request(Method::GET, P).header("origin", "http://elsewhere.example")).await;
    assert_eq!((page.status, header(&page, "access-control-allow-origin")), (200, ""));

    assert_eq!(operator.get(C).await.status, 404);
    assert_eq!(Reply::to(operator.request(Method::DELETE, C)).await.status, 401);
    let ticket = operator.cookie.as_ref().unwrap().split_once('=').unwrap().1;
    assert!(!ticket.contains(OPERATOR));
    assert_eq!(site.with_token(Some(ticket)).get(C).await.status, 401);

    let until_and_seal = altered.cookie.clone().unwrap().split_once('.').unwrap().1.to_owned();
    for cookie in [format!("operator.{until_and_seal}"), OPERATOR.into(), "operator..".into(), "é".into()] {
        altered.cookie = Some(format!("underlay={cookie}"));
        altered.expect(404, P).await.says(&["Sign in"]);
    }
    altered.cookie = Some(format!("theirs=é; underlay={ticket}"));
    altered.page(P).await;
}

#[tokio::test]
async fn forms_are_taken_only_from_this_site() {
    let site = Mode::Embedded.start().await;
    let visitor = Visitor::anonymous(&site);
    let cases: [(&[(&str, &str)], u16); 7] = [
        (&[("sec-fetch-site", "same-origin")], 303),
        (&[("origin", site.origin())], 303),
        (&[("sec-fetch-site", "cross-site"), ("origin", site.origin())], 403),
        (&[("sec-fetch-site", "same-site")], 403),
        (&[("origin", "http://127.0.0.1")], 403),
        (&[("origin", "null")], 403),
        (&[], 403),
    ];
    for (headers, status) in cases {
        for form in [visitor.sign_in("", OPERATOR), visitor.request(Method::POST, "/-/sign-out")] {
            let reply =
                Reply::to(headers.iter().fold(form, |form, (name, value)| form.header(*name, *value))).await;
            assert_eq!(
                (reply.status, reply.headers.contains_key("set-cookie")),
                (status, status == 303),
                "{headers:?}"
            );
        }
    }
    visitor.expect(405, "/-/sign-out").await;
}

#[tokio::test]
async fn the_form_sets_a_guarded_cookie_and_leads_only_to_this_site() {
    let site = Mode::Embedded.start().await;
    let submit = async |next: &str, token: &str, scheme: &str| {
        let form = Visitor::anonymous(&site).sign_in(&format!("?next={}", encode(next)), token);
        Reply::to(form.header("sec-fetch-site", "same-origin").header("x-forwarded-proto", scheme)).await
    };
    let plain = submit("/lab/data?a=b", &format!(" {OPERATOR}\n"), "http").await;
    assert_eq!(header(&plain, "location"), "/lab/data?a=b");
    assert!(header(&plain, "set-cookie").ends_with("; Path=/; Max-Age=43200; HttpOnly; SameSite=Lax"));
    for elsewhere in ["//a.example", "/\\a.example", "https://a.example", "/\n/a.example"] {
        let reply = submit(elsewhere, OPERATOR, "https").await;
        let cookie = header(&reply, "set-cookie");
        assert!(cookie.starts_with("__Host-") && cookie.ends_with("; Secure"), "{cookie}");
        assert_eq!(header(&reply, "location"), "/");
    }
    let wrong = submit("/", "ul_mistyped", "http").await;
    assert_eq!((wrong.status, header(&wrong, "set-cookie")), (403, ""));
    Html(String::from_utf8_lossy(&wrong.bytes).into()).says(&["The token is not valid"]).lacks(&["mistyped"]);
}

#[tokio::test]
async fn pages_and_the_api_share_one_allowance() {
    let http = Http { anonymous_rate: 1, ..Settings::default().http };
    let site = Mode::Embedded.start_with(Settings { http, ..Settings::default() }, Shape::V2).await;
    for _ in 0..10 {
        site.public().get("/api/collections").await.expect(200);
    }
    Visitor::anonymous(&site).expect(429, "/").await.says(&["Too many requests"]);
}
