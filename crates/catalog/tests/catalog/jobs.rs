//! Leases, fences and tries.

use futures::future::join_all;
use underlay_catalog::{Error, JobKind, JobState, Json, Refusal};
use underlay_wire::SessionState;

use crate::world::{IDLE, RETRIES, World, failure};

on_both_databases!(
    racing_commits_of_a_session_start_one_plan,
    a_silent_worker_loses_its_job_and_can_do_nothing_more,
    ranges_that_finish_together_start_one_assembler,
    the_last_try_fails_the_session_which_can_be_committed_again,
    a_worker_that_keeps_dying_uses_up_the_tries,
    handing_back_costs_no_try,
    a_refusal_decides_what_the_session_may_do_next,
);

async fn racing_commits_of_a_session_start_one_plan(world: World) {
    let session = world.open().await;
    join_all((0..6).map(|_| async { world.begin_commit(session, None).await.unwrap() })).await;
    let [plan] = &world.jobs(session).await[..] else { panic!("there is not one job") };
    assert_eq!((plan.kind, plan.round), (JobKind::Plan, 1));
    let claims = join_all((0..6).map(|_| world.claim(plan.id, "worker"))).await;
    assert_eq!(claims.into_iter().filter_map(Result::unwrap).count(), 1);
}

async fn a_silent_worker_loses_its_job_and_can_do_nothing_more(world: World) {
    let session = world.open().await;
    let old = world.begin(session).await;
    for (is_heard, state) in
        [(true, JobState::Running), (false, JobState::Running), (false, JobState::Queued)]
    {
        world.clock.advance(RETRIES.lease / 2);
        if is_heard {
            world.heartbeat(&old).await.unwrap();
        }
        world.reclaim_jobs(false).await.unwrap();
        assert_eq!(world.jobs(session).await[0].state, state);
    }
    let assert_fenced = async || {
        for outcome in [
            world.heartbeat(&old).await,
            world.hand_back(&old).await,
            world.retry(&old, &failure("late")).await,
            world.refuse(&old, Refusal::Final, &failure("late")).await,
            world.divide(&old, vec![Json::of(&"late")]).await,
            world.finish_range(&old, "late").await,
            world.finish_merge(&old, 0..1, &[]).await,
        ] {
            assert!(matches!(outcome, Err(Error::Fenced)), "{outcome:?}");
        }
    };
    assert_fenced().await;
    let new = world.take(old.job.id).await;
    assert_fenced().await;
    assert_eq!((new.job.tries, new.job.error.as_deref()), (2, Some("worker first stopped answering")));
    world.heartbeat(&new).await.unwrap();
}

async fn ranges_that_finish_together_start_one_assembler(world: World) {
    let session = world.divided("lab", 8).await;
    let of_kind =
        async |kind| Vec::from_iter(world.jobs(session).await.into_iter().filter(|job| job.kind == kind));
    let leases = join_all(of_kind(JobKind::Range).await.iter().map(|job| world.take(job.id))).await;
    let finish = async |index: usize| world.finish_range(&leases[index], &index.to_string()).await.unwrap();
    finish(7).await;
    assert!(of_kind(JobKind::Assemble).await.is_empty());
    join_all((0..7).map(finish)).await;
    assert_eq!(of_kind(JobKind::Assemble).await.len(), 1);
    let outputs: String = of_kind(JobKind::Range).await.into_iter().filter_map(|job| job.output).collect();
    assert_eq!(outputs, "01234567");
}

async fn the_last_try_fails_the_session_which_can_be_committed_again(world: World) {
    let session = world.open().await;
    world.upload(session, "run", None).await;
    world.divide(&world.begin(session).await, vec![Json::of(&"range"); 2]).await.unwrap();
    let ranges =
        Vec::from_iter(world.jobs(session).await.into_iter().filter(|job| job.kind == JobKind::Range));
    let sibling = world.take(ranges[1].id).await;
    // The session must outlast a commit that took longer than it may be idle.
    world.clock.advance(IDLE);
    for _ in 0..RETRIES.max_tries {
        assert_eq!(world.get(session).await.state, SessionState::Committing);
        world.retry(&world.take(ranges[0].id).await, &failure("the cause")).await.unwrap();
    }
    let failed = world.get(session).await;
    assert_eq!((failed.state, failed.error), (SessionState::Failed, Some(failure("the cause"))));
    assert!(matches!(world.heartbeat(&sibling).await, Err(Error::Fenced)));
    world.expire_sessions().await.unwrap();
    let again = world.begin(session).await.job;
    assert_eq!((again.kind, again.round, again.tries), (JobKind::Plan, 2, 1));
    assert_eq!((world.get(session).await.error, world.run_names(session).await.len()), (None, 1));
}

async fn a_worker_that_keeps_dying_uses_up_the_tries(world: World) {
    let session = world.open().await;
    let job = world.begin(session).await.job.id;
    for _ in 1..RETRIES.max_tries {
        world.reclaim_jobs(true).await.unwrap();
        world.take(job).await;
    }
    world.reclaim_jobs(true).await.unwrap();
    assert_eq!(world.get(session).await.error, Some(failure("worker second stopped answering")));
}

async fn handing_back_costs_no_try(world: World) {
    let mut lease = world.begin(world.open().await).await;
    for _ in 0..RETRIES.max_tries {
        world.hand_back(&lease).await.unwrap();
        lease = world.take(lease.job.id).await;
        assert_eq!(lease.job.tries, 1);
    }
}

async fn a_refusal_decides_what_the_session_may_do_next(world: World) {
    for (refusal, state, is_live) in [
        (Refusal::Reopen, SessionState::Open, true),
        (Refusal::MayPass, SessionState::Failed, true),
        (Refusal::Final, SessionState::Failed, false),
    ] {
        let id = world.open().await;
        world.refuse(&world.begin(id).await, refusal, &failure("why")).await.unwrap();
        let session = world.get(id).await;
        assert_eq!((session.state, session.is_live, session.error), (state, is_live, Some(failure("why"))));
        assert_eq!(world.sessions_to_clear().await.unwrap().contains(&id), !is_live);
    }
}
