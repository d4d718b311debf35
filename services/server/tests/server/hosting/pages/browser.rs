//! The pages in a real browser, by keyboard alone.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use underlay_catalog::{Error, Interceptor, Options};
use underlay_commit::Division;
use underlay_engine::Settings;
use underlay_testkit::records::lines;

use super::{
    markup::{self, MARKUP},
    visitor::P,
    webdriver::{Browser, ENTER},
};
use crate::{
    host::{Host, OPERATOR, items, ndjson},
    hosting::site::{self, encode},
};

const DOI: &str = "10.1021/ja01689a014";
const NO_COMPLAINTS: [Value; 0] = [];

/// The first range job to end fails and the second ends. The others wait to be released.
#[derive(Default)]
struct Pacer {
    ended: AtomicU32,
    released: CancellationToken,
}

#[async_trait::async_trait]
impl Interceptor for Pacer {
    async fn before(&self, operation: &'static str) -> Result<(), Error> {
        match (operation == "finish_range").then(|| self.ended.fetch_add(1, Ordering::SeqCst)) {
            Some(0) => return Err(Error::Unavailable("injected".into())),
            Some(2..) => self.released.cancelled().await,
            _ => {}
        }
        Ok(())
    }

    async fn after(&self, _: &'static str) -> Result<(), Error> {
        Ok(())
    }
}

async fn publish_crossref(host: &Host) {
    let shared = std::env::var_os("UNDERLAY_SHARED").expect("UNDERLAY_SHARED is set");
    let works = site::lines(&std::fs::read(Path::new(&shared).join("data/crossref-works.jsonl")).unwrap());
    let record = |work: &Value| json!({ "id": work["DOI"], "type": "Work", "data": work });
    let collection = host.create("crossref", true).await;
    let request = json!({ "schemas": { "Work": { "type": "object" } } });
    host.push(&collection, request, &ndjson(works.iter().map(record))).await.expect(201);
    let mut revised = works.into_iter().find(|work| work["DOI"] == DOI).unwrap();
    revised["publisher"] = "ACS Publications".into();
    host.push(&collection, json!({}), &ndjson([record(&revised)])).await.expect(201);
}

async fn walk_to_a_record_and_a_diff(browser: &Browser, origin: &str) {
    browser.open(origin).await;
    browser.tab_to("Search collections").await;
    browser.press(&format!("cross{ENTER}")).await;
    underlay_testkit::wait::until("it searches", async || {
        browser.evaluate("location.search").await == "?q=cross"
    })
    .await;
    browser.choose("lab/crossref").await;
    browser.sees(&["Latest version", "underlay clone"]).await;
    browser.choose("Work").await;
    browser.sees(&["1–50 of 1,000", "publisher"]).await;
    browser.tab_to("Jump to an id").await;
    browser.press(&format!("{DOI}{ENTER}")).await;
    browser.sees(&[DOI]).await;
    browser.choose(DOI).await;
    browser.sees(&["TYROSYLALANINE", "ACS Publications", "History"]).await;
    browser.choose("Versions").await;
    browser.sees(&["Size over time", "Signature checked"]).await;
    browser.choose("Compare").await;
    browser.sees(&["v1.0.0 → v1.1.0", DOI]).await;
    let changed = browser
        .evaluate("[...document.querySelectorAll('.changes :is(dt, del, ins)')].map(it => it.innerText)")
        .await;
    assert_eq!(changed, json!(["publisher", "American Chemical Society (ACS)", "ACS Publications"]));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium, chromedriver and the shared test data"]
async fn a_visitor_browses_signs_in_and_watches_a_divided_commit_finish() {
    let pacer = Arc::new(Pacer::default());
    let settings = Settings { division: Division { above: 8000, per_range: 4000 }, ..Settings::default() };
    let options =
        Options { interceptor: Some(pacer.clone()), timeout: Duration::from_secs(300), ..Options::default() };
    let host = Host::start(settings, options).await;
    publish_crossref(&host).await;
    let session = host.open(&host.create("readings", false).await, items()).await;

    let browser = Browser::start(true).await;
    walk_to_a_record_and_a_diff(&browser, host.origin()).await;
    browser.choose("Sign in").await;
    browser.sees(&["Token"]).await;
    browser.tab_to("Token").await;
    browser.press(&format!("{OPERATOR}{ENTER}")).await;
    browser.sees(&["Sign out", "v1.0.0 → v1.1.0"]).await;
    assert_eq!(browser.evaluate("document.cookie").await, "");
    browser.choose("Operations").await;
    browser.sees(&["Workers", "Uploading"]).await;
    browser.choose("lab/readings").await;
    browser.sees(&["Private", "0 uploads"]).await;

    // From here on the page is never loaded again, and the focus stays where it is.
    browser.tab_to("Pushes").await;
    host.upload(&session, lines(0..16_000, 0)).await.expect(200);
    browser.sees(&["16,000", "B/s"]).await;
    let watch = async {
        browser.sees(&["Building", "1 of 4", "Timeline, by worker", "Running", "Last error: "]).await;
        pacer.released.cancel();
    };
    tokio::join!(host.commit(&session), watch).0.expect(201);
    browser.sees(&["Published as v1.0.0", "4 of 4"]).await;
    let bars = "['.job', '.job .retried'].map(selector => document.querySelectorAll(selector).length)";
    assert_eq!(browser.evaluate(bars).await, json!([6, 1]), "a plan, four ranges and the assembly");
    assert_eq!(browser.evaluate("document.activeElement.innerText").await, "Pushes");
    browser.choose("Sign out").await;
    browser.sees(&["Sign in", "lab/crossref"]).await;
    assert_eq!(browser.evaluate("document.body.innerText.includes('readings')").await, false);
    assert_eq!(browser.complaints().await, NO_COMPLAINTS);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium, chromedriver and the shared test data"]
async fn the_same_walk_needs_no_script() {
    let host = Host::start(Settings::default(), Options::default()).await;
    publish_crossref(&host).await;
    let browser = Browser::start(false).await;
    walk_to_a_record_and_a_diff(&browser, host.origin()).await;
    browser.open(&format!("{}/lab/crossref", host.origin())).await;
    assert_eq!(browser.evaluate("document.querySelector('[data-copy]').hidden").await, true);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium and chromedriver"]
async fn markup_does_nothing_and_a_huge_record_is_a_small_page() {
    let host = Host::start(Settings::default(), Options::default()).await;
    markup::publish(&host).await;
    let browser = Browser::start(true).await;
    let record = format!("/record?type={0}&id={0}", encode(MARKUP));
    for page in ["", "/records", &record, "/schemas", "/versions", "/diff"] {
        browser.open(&format!("{}{P}{page}", host.origin())).await;
        browser.sees(&[MARKUP]).await;
        assert_eq!(browser.evaluate("document.querySelectorAll('main :is(img, script)').length").await, 0);
    }
    assert_eq!(browser.complaints().await, NO_COMPLAINTS);
    // Even markup that did get in could load nothing.
    browser.evaluate("document.body.append(Object.assign(new Image(), { src: 'data:,' }))").await;
    let is_refused =
        async || browser.complaints().await.iter().any(|said| said.to_string().contains("img-src"));
    underlay_testkit::wait::until("the policy refuses the image", is_refused).await;

    let data = json!({ "numbers": Vec::from_iter(1_000_000..2_000_000) });
    let huge = ndjson([json!({ "id": "huge", "type": "Item", "data": data })]);
    host.push(&host.create("huge", true).await, items(), &huge).await.expect(201);
    browser.open(&format!("{}/lab/huge/record?type=Item&id=huge&at=0", host.origin())).await;
    browser.sees(&["1000000", "items more"]).await;
    assert!(browser.evaluate("document.querySelectorAll('*').length").await.as_u64().unwrap() < 5000);
}
