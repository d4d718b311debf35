//! Every route, as every kind of caller, against public, private and missing collections.

mod pages;

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};
use underlay_protocol::FileHash;

use super::site::{Mode, Site, add_file, gunzip, header, lines, reference, send, untar};
use crate::host::{C, Client, Reply, ndjson};

in_both_modes![no_route_shows_or_does_more_than_its_caller_may];

/// What a caller holds for the collection `lab/<slug>`, or what a route needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Anonymous,
    /// A token, but for something else.
    Stranger,
    Reader,
    Writer,
    Admin,
    Operator,
}
use Rank::*;

const UNDER: &str = "/api/collections/{owner}/{slug}";
const NO_ID: &str = "01900000-0000-7000-8000-000000000000";

/// The method and path, any query and body, the least rank, and the status that callers of that rank get. A
/// path that starts with `C` is under a collection. Ids that name nothing show that a caller got past the guard.
#[rustfmt::skip]
const ROUTES: &[(&str, &str, &str, Rank, u16)] = &[
    ("GET C", "", "", Anonymous, 200),
    ("GET C/versions", "", "", Anonymous, 200),
    ("GET C/versions/{version}", "", "", Anonymous, 200),
    ("GET C/schemas", "?raw=true", "", Anonymous, 200),
    ("GET C/log", "", "", Anonymous, 200),
    ("GET C/versions/{version}/records", "?limit=1&offset=1", "", Anonymous, 200),
    ("GET C/versions/{version}/records", "?type=SECRETS", "", Anonymous, 200),
    ("GET C/versions/{version}/records", "", "", Anonymous, 200),
    ("GET C/versions/{version}/records/{type}/{id}", "", "", Anonymous, 200),
    ("GET C/records/{type}/{id}/history", "", "", Anonymous, 200),
    ("GET C/versions/{version}/records.ndjson", "", "", Anonymous, 200),
    ("GET C/versions/{version}/records.ndjson", "?type=Doc&after=b", "", Anonymous, 200),
    ("GET C/versions/{version}/records.ndjson.gz", "", "", Anonymous, 200),
    ("GET C/versions/{version}/diff", "", "", Anonymous, 200),
    ("GET C/versions/{version}/diff", "?limit=1", "", Anonymous, 200),
    ("GET C/versions/{version}/manifest", "?limit=2", "", Anonymous, 200),
    ("GET C/versions/{version}/manifest", "?since=1.0.0", "", Anonymous, 200),
    ("POST C/versions/{version}/lookup", "", r#"{"keys":[{"type":"Doc","id":"a"},{"type":"Doc","id":"b SECRET"},{"type":"SECRETS","id":"x"}]}"#, Stranger, 200),
    ("GET C/versions/{version}/files", "", "", Anonymous, 200),
    ("GET C/versions/{version}/pack", "", "", Anonymous, 200),
    ("GET C/versions/{version}/pack", "?base=1.0.0", "", Anonymous, 200),
    ("GET C/versions/{version}/pack", "?sets=all", "", Reader, 200),
    ("GET C/export", "", "", Anonymous, 200),
    ("GET C/files/{hash}", "", "", Anonymous, 200),
    ("HEAD C/files/{hash}", "", "", Anonymous, 200),
    ("PUT C/files/{hash}", "", "public file", Writer, 201),
    ("POST C/files/uploads", "", r#"{"hash":"{hash}","size":1}"#, Writer, 201),
    ("GET C/files/uploads/{upload}", "", "", Writer, 404),
    ("GET C/files/uploads/{upload}/parts", "", "", Writer, 404),
    ("POST C/files/uploads/{upload}/complete", "", "", Writer, 404),
    ("POST C/push", "", "", Writer, 200),
    ("GET C/push/{session}", "", "", Writer, 404),
    ("DELETE C/push/{session}", "", "", Writer, 404),
    ("GET C/push/{session}/uploads", "", "", Writer, 404),
    ("POST C/push/{session}/records", "", "{}", Writer, 404),
    ("POST C/push/{session}/deletes", "", "{}", Writer, 404),
    ("POST C/push/{session}/commit", "", "", Writer, 404),
    ("GET C/sessions", "", "", Reader, 200),
    ("GET C/sessions/{session}", "", "", Reader, 404),
    ("POST C/fork", "", r#"{"targetOrg":"lab","slug":"twin"}"#, Writer, 409),
    ("PATCH C", "", r#"{"slug":"twin"}"#, Admin, 409),
    ("GET C/mirrors", "", "", Admin, 200),
    ("POST C/mirrors", "", "{}", Admin, 400),
    ("POST C/mirrors/{mirror}/sync", "", "", Admin, 404),
    ("DELETE C/mirrors/{mirror}", "", "", Admin, 404),
    ("GET /api/mirrors", "", "", Operator, 200),
    ("POST /api/imports", "", "{}", Operator, 400),
    ("GET /api/imports/{import}", "", "", Operator, 404),
    ("GET /api/imports/{import}/object", "?key=files/0", "", Operator, 404),
    ("PUT /api/imports/{import}/object", "?key=files/0", "", Operator, 404),
    ("POST /api/imports/{import}/complete", "", "", Operator, 404),
    ("POST /api/garbage-collections", "", r#"{"dryRun":1}"#, Operator, 400),
    ("GET /api/garbage-collections/{run}", "", "", Operator, 404),
    ("POST C/takedowns", "", r#"{"type":"Doc","id":"absent"}"#, Operator, 404),
    ("GET /api/collections", "", "", Anonymous, 200),
    ("GET /api/collections", "?owner=lab&q=e", "", Anonymous, 200),
    ("GET /api/caller", "", "", Anonymous, 200),
    ("GET /api/accounts", "", "", Stranger, 200),
    ("POST /api/accounts", "", r#"{"handle":"lab"}"#, Operator, 409),
    ("POST /api/accounts/{owner}/collections", "", r#"{"slug":"twin"}"#, Writer, 409),
    ("GET /api/accounts/{owner}/tokens", "", "", Admin, 200),
    ("POST /api/accounts/{owner}/tokens", "", r#"{"role":"read"}"#, Admin, 201),
    ("DELETE /api/accounts/{owner}/tokens/{token}", "", "", Admin, 404),
    ("GET /api/sessions", "?state=committed", "", Operator, 200),
    ("GET /api/sessions/{session}", "", "", Operator, 404),
    ("POST /api/sessions/{session}/retry", "", "", Operator, 404),
    ("POST /api/sessions/{session}/cancel", "", "", Operator, 404),
    ("GET /api/jobs", "?kind=plan", "", Operator, 200),
    ("POST /api/jobs/{job}/retry", "", "", Operator, 404),
    ("POST /api/jobs/{job}/cancel", "", "", Operator, 404),
    ("GET /api/queue", "", "", Operator, 200),
    ("GET /api/takedowns", "", "", Operator, 200),
    ("POST /api/takedowns", "", "{}", Operator, 400),
    ("DELETE /api/takedowns/{hash}", "", "", Operator, 404),
    ("PUT /api/uploads/{upload}/{part}", "?secret=0", "", Anonymous, 404),
    ("GET /healthz", "", "", Anonymous, 200),
    ("GET /readyz", "", "", Anonymous, 200),
    // Last, and then only the first caller who may finds anything to delete.
    ("DELETE C", "", "", Admin, 204),
];

fn hash(text: &str) -> String {
    FileHash::of(text.as_bytes()).to_string()
}

/// Two versions. Without `secrets` the public sets are the same, and there is nothing else.
async fn fill(site: &Site, slug: &str, public: bool, secrets: bool) {
    let collection = &site.create(slug, public).await;
    let shown = reference(&add_file(site, collection, "public file").await);
    let doc = |id: &str, data: &Value, private: bool| json!({ "id": id, "type": "Doc", "data": data, "private": private });
    let mut first =
        (json!({ "schemas": { "Doc": {} } }), vec![doc("a", &shown, false), doc("c", &json!(1), false)]);
    let mut second = vec![doc("c", &json!(2), false), doc("e", &json!(2), false)];
    if secrets {
        let [kept, dropped] =
            [add_file(site, collection, "SECRET file").await, add_file(site, collection, "SECRET old").await];
        add_file(site, collection, "SECRET upload").await;
        first.0["schemas"]["SECRETS"] = json!({ "private": true, "title": "SECRET schema" });
        first.0["files"] = json!({ "add": [add_file(site, collection, "SECRET declared").await] });
        first.1.extend([doc("b SECRET", &reference(&dropped), true), doc("e", &json!("SECRET"), true)]);
        first.1.push(json!({ "id": "x", "type": "SECRETS", "data": [reference(&kept), shown] }));
        second.extend([doc("b SECRET", &json!("SECRET"), true), doc("d SECRET", &shown, true)]);
    }
    site.push(collection, first.0, &ndjson(first.1)).await.expect(201);
    site.push(collection, json!({}), &ndjson(second)).await.expect(201);
}

async fn call(client: &Client, (route, query, body): (&str, &str, &str), slug: &str) -> Reply {
    let (method, path) = route.split_once(' ').unwrap();
    let file = hash("public file");
    let values = [
        ("owner", "lab"),
        ("slug", slug),
        ("version", "1.1.0"),
        ("type", "Doc"),
        ("id", "e"),
        ("hash", &file),
        ("part", "1"),
    ];
    let values = values
        .into_iter()
        .chain(["job", "mirror", "import", "run", "session", "upload", "token"].map(|name| (name, NO_ID)));
    let path = values.fold(path.replacen('C', UNDER, 1), |path, (name, value)| {
        path.replace(&format!("{{{name}}}"), value)
    });
    let reply = send(client, method.parse().unwrap(), &(path + query), body.replace("{hash}", &file)).await;
    if reply.status == 302 { Reply { status: 200, ..reply } } else { reply }
}

/// All that bytes say, however they are wrapped.
fn unwrapped(bytes: &[u8]) -> String {
    if bytes.starts_with(&[0x1f, 0x8b]) {
        unwrapped(&gunzip(bytes))
    } else if bytes.get(257..262) == Some(b"ustar") {
        untar(bytes).iter().map(|(name, content)| format!("{name}\n{}\n", unwrapped(content))).collect()
    } else {
        String::from_utf8_lossy(bytes).into()
    }
}

/// An answer without the headers that differ every time.
fn transcript(reply: &Reply) -> String {
    let varies = ["date", "x-request-id", "etag", "location"];
    let headers = reply.headers.iter().filter(|(name, _)| !varies.contains(&name.as_str()));
    format!("{} {:?}\n{}", reply.status, Vec::from_iter(headers), unwrapped(&reply.bytes))
}

/// What tells one public collection from another with the same public sets: its names, and its roots' hashes.
async fn marks(site: &Site, slug: &str) -> Vec<String> {
    let log = site.get(&format!("/api/collections/lab/{slug}/log")).await.expect(200);
    let (entries, objects) = (&log["entries"], site.calls.contents().await);
    let hashes = [0, 1].map(|at| entries[at]["versionHash"].as_str().unwrap()[5..].to_owned());
    let roots =
        hashes.iter().map(|hash| lines(&objects[&format!("roots/{hash}.json")])[0]["private"].to_string());
    let others = [
        &log["collection"]["id"],
        &log["head"]["entryHash"],
        &entries[0]["sig"],
        &entries[1]["sig"],
        &entries[1]["prev"],
    ];
    let named = [format!("\"{slug}\""), format!("{slug}-v")];
    let roots: Vec<_> = roots.map(|commitment| format!("\"private\":{commitment}")).collect();
    others
        .map(|mark| mark.as_str().unwrap().to_owned())
        .into_iter()
        .chain(hashes)
        .chain(roots)
        .chain(named)
        .collect()
}

fn without(marks: &[String], text: String) -> String {
    marks.iter().fold(text, |text, mark| text.replace(mark, "*"))
}

async fn callers(site: &Site) -> Vec<(Rank, Client)> {
    vec![
        (Anonymous, site.public()),
        (Stranger, site.caller("other", json!({ "role": "admin" })).await),
        (Reader, site.caller("lab", json!({ "role": "read" })).await),
        (Writer, site.caller("lab", json!({ "role": "write" })).await),
        (Admin, site.caller("lab", json!({ "role": "admin" })).await),
        (Operator, (**site).clone()),
    ]
}

async fn no_route_shows_or_does_more_than_its_caller_may(mode: Mode) {
    let site = mode.start().await;
    fill(&site, "data", true, true).await;
    fill(&site, "twin", true, false).await;
    fill(&site, "SECRET-collection", false, true).await;
    let marks = [marks(&site, "data").await, marks(&site, "twin").await].concat();
    let secrets = ["SECRET file", "SECRET old", "SECRET upload", "SECRET declared"].map(hash);
    let sibling = site.caller("lab", json!({ "role": "admin", "collection": "twin" })).await;
    let callers = callers(&site).await;
    for (_, client) in callers.iter().filter(|(rank, _)| *rank < Reader) {
        hidden_things_look_missing(client, &secrets).await;
    }
    hidden_things_look_missing(&sibling, &secrets).await;

    for &(route, query, body, needs, status) in ROUTES {
        let (request, is_under) = ((route, query, body), route.contains(" C"));
        let is_read = route.starts_with("GET") || route.starts_with("HEAD");
        let outsiders = is_under.then_some((Stranger, sibling.clone()));
        for (rank, client) in outsiders.iter().chain(&callers) {
            let case = format!("{route}{query} as {rank:?}");
            let [open, hidden] =
                [call(client, request, "data").await, call(client, request, "SECRET-collection").await];
            let refusal = if *rank == Anonymous && (!is_read || !is_under) { 401 } else { 403 };
            let expected = match *rank {
                Operator if route == "DELETE C" => 404,
                rank if rank >= needs => status,
                _ => refusal,
            };
            assert_eq!(open.status, expected, "{case}: {}", transcript(&open));
            if *rank >= Reader {
                assert_eq!(hidden.status, expected, "{case}");
                assert!(!header(&hidden, "cache-control").contains("public"), "{case}");
                continue;
            }
            let shown = transcript(&open);
            assert!(!shown.contains("SECRET") && !shown.contains("salt"), "{case}: {shown}");
            assert!(!secrets.iter().any(|secret| shown.contains(secret)), "{case}: {shown}");
            if is_under {
                assert_eq!(
                    transcript(&hidden),
                    transcript(&call(client, request, "missing").await),
                    "{case}"
                );
                assert!(hidden.status == 404 || hidden.status == 401 && *rank == Anonymous, "{case}");
                assert_eq!(open.headers.contains_key("x-underlay-collection"), expected != 401, "{case}");
            }
            // Not a count, cursor or length differs from those of a collection that has nothing to hide.
            if is_under && is_read && *rank == Anonymous {
                let twin = transcript(&call(client, request, "twin").await);
                assert_eq!(without(&marks, shown), without(&marks, twin), "{case}");
            }
        }
    }
}

async fn hidden_things_look_missing(client: &Client, secret_files: &[String]) {
    let files = secret_files.iter().map(|file| format!("files/{file}"));
    let records = ["Doc/b%20SECRET", "SECRETS/x"]
        .into_iter()
        .flat_map(|name| [format!("versions/latest/records/{name}"), format!("records/{name}/history")]);
    let others =
        ["versions/1.0.0/records/Doc/e", "versions/latest/records.ndjson.gz?type=SECRETS"].map(String::from);
    for path in files.chain(records).chain(others) {
        for method in [Method::GET, Method::HEAD] {
            let hidden = send(client, method.clone(), &format!("{C}/{path}"), "").await;
            let missing = send(client, method, &format!("{C}/files/{}", hash("nothing")), "").await;
            assert_eq!((hidden.status, transcript(&hidden)), (404, transcript(&missing)), "{path}");
        }
    }
}

#[tokio::test]
async fn the_matrix_has_every_route() {
    let document = Mode::Embedded.start().await.get("/api/openapi.json").await.expect(200);
    let mut served = BTreeSet::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().keys();
        served
            .extend(methods.map(|method| format!("{} {}", method.to_uppercase(), path.replace(UNDER, "C"))));
    }
    assert_eq!(served, ROUTES.iter().map(|(route, ..)| route.replace("HEAD", "GET")).collect());
}

#[tokio::test]
async fn a_collection_answers_by_id_as_it_does_by_name() {
    let site = Mode::Embedded.start().await;
    fill(&site, "data", false, true).await;
    let by_id = format!("/api/collections/_/{}", site.get(C).await.expect(200)["id"].as_str().unwrap());
    let path = "/versions/latest/records";
    assert_eq!(
        transcript(&site.get(&(by_id.clone() + path)).await),
        transcript(&site.get(&(C.to_owned() + path)).await)
    );
    for collection in
        [by_id, format!("/api/collections/_/{NO_ID}"), "/api/collections/did:web:a.example/data".into()]
    {
        assert_eq!(
            transcript(&site.public().get(&collection).await),
            transcript(&site.public().get(C).await)
        );
    }
}
