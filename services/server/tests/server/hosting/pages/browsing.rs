//! What the pages say.

use reqwest::Method;
use serde_json::{Value, json};
use underlay_engine::Settings;
use underlay_testkit::records::lines;

use super::visitor::{Html, P, Visitor};
use crate::{
    host::{C, Host, items, ndjson},
    hosting::site::{DEEP, Mode, add_file, reference, send},
};

in_both_modes![takedowns_hold_on_pages];

fn doc(id: &str, data: Value) -> Value {
    json!({ "id": id, "type": "Doc", "data": data })
}

fn docs() -> Value {
    json!({ "schemas": { "Doc": {} } })
}

fn ids(table: &Html) -> Vec<String> {
    table.links().into_iter().filter(|(_, href)| href.contains("/record?")).map(|(id, _)| id).collect()
}

#[tokio::test]
async fn the_home_page_teaches_then_lists_and_searches() {
    let site = Mode::Embedded.start().await;
    let visitor = Visitor::anonymous(&site);
    site.create("hidden", false).await;
    visitor
        .page("/")
        .await
        .says(&["No public collections yet", &format!("underlay push {}/", site.origin())]);
    visitor.expect(404, "/lab").await;
    for number in 0..27 {
        site.create(&format!("set-{number:02}"), true).await;
    }
    site.push("/api/collections/lab/set-26", items(), &lines(0..1200, 0)).await.expect(201);
    let first = visitor.page("/lab").await;
    first.says(&["lab/set-00", "lab/set-24"]).lacks(&["set-25", "hidden"]);
    visitor
        .page(&first.link("Next").unwrap())
        .await
        .says(&["lab/set-25", "1,200 records"])
        .lacks(&["set-24"]);
    visitor.page("/?q=SET-1").await.says(&["lab/set-19"]).lacks(&["set-20"]);
    visitor.page("/?q=hidden").await.says(&["Nothing matches"]);
    visitor.page("/lab/set-00/records").await.says(&["Nothing is published yet"]);
    assert_eq!(visitor.get("/lab/set-00/").await.headers["location"], "/lab/set-00");
    for handle in ["api", "healthz", "readyz"] {
        site.post("/api/accounts", json!({ "handle": handle })).await.refused(400, "own paths");
        site.post(&format!("/api/accounts/{handle}/collections"), json!({ "slug": "a" }))
            .await
            .refused(400, "own paths");
    }
}

#[tokio::test]
async fn pages_hold_each_record_once_and_any_id_finds_its_page() {
    let site = Mode::Embedded.start_with(Settings::default(), DEEP).await;
    site.create("data", true).await;
    let record = |n: u32| json!({ "id": format!("r{n:03}"), "type": "Doc", "data": { "n": n }, "private": n.is_multiple_of(3) });
    site.push(C, docs(), &ndjson((0..226).map(record))).await.expect(201);
    site.post(&format!("{C}/takedowns"), json!({ "type": "Doc", "id": "r007" })).await.expect(201);
    for (visitor, is_owner) in [(Visitor::anonymous(&site), false), (Visitor::of(&site).await, true)] {
        let readable = (0..226_u32).filter(|n| *n != 7 && (is_owner || !n.is_multiple_of(3)));
        let all: Vec<_> = readable.map(|n| format!("r{n:03}")).collect();
        let mut next = Some(format!("{P}/records"));
        for expected in all.chunks(50) {
            let page = visitor.page(&next.unwrap()).await;
            assert_eq!(ids(&page), expected);
            assert_eq!(page.0.contains("is-private"), is_owner);
            next = page.link("Next");
        }
        assert_eq!(next, None);
        let beyond = visitor.page(&format!("{P}/records?page={}", u64::MAX)).await;
        assert_eq!(ids(&beyond).last(), all.last());
        for wanted in ["a", "r007", "r1", "z", &all[49], &format!("{}!", all[49]), &all[50], &all[100]] {
            let page = visitor.page(&format!("{P}/records?id={wanted}")).await;
            let found = page.between("id=\"found\"", "</tr>").first().map(|row| ids(row).remove(0));
            assert_eq!(found.as_ref(), all.iter().find(|id| id.as_str() >= wanted), "{wanted}");
            assert_eq!(page.0.contains("No record has"), found.as_deref() != Some(wanted));
        }
    }
}

#[tokio::test]
async fn the_last_page_reads_about_as_little_as_the_first() {
    let site = Mode::Embedded.start().await;
    site.push(&site.create("data", true).await, items(), &lines(0..30_000, 0)).await.expect(201);
    for page in [1, 600] {
        let cold = site.replica().await;
        cold.calls.take();
        assert_eq!(ids(&Visitor::anonymous(&cold).page(&format!("{P}/records?page={page}")).await).len(), 50);
        let calls = cold.calls.take();
        assert!(calls.reads_under("nodes/") <= 5 && calls.reads_under("bodies/") <= 4, "{calls:?}");
    }
}

#[tokio::test]
async fn huge_records_make_small_pages_and_can_be_read_to_the_end() {
    let host = Host::with_collection(Settings::default()).await;
    for revision in ["first", "second"] {
        let text = format!("{}{revision}", "<&> ".repeat(2_000_000));
        let wide: serde_json::Map<_, _> =
            (0..5000).map(|n| (format!("f{n:04}"), json!([[{ "a": revision }]]))).collect();
        let records = [
            doc("small", json!({ "a": "tiny" })),
            doc("text", json!({ "text": text })),
            doc("wide", wide.into()),
        ];
        host.push(C, docs(), &ndjson(records)).await.expect(201);
    }
    let visitor = Visitor::anonymous(&host);
    let small = async |path: &str| {
        let page = visitor.page(path).await;
        assert!(page.0.len() < 300_000, "{path} has {} bytes", page.0.len());
        page
    };
    small(&format!("{P}/records")).await.says(&["tiny", "A large record, of 8\u{a0}MB"]);
    small(&format!("{P}/diff?to=1.0.0")).await;
    small(&format!("{P}/diff")).await.says(&["<&> first", "<&> second"]);
    let text = small(&format!("{P}/record?type=Doc&id=text")).await;
    small(&text.link("7,998,006 characters more").unwrap()).await;
    small(&format!("{P}/record?type=Doc&id=text&at=0&skip=7999996")).await.says(&["<&> second"]);
    assert!(visitor.get(&text.link("MB)").unwrap()).await.bytes.len() > 8_000_000);

    let (mut next, mut fields) = (Some(format!("{P}/record?type=Doc&id=wide")), Vec::new());
    while let Some(path) = next {
        let page = small(&path).await;
        fields.extend(page.between("<dt>f", "</dt>").iter().map(|name| name.0.parse::<u32>().unwrap()));
        next = page.link("fields more");
    }
    assert_eq!(fields, Vec::from_iter(0..5000));
}

#[tokio::test]
async fn versions_are_listed_compared_either_way_and_cited_for_good() {
    let host = Host::with_collection(Settings::default()).await;
    host.push(
        C,
        docs(),
        &ndjson([doc("a", json!({ "same": "constant", "n": 0 })), doc("gone", json!("was here"))]),
    )
    .await
    .expect(201);
    let session = host.open(C, json!({})).await;
    host.delete_records(&session, json!({ "id": "gone", "type": "Doc" })).await.expect(200);
    host.commit(&session).await.expect(201);
    for n in 2..=27 {
        host.push(C, json!({}), &ndjson([doc("a", json!({ "same": "constant", "n": n }))])).await.expect(201);
    }
    let visitor = Visitor::anonymous(&host);
    let log = host.get(&format!("{C}/log")).await.expect(200);
    for (page, count, seq) in [(1, 25, 28), (2, 3, 1)] {
        let page = visitor.page(&format!("{P}/versions?page={page}")).await;
        page.says(&["Size over time", log["entries"][seq - 1]["sig"].as_str().unwrap()]);
        assert_eq!(page.0.matches("Signature checked").count(), count);
    }
    let forward = visitor.page(&format!("{P}/diff?from=1.0.0&to=1.27.0")).await;
    forward.says(&["Removedgone", "was here"]).lacks(&["constant"]);
    assert!(forward.0.contains("<dt>n</dt><dd><del>0</del><ins>27</ins>"));
    visitor.page(&format!("{P}/diff?from=latest&to=1.0.0")).await.says(&["Addedgone"]);
    visitor.expect(404, &format!("{P}/diff?from=9.0.0")).await;
    visitor.expect(400, &format!("{P}/diff?from=soon")).await.says(&["such as v1.2.0"]);
    let removed = visitor.expect(404, &format!("{P}/record?type=Doc&id=gone")).await;
    visitor.page(&removed.link("v1.0.0").unwrap()).await.says(&["was here", "an earlier version"]);

    let cited = visitor.page(&format!("{P}/versions/1.3.0")).await.link("permanent link").unwrap();
    send(&host, Method::PATCH, C, json!({ "slug": "renamed" })).await.expect(200);
    let page = visitor.page(cited.strip_prefix(host.origin()).unwrap()).await;
    page.says(&["lab/renamed", log["entries"][3]["versionHash"].as_str().unwrap()]);
}

async fn takedowns_hold_on_pages(mode: Mode) {
    let site = mode.start().await;
    site.create("data", true).await;
    let file = add_file(&site, C, "BANNED").await;
    let first =
        [doc("changed", json!("BANNED")), doc("dropped", json!("BANNED")), doc("file", reference(&file))];
    site.push(C, docs(), &ndjson(first)).await.expect(201);
    let session = site.open(C, json!({})).await;
    site.upload(&session, ndjson([doc("changed", json!("fine")), doc("new", json!("BANNED"))]))
        .await
        .expect(200);
    site.delete_records(&session, json!({ "id": "dropped", "type": "Doc" })).await.expect(200);
    site.commit(&session).await.expect(201);
    let visitor = Visitor::of(&site).await;
    let pages = [
        (200, "records"),
        (200, "versions/1.0.0/records"),
        (200, "diff"),
        (200, "diff?to=1.0.0"),
        (200, "diff?from=1.1.0&to=1.0.0"),
        (451, "record?type=Doc&id=new"),
        (451, "versions/1.0.0/record?type=Doc&id=changed"),
    ];
    for (_, path) in pages {
        visitor.page(&format!("{P}/{path}")).await.says(&["BANNED"]);
    }
    for (id, version) in [("changed", "1.0.0"), ("dropped", "1.0.0"), ("new", "1.1.0")] {
        site.post(&format!("{C}/takedowns"), json!({ "type": "Doc", "id": id, "version": version }))
            .await
            .expect(201);
    }
    site.post("/api/takedowns", json!({ "file": file })).await.expect(201);
    let downloads = [(451, &*format!("files/{file}")), (451, "record.json?type=Doc&id=new")];
    for (status, path) in pages.into_iter().chain(downloads) {
        visitor.expect(status, &format!("{P}/{path}")).await.lacks(&["BANNED"]);
    }
    visitor.page(&format!("{P}/diff")).await.says(&["fine", "What it held before is withheld"]);
    visitor.page(&format!("{P}/files")).await.says(&["Withheld"]).lacks(&[&format!("files/{file}")]);
}
