//! What an operator sees and does, and what a process does with a newer release's work.

use std::time::Duration;

use underlay_catalog::{Control, Error, JobId, JobKind, JobState, Refusal, SessionFilter};
use underlay_wire::{JobsQuery, QueueDepth, SessionId, SessionState, Units};

use crate::world::{IDLE, RETRIES, World, failure};

on_both_databases![
    sessions_are_listed_by_state_and_collection,
    the_queue_and_the_workers_are_listed,
    a_cancelled_job_fails_its_commit_until_it_is_retried,
    a_retried_job_is_taken_from_its_worker,
    only_a_failure_that_may_pass_is_committed_again,
    a_job_of_an_unknown_kind_is_left_alone,
];

async fn listed(world: &World, filter: SessionFilter) -> Vec<SessionId> {
    world.sessions(&filter, 100, 0).await.unwrap().iter().map(|session| session.id).collect()
}

async fn ranges(world: &World, session: SessionId) -> Vec<JobId> {
    world.jobs(session).await.iter().filter(|job| job.kind == JobKind::Range).map(|job| job.id).collect()
}

async fn sessions_are_listed_by_state_and_collection(world: World) {
    let collection = world.collection_of("lab").await;
    let idle = world.open_in(&collection).await;
    world.clock.advance(IDLE);
    let (open, divided) = (world.open_in(&collection).await, world.divided("other", 3).await);
    world.upload(open, "a", None).await;
    world.finish_range(&world.take(ranges(&world, divided).await[0]).await, "output").await.unwrap();

    let all = world.sessions(&SessionFilter::default(), 2, 0).await.unwrap();
    assert_eq!(
        (all[0].id, all[0].owner.as_str(), all[0].ranges),
        (divided, "other", Units { done: 1, total: 3 })
    );
    assert_eq!((all.len(), all[1].records_received, all[1].bytes_received), (2, 10, 100));
    assert_eq!(
        world.sessions(&SessionFilter::default(), 2, 2).await.unwrap()[0].state,
        SessionState::Expired
    );
    for (state, only) in
        [(SessionState::Expired, idle), (SessionState::Open, open), (SessionState::Committing, divided)]
    {
        assert_eq!(listed(&world, SessionFilter { state: Some(state), ..Default::default() }).await, [only]);
    }
    let its_own = |id| SessionFilter { id, collection: Some(collection.info.id), state: None };
    assert_eq!(listed(&world, its_own(None)).await, [open, idle]);
    assert_eq!(listed(&world, its_own(Some(divided))).await, []);
    let live = world.live_sessions().await.unwrap();
    assert!(live.len() == 2 && live.iter().all(|(_, number)| *number == 1), "{live:?}");
}

async fn the_queue_and_the_workers_are_listed(world: World) {
    let session = world.divided("lab", 3).await;
    world.note_worker("gone", 1).await.unwrap();
    world.clock.advance(Duration::from_secs(61));
    assert!(world.workers().await.unwrap().is_empty());
    let taken = world.take(ranges(&world, session).await[1]).await.job.id;
    world.note_worker("second", 4).await.unwrap();

    let depth = QueueDepth { kind: "range".into(), queued: 2, running: 1, oldest_seconds: 61 };
    assert_eq!(world.queue_depths().await.unwrap(), [depth]);
    let workers = world.workers().await.unwrap();
    assert_eq!((workers.len(), workers[0].slots, workers[0].running[0].id), (1, 4, taken));
    let running =
        JobsQuery { state: Some(JobState::Running), kind: Some("range".into()), ..Default::default() };
    assert_eq!(
        Vec::from_iter(world.job_summaries(&running, 10).await.unwrap().iter().map(|job| job.id)),
        [taken]
    );
    world.retire_worker("second").await.unwrap();
    assert_eq!(world.sql("SELECT COUNT(*) FROM live_workers").await, [0]);
}

async fn a_cancelled_job_fails_its_commit_until_it_is_retried(world: World) {
    let session = world.divided("lab", 2).await;
    let jobs = ranges(&world, session).await;
    let other = world.take(jobs[1]).await;
    assert_eq!(world.cancel_job(jobs[0], &failure("stop")).await.unwrap(), Control::Done);
    assert!(world.get(session).await.can_retry());
    assert!(matches!(world.finish_range(&other, "late").await, Err(Error::Fenced)));
    assert!(matches!(world.cancel_job(jobs[0], &failure("stop")).await.unwrap(), Control::Refused(_)));

    assert_eq!(world.retry_job(jobs[0]).await.unwrap(), Control::Done);
    let plan = &world.jobs(session).await[0];
    assert_eq!((plan.kind, plan.round, plan.state), (JobKind::Plan, 2, JobState::Queued));
    assert_eq!(world.retry_job(JobId::generate()).await.unwrap(), Control::Missing);
}

async fn a_retried_job_is_taken_from_its_worker(world: World) {
    let job = ranges(&world, world.divided("lab", 1).await).await[0];
    let mut slot = world.slot();
    let stuck = world.take(slot.next().await).await;
    assert_eq!(world.retry_job(job).await.unwrap(), Control::Done);
    let fresh = world.take(slot.next().await).await;
    assert!(matches!(world.finish_range(&stuck, "late").await, Err(Error::Fenced)));
    assert_eq!(fresh.job.tries, 1);
    world.finish_range(&fresh, "output").await.unwrap();
    assert_eq!(world.retry_job(job).await.unwrap(), Control::Refused("The job is done"));
}

async fn only_a_failure_that_may_pass_is_committed_again(world: World) {
    let session = world.open().await;
    let is_refused = async || matches!(world.retry_session(session).await.unwrap(), Control::Refused(_));
    assert!(is_refused().await, "the upload may be incomplete");
    world.refuse(&world.begin(session).await, Refusal::MayPass, &failure("outage")).await.unwrap();
    assert!(!is_refused().await);
    assert_eq!(world.get(session).await.state, SessionState::Committing);

    assert_eq!(world.cancel_session(session, &failure("stop")).await.unwrap(), Control::Done);
    assert_eq!(world.jobs(session).await[0].state, JobState::Cancelled);
    assert_eq!(world.sessions_to_clear().await.unwrap(), [session]);
    assert!(is_refused().await);
    assert!(matches!(world.cancel_session(session, &failure("stop")).await.unwrap(), Control::Refused(_)));
}

async fn a_job_of_an_unknown_kind_is_left_alone(world: World) {
    let session = world.divided("lab", 4).await;
    let jobs = ranges(&world, session).await;
    world.take(jobs[1]).await;
    world.take(jobs[3]).await;
    world.sql("UPDATE work SET kind = 'future' WHERE kind = 'range' AND ordinal < 2").await;
    world.sql("DELETE FROM {apalis}.jobs").await;
    world.clock.advance(RETRIES.lease);

    assert!(world.claim(jobs[0], "old").await.unwrap().is_none());
    world.reclaim_jobs(false).await.unwrap();
    world.redeliver_jobs().await.unwrap();
    // The sweeps went on past them to the two that they know.
    assert_eq!(world.sql("SELECT COUNT(*) FROM {apalis}.jobs").await, [2]);
    for (job, expected) in jobs.iter().zip([(JobState::Queued, 0), (JobState::Running, 1)]) {
        let job = world.job_summary(*job).await.unwrap().unwrap();
        assert_eq!((job.kind.as_str(), (job.state, job.tries)), ("future", expected));
    }
    assert!(matches!(world.retry_job(jobs[0]).await.unwrap(), Control::Refused(_)));
}
