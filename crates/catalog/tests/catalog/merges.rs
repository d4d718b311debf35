//! When runs are merged. Here a merge takes two members, once a level has four.

use std::ops::Range;

use underlay_catalog::{JobKind, Json, Refusal};
use underlay_wire::SessionId;

use crate::world::{World, failure};

on_both_databases!(merges_keep_the_order_and_come_before_the_plan, a_merge_that_fails_leaves_its_runs);

async fn upload_letters(world: &World, session: SessionId, letters: &str) {
    for letter in letters.chars() {
        world.upload(session, &letter.to_string(), None).await;
    }
}

async fn merges_keep_the_order_and_come_before_the_plan(world: World) {
    let session = world.open().await;
    upload_letters(&world, session, "abc").await;
    assert_eq!(world.sql("SELECT COUNT(*) FROM work").await, [0]);
    upload_letters(&world, session, "defghijklmnopqrs").await;
    assert!(world.begin_commit(session, Some("worker")).await.unwrap().is_none());
    let (mut slot, mut merges) = (world.slot(), 0);
    loop {
        let lease = world.take(slot.next().await).await;
        if lease.job.kind == JobKind::Plan {
            break;
        }
        let uploads: Range<u64> = lease.job.input.as_ref().unwrap().parse().unwrap();
        let runs = world.runs(session, uploads.clone()).await.unwrap();
        let merged: String = runs.iter().map(|run| run.parse::<String>().unwrap()).collect();
        let (first, rest) = merged.split_at(1);
        world.finish_merge(&lease, uploads, &[Json::of(&first), Json::of(&rest)]).await.unwrap();
        merges += 1;
    }
    assert_eq!(world.run_names(session).await, ["a", "bcdefgh", "i", "jklmnop", "q", "r", "s"]);
    assert_eq!(merges, 9 + 4 + 2);
}

async fn a_merge_that_fails_leaves_its_runs(world: World) {
    let session = world.open().await;
    upload_letters(&world, session, "abcd").await;
    world.begin_commit(session, None).await.unwrap();
    let mut slot = world.slot();
    for _ in 0..2 {
        world.refuse(&world.take(slot.next().await).await, Refusal::MayPass, &failure("full")).await.unwrap();
    }
    assert_eq!(world.take(slot.next().await).await.job.kind, JobKind::Plan);
    assert_eq!(world.run_names(session).await.concat(), "abcd");
}
