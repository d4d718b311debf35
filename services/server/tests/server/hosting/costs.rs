//! What reads ask of the store, each with nothing cached.

use serde_json::json;
use underlay_testkit::records;

use super::site::{Mode, Site, fetch};
use crate::host::{C, items};

/// How many nodes and bodies a read fetches.
async fn cost(site: &Site, with_private: bool, route: &str) -> (usize, usize) {
    let cold = site.replica().await;
    site.calls.take();
    fetch(&if with_private { (*cold).clone() } else { cold.public() }, &format!("{C}/{route}")).await;
    let calls = site.calls.take();
    let cost = (calls.reads_under("nodes/"), calls.reads_under("bodies/"));
    println!(
        "{route} {}: {cost:?}, {} reads",
        if with_private { "as an owner" } else { "as the public" },
        calls.reads.len()
    );
    cost
}

/// A third of the records are private. The trees of a million have three levels.
async fn check_costs(count: u32) {
    let site = Mode::Embedded.start().await;
    site.create("data", true).await;
    let session = site.open(C, items()).await;
    for start in (0..count).step_by(50_000) {
        let numbers = |private| (start..count.min(start + 50_000)).filter(move |n| (n % 3 == 0) == private);
        let private = records::lines(numbers(true), 0).replace("{\"id\"", "{\"private\":true,\"id\"");
        site.upload(&session, records::lines(numbers(false), 0) + &private).await.expect(200);
    }
    site.commit(&session).await.expect(201);
    let bodies = site.keys("bodies/").await.len();
    for (number, revision) in [(1, 1), (2, 1), (4, 1), (1, 2)] {
        site.push(C, json!({}), &records::lines([number], revision)).await.expect(201);
    }

    for (with_private, total) in [(false, count / 3 * 2), (true, count)] {
        for offset in [0, 1, total / 7, total / 3, total / 2, total - 100] {
            let (nodes, bodies) =
                cost(&site, with_private, &format!("versions/latest/records?offset={offset}")).await;
            assert!(if with_private { nodes <= 14 && bodies <= 4 } else { nodes <= 5 && bodies <= 2 });
        }
        let record = format!("records/Item/{}", records::id(1));
        assert!(matches!(cost(&site, with_private, &format!("versions/latest/{record}")).await, (..=3, 1)));
        assert!(matches!(cost(&site, with_private, "versions/latest/diff").await, (..=9, 1)));
        assert!(matches!(cost(&site, with_private, "versions/latest/manifest?since=1.3.0").await, (..=6, 0)));
        // Five roots, and below them only the paths that differ.
        assert!(matches!(cost(&site, with_private, &format!("{record}/history")).await, (..=15, 0)));
    }
    assert!(matches!(cost(&site, true, "versions/latest/pack?sets=all&base=1.3.0").await, (..=7, 1)));
    let (nodes, public_bodies) = cost(&site, false, "versions/latest/records.ndjson.gz").await;
    assert!(nodes <= 2 + public_bodies / 16, "it reads no leaf");
    let (nodes, packed) = cost(&site, true, "versions/latest/pack?sets=all").await;
    assert!(packed == bodies && nodes <= 12 + bodies * 9 / 8, "it reads each leaf and body once");

    let page = format!("{C}/versions/latest/records?offset={}", count / 2);
    fetch(&site, &page).await;
    site.calls.take();
    fetch(&site, &page).await;
    assert!(
        site.calls.take().reads.iter().all(|key| key.starts_with("bodies/")),
        "nodes and roots are cached"
    );
}

#[tokio::test]
async fn reads_cost_a_path_whatever_the_size() {
    check_costs(40_000).await;
}

#[tokio::test]
#[ignore = "needs half a minute, for a million records"]
async fn reads_cost_a_path_in_a_million_records() {
    check_costs(1_000_000).await;
}
