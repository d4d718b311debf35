//! Delivery through apalis, and each remedy for its defaults.

use std::{collections::BTreeSet, time::Duration};

use underlay_catalog::{Clock, JobId, SystemClock};
use underlay_testkit::wait::until;

use crate::world::{RETRIES, World, failure};

on_both_databases!(
    a_job_and_its_delivery_are_one_transaction,
    a_retry_backs_off_and_an_idle_slot_finds_it_unprompted,
    a_busy_slot_hoards_nothing,
    a_lost_delivery_is_made_again_and_finished_ones_are_removed,
    a_slot_outlives_a_bad_payload_and_a_cut_query,
    owners_take_turns_however_long_the_line_has_waited,
    workers_that_are_long_gone_are_forgotten,
);

async fn queue_plan(world: &World) -> JobId {
    let session = world.open().await;
    world.begin_commit(session, None).await.unwrap();
    world.jobs(session).await[0].id
}

async fn pending(world: &World) -> i64 {
    world.sql("SELECT COUNT(*) FROM {apalis}.jobs WHERE status = 'Pending'").await[0]
}

async fn a_job_and_its_delivery_are_one_transaction(world: World) {
    let session = world.open().await;
    world.sql("ALTER TABLE {apalis}.jobs RENAME TO away").await;
    world.begin_commit(session, None).await.unwrap_err();
    assert_eq!((world.get(session).await.attempt, world.sql("SELECT COUNT(*) FROM work").await[0]), (0, 0));
}

async fn a_retry_backs_off_and_an_idle_slot_finds_it_unprompted(world: World) {
    let mut slot = world.slot();
    let job = queue_plan(&world).await;
    let seconds = || SystemClock.now().millis() / 1000;
    let run_at = if world.is_postgres() { "EXTRACT(EPOCH FROM run_at)::bigint" } else { "run_at" };
    for factor in [1, 2] {
        assert_eq!(slot.next().await, job);
        let (lease, before) = (world.take(job).await, seconds());
        world.retry(&lease, &failure("again")).await.unwrap();
        let after = seconds();
        world.redeliver_jobs().await.unwrap();
        let due = world.sql(&format!("SELECT {run_at} FROM {{apalis}}.jobs WHERE status = 'Pending'")).await;
        let [due] = due[..] else { panic!("there is not one delivery: {due:?}") };
        assert!((before - 1..=after + 1).contains(&(due - factor * RETRIES.backoff.as_secs() as i64)));
        // Due in a moment, when the slot has long been idle, and with nothing to announce it.
        let soon = if world.is_postgres() { "now() + INTERVAL '1 second'" } else { "unixepoch() + 1" };
        world.sql(&format!("UPDATE {{apalis}}.jobs SET run_at = {soon} WHERE status = 'Pending'")).await;
    }
    // Sooner than apalis's heartbeat, which is what would find it otherwise.
    assert_eq!(tokio::time::timeout(Duration::from_secs(25), slot.next()).await.unwrap(), job);
}

async fn a_busy_slot_hoards_nothing(world: World) {
    world.divided("lab", 6).await;
    let (mut slots, mut jobs) = (Vec::new(), BTreeSet::new());
    for left in (0..6).rev() {
        let mut slot = world.slot();
        assert!(jobs.insert(slot.next().await));
        assert_eq!(pending(&world).await, left);
        slots.push(slot);
    }
    assert_eq!(
        world.sql("SELECT COUNT(DISTINCT lock_by) FROM {apalis}.jobs").await,
        [6],
        "each has its own name"
    );
}

async fn a_lost_delivery_is_made_again_and_finished_ones_are_removed(world: World) {
    let job = queue_plan(&world).await;
    world.redeliver_jobs().await.unwrap();
    assert_eq!(pending(&world).await, 1);
    // Its worker dies before it claims the job.
    assert_eq!(world.slot().next().await, job);
    world.redeliver_jobs().await.unwrap();
    let mut slot = world.slot();
    world.take(slot.next().await).await;
    let last = queue_plan(&world).await;
    assert_eq!(slot.next().await, last);
    world.take(last).await;
    let done = async || world.sql("SELECT COUNT(*) FROM {apalis}.jobs WHERE status = 'Done'").await[0];
    until("the delivery is over", async || done().await > 0).await;
    world.redeliver_jobs().await.unwrap();
    assert_eq!((done().await, pending(&world).await), (0, 0));
}

async fn a_slot_outlives_a_bad_payload_and_a_cut_query(world: World) {
    let job = queue_plan(&world).await;
    let garbage = if world.is_postgres() { "'\\xff'" } else { "x'ff'" };
    world.sql(&format!("UPDATE {{apalis}}.jobs SET job = {garbage}")).await;
    let mut slot = world.slot();
    until("the bad payload is taken", async || pending(&world).await == 0).await;
    world.redeliver_jobs().await.unwrap();
    assert_eq!(slot.next().await, job);

    let workers = async || world.sql("SELECT COUNT(*) FROM {apalis}.workers").await[0];
    let before = workers().await;
    world.sql("ALTER TABLE {apalis}.jobs RENAME COLUMN priority TO away").await;
    let mend = async {
        until("the slot starts again", async || workers().await > before).await;
        world.sql("ALTER TABLE {apalis}.jobs RENAME COLUMN away TO priority").await;
        queue_plan(&world).await
    };
    let (delivered, queued) = tokio::join!(slot.next(), mend);
    assert_eq!(delivered, queued);
}

async fn owners_take_turns_however_long_the_line_has_waited(world: World) {
    let huge = world.divided("one", 12).await;
    let mut slot = world.slot();
    for _ in 0..4 {
        world.finish_range(&world.take(slot.next().await).await, "output").await.unwrap();
    }
    world.clock.advance(Duration::from_secs(24 * 3600));
    let other = world.divided("two", 12).await;
    let small = world.open_in(&world.collection_of("one").await).await;
    world.begin_commit(small, None).await.unwrap();
    let mut served = Vec::new();
    for _ in 0..9 {
        served.push(world.take(slot.next().await).await.job.session.unwrap());
    }
    let share = |session| served.iter().filter(|served| **served == session).count();
    assert!(served[..3].contains(&small));
    assert_eq!((share(huge), share(other)), (4, 4));
}

async fn workers_that_are_long_gone_are_forgotten(world: World) {
    queue_plan(&world).await;
    let mut busy = world.slot();
    busy.next().await;
    let workers = async || world.sql("SELECT COUNT(*) FROM {apalis}.workers").await[0];
    let gone = world.slot();
    until("both have started", async || workers().await == 2).await;
    drop(gone);
    world.forget_workers().await.unwrap();
    assert_eq!(workers().await, 2);
    let long_ago = if world.is_postgres() { "'2020-01-01'" } else { "1" };
    world.sql(&format!("UPDATE {{apalis}}.workers SET last_seen = {long_ago}")).await;
    world.forget_workers().await.unwrap();
    assert_eq!(workers().await, 1, "a delivery still names the busy one");
}
