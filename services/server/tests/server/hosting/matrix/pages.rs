//! Every web page, as every kind of visitor.

use std::collections::BTreeSet;

use serde_json::json;

use super::{NO_ID, Rank, Rank::*, callers, fill, hash, marks, transcript, without};
use crate::{
    host::{C, Reply},
    hosting::{
        pages::visitor::{P, Visitor},
        site::{Mode, header},
    },
};

in_both_modes![no_page_shows_more_than_its_visitor_may_read];

/// The path and query, the least rank, and the status that visitors of that rank get. `C` is a collection, and
/// `V` is that or one of its versions.
#[rustfmt::skip]
const PAGES: &[(&str, &str, Rank, u16)] = &[
    ("/", "", Anonymous, 200),
    ("/", "?q=e", Anonymous, 200),
    ("/{owner}", "", Anonymous, 200),
    ("/-/sign-in", "", Anonymous, 200),
    ("/-/sign-out", "", Anonymous, 405),
    ("/-/operations", "", Operator, 200),
    ("V", "", Anonymous, 200),
    ("V/records", "", Anonymous, 200),
    ("V/records", "?type=Doc&id=b", Anonymous, 200),
    ("V/records", "?page=2", Anonymous, 200),
    ("V/record", "?type=Doc&id=a", Anonymous, 200),
    ("V/record", "?type=Doc&id=e", Anonymous, 200),
    ("V/record.json", "?type=Doc&id=e", Anonymous, 200),
    ("V/schemas", "", Anonymous, 200),
    ("V/files", "", Anonymous, 200),
    ("C/files/{hash}", "", Anonymous, 200),
    ("C/export", "", Anonymous, 200),
    ("C/versions", "", Anonymous, 200),
    ("C/diff", "", Anonymous, 200),
    ("C/diff", "?to=1.0.0", Anonymous, 200),
    ("C/diff", "?from=1.1.0&to=1.0.0", Anonymous, 200),
    ("C/pushes", "", Reader, 200),
    ("C/pushes/{session}", "", Reader, 404),
];

fn routes(page: &str) -> Vec<String> {
    let under = |prefix: &str| format!("/{{owner}}/{{slug}}{prefix}{}", &page[1..]);
    match &page[..1] {
        "V" => vec![under(""), under("/versions/{version}")],
        "C" => vec![under("")],
        _ => vec![page.into()],
    }
}

async fn visit(visitor: &Visitor, route: &str, slug: &str) -> Reply {
    let file = hash("public file");
    let values = [
        ("{owner}", "lab"),
        ("{slug}", slug),
        ("{version}", "1.1.0"),
        ("{hash}", &file),
        ("{session}", NO_ID),
    ];
    let reply = visitor
        .get(&values.iter().fold(route.to_owned(), |path, (name, value)| path.replace(name, value)))
        .await;
    if reply.status == 302 { Reply { status: 200, ..reply } } else { reply }
}

async fn no_page_shows_more_than_its_visitor_may_read(mode: Mode) {
    let site = mode.start().await;
    fill(&site, "data", true, true).await;
    fill(&site, "twin", true, false).await;
    fill(&site, "SECRET-1", false, true).await;
    let marks = [marks(&site, "data").await, marks(&site, "twin").await].concat();
    let mut visitors = Vec::new();
    for (rank, client) in callers(&site).await {
        visitors.push((rank, Visitor::of(&client).await));
    }
    for (rank, visitor) in &visitors {
        private_things_are_marked_or_missing(visitor, *rank >= Reader).await;
        for &(page, query, needs, status) in PAGES {
            for route in routes(page).into_iter().map(|route| route + query) {
                let case = format!("{route} as {rank:?}");
                let (open, hidden) =
                    (visit(visitor, &route, "data").await, visit(visitor, &route, "SECRET-1").await);
                let expected = if *rank >= needs {
                    status
                } else if *rank == Anonymous {
                    401
                } else {
                    403
                };
                assert_eq!(open.status, expected, "{case}");
                for reply in [&open, &hidden] {
                    assert!(
                        *rank == Anonymous || header(reply, "cache-control") == "private, no-store",
                        "{case}"
                    );
                    assert!(header(reply, "vary").contains("cookie"), "{case}");
                }
                if *rank >= Reader {
                    assert_eq!(hidden.status, expected, "{case}");
                    continue;
                }
                assert!(!transcript(&open).contains("SECRET"), "{case}: {}", transcript(&open));
                if route.contains("{slug}") {
                    let missing = transcript(&visit(visitor, &route, "SECRET-2").await);
                    assert_eq!(
                        (hidden.status, transcript(&hidden)),
                        (404, missing.replace("SECRET-2", "SECRET-1")),
                        "{case}"
                    );
                    // Not a count, size or length differs from those of a collection that has nothing to hide.
                    let [shown, twin] = [open, visit(visitor, &route, "twin").await]
                        .map(|reply| without(&marks, transcript(&reply)).replace("data", "twin"));
                    assert_eq!(shown, twin, "{case}");
                }
            }
        }
    }

    // One collection's token shows nothing of another, not even through its own pages.
    let sibling =
        Visitor::of(&site.caller("lab", json!({ "role": "admin", "collection": "twin" })).await).await;
    private_things_are_marked_or_missing(&sibling, false).await;
    let session = site.get(&format!("{C}/sessions")).await.expect(200)[0]["id"].as_str().unwrap().to_owned();
    sibling.expect(403, &format!("{P}/pushes/{session}")).await;
    sibling.expect(404, &format!("/lab/twin/pushes/{session}")).await;
    visitors[2].1.page(&format!("{P}/pushes/{session}")).await.says(&["Published as v1.1.0"]);
}

async fn private_things_are_marked_or_missing(visitor: &Visitor, is_owner: bool) {
    let file = format!("files/{}", hash("SECRET file"));
    let paths = [
        "records?type=SECRETS",
        "schemas?type=SECRETS",
        "record?type=SECRETS&id=x",
        "record?type=Doc&id=b%20SECRET",
    ];
    if is_owner {
        for path in paths.into_iter().chain(["files", "diff", "versions/1.0.0"]) {
            visitor.page(&format!("{P}/{path}")).await.says(&["Private"]);
        }
        return assert!(matches!(visitor.get(&format!("{P}/{file}")).await.status, 200 | 302));
    }
    for path in paths.into_iter().chain([&*file, "record.json?type=SECRETS&id=x"]) {
        let absent = path.replace("SECRET", "ABSENT").replace(&hash("SECRET file"), &hash("nothing"));
        let hidden = visitor.expect(404, &format!("{P}/{path}")).await;
        assert_eq!(hidden.text(), visitor.expect(404, &format!("{P}/{absent}")).await.text(), "{path}");
    }
}

#[test]
fn the_matrix_has_every_page() {
    let listed: BTreeSet<_> = PAGES.iter().flat_map(|(page, ..)| routes(page)).collect();
    assert_eq!(listed, underlay_web::paths().collect());
}
