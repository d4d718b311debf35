//! Publishers' text stays text, on every page that links lead to.

use std::{collections::BTreeSet, process::Command};

use serde_json::json;

use super::visitor::{P, Visitor};
use crate::{
    host::{C, Client, ndjson},
    hosting::site::{Mode, encode, header, send},
};

/// It would end an attribute, start an element, and run in a shell. A type may hold all of it.
pub const MARKUP: &str = r#"'"><img src=x onerror=alert(1)>$(exit 3)`exit 4`; &amp;"#;

/// Two versions and a failed push of `C`, with markup wherever a publisher can put text.
pub async fn publish(client: &Client) {
    client.post("/api/accounts", json!({ "handle": "lab", "name": MARKUP })).await.expect(201);
    client.create("data", true).await;
    send(client, reqwest::Method::PATCH, C, json!({ "name": MARKUP, "description": MARKUP }))
        .await
        .expect(200);
    for revision in [1, 2] {
        let text = format!("{MARKUP}</title></script>{revision}");
        let readme = format!(
            "# {text}\n\n{text}\n\n<script>alert(1)</script>\n\n[a](javascript:alert(1)) ![b](http://127.0.0.1:1/)"
        );
        let field = json!({ "description": text, "title": text, "examples": [text] });
        let request = json!({
            "schemas": { MARKUP: { "title": text, "properties": { MARKUP: field, "link": {}, "list": {} } } },
            "metadata": { "readme": readme, MARKUP: text }, "message": text, "app_id": text,
        });
        let data = json!({ MARKUP: text, "link": "javascript:alert(1)", "list": [{ MARKUP: format!("http://h/{MARKUP}").replace(' ', "") }] });
        let ids = [MARKUP, "..", "-a#b?c=%2F+", &text];
        client
            .push(C, request, &ndjson(ids.map(|id| json!({ "id": id, "type": MARKUP, "data": data }))))
            .await
            .expect(201);
    }
    let refused =
        client.push(C, json!({ "schemas": { MARKUP: { "required": [MARKUP.repeat(2)] } } }), "").await;
    assert_eq!(refused.status, 422);
}

#[tokio::test]
async fn every_link_leads_to_a_page_where_markup_is_text() {
    let site = Mode::Embedded.start().await;
    publish(&site).await;
    let visitor = Visitor::of(&site).await;
    let mut waiting = vec!["/".to_owned(), format!("/?q={}", encode(&MARKUP.repeat(2)))];
    let (mut seen, mut showing) = (BTreeSet::new(), 0);
    while let Some(path) = waiting.pop() {
        if !seen.insert(path.clone()) {
            continue;
        }
        let reply = visitor.get(&path).await;
        assert_eq!(reply.status, 200, "{path}");
        if !header(&reply, "content-type").starts_with("text/html") {
            continue;
        }
        let policy = header(&reply, "content-security-policy");
        assert!(
            policy.starts_with("default-src 'none'; script-src 'sha256-") && !policy.contains("unsafe"),
            "{policy}"
        );
        let page = visitor.page(&path).await;
        page.lacks(&["<img src=x", "<imgsrc=x", "\"javascript:", "<script>", "src=\"http", " style="]);
        assert_eq!(["<script", "</title></script>"].map(|tag| page.0.matches(tag).count()), [1, 0], "{path}");
        showing += usize::from(page.text().contains(MARKUP));
        waiting.extend(page.links().into_iter().map(|(_, href)| href).filter(|href| href.starts_with('/')));
    }
    assert!(showing > 25, "{showing} of {seen:#?}");
    assert!(seen.iter().filter(|path| path.contains("/pushes/")).count() == 3, "{seen:#?}");
}

#[tokio::test]
async fn a_shell_reads_a_copied_command_as_it_was_meant() {
    let site = Mode::Embedded.start().await;
    publish(&site).await;
    for (id, separator) in [(MARKUP, ""), ("-a#b?c=%2F+", "--\n")] {
        let page = Visitor::anonymous(&site)
            .page(&format!("{P}/record?type={}&id={}", encode(MARKUP), encode(id)))
            .await;
        let mut copyable = page.between("class=\"copy\">", "<button").into_iter().map(|code| code.text());
        let command = copyable.find(|text| text.starts_with("underlay")).unwrap();
        let echoed = Command::new("sh")
            .arg("-c")
            .arg(format!(r#"underlay() {{ printf '%s\n' "$@"; }}; {command}"#))
            .output();
        let expected = format!("get\n--at\nv2.0.0\n{}{P}\n{separator}{MARKUP}\n{id}\n", site.origin());
        assert_eq!(String::from_utf8(echoed.unwrap().stdout).unwrap(), expected);
    }
}

#[tokio::test]
async fn no_address_makes_a_page_fail() {
    const NAMES: [&str; 11] =
        ["type", "id", "page", "at", "skip", "from", "to", "cursor", "after", "q", "next"];
    #[rustfmt::skip]
    const VALUES: [&str; 16] = [
        "", "0", "1", "2.0", "1.0.0", "latest", "-1", "4294967295", "18446744073709551615", "..", "%00", "%ff", "%", "YS9i",
        "%3Cscript%3E", "%F0%9F%98%80",
    ];
    let site = Mode::Embedded.start().await;
    publish(&site).await;
    let (visitor, mut random) = (Visitor::of(&site).await, fastrand::Rng::with_seed(1));
    let record = format!("type={}&id=..&", encode(MARKUP));
    for route in underlay_web::paths() {
        for round in 0..30 {
            let mut pick = |from: &[&'static str]| from[random.usize(..from.len())];
            let odd = pick(&VALUES);
            let values = [
                ("{owner}", "lab"),
                ("{slug}", "data"),
                ("{version}", "1.0.0"),
                ("{hash}", odd),
                ("{session}", odd),
            ];
            let path = values.iter().fold(route.clone(), |path, (name, value)| {
                path.replace(name, if round < 3 { odd } else { value })
            });
            let query = String::from_iter((0..2).map(|_| format!("{}={}&", pick(&NAMES), pick(&VALUES))));
            let address = format!("{path}?{}{query}", if round % 3 == 0 { "" } else { &record });
            assert!(visitor.get(&address).await.status < 500, "{address}");
        }
    }
}
