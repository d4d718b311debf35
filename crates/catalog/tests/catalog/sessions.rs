//! Sessions and their uploads, from opening to being forgotten.

use std::time::Duration;

use futures::future::join_all;
use underlay_catalog::{Accepted, Error, NewSession};
use underlay_wire::SessionState;

use crate::world::{IDLE, World, new_session};

on_both_databases!(
    racing_opens_keep_to_the_limit,
    a_key_counts_once_and_keeps_its_place,
    an_upload_that_races_a_commit_is_in_it_or_refused,
    only_an_idle_session_expires,
    an_ended_session_is_cleared_twice_and_then_forgotten,
    abandoning_fences_the_commit,
);

async fn racing_opens_keep_to_the_limit(world: World) {
    let new = NewSession { limit: 3, ..new_session(&world.collection_of("lab").await) };
    let race = async || {
        join_all((0..10).map(|_| world.open_session(&new))).await.into_iter().filter_map(Result::unwrap)
    };
    let opened = Vec::from_iter(race().await);
    assert_eq!(opened.len(), 3);
    // One that is committing still counts when the others have lapsed.
    world.begin(opened[0].id).await;
    world.clock.advance(IDLE);
    assert_eq!(race().await.count(), 2);
}

async fn a_key_counts_once_and_keeps_its_place(world: World) {
    let session = world.open().await;
    let repeats = join_all((0..5).map(|_| world.upload(session, "a", Some("z")))).await;
    assert!(repeats.iter().all(|accepted| *accepted == Accepted::Yes));
    assert_eq!(world.upload(session, "b", Some("y")).await, Accepted::Yes);
    assert_eq!(world.upload(session, "a", Some("z")).await, Accepted::Yes);
    assert_eq!(world.upload(session, "c", Some("z")).await, Accepted::KeyReused);
    world.begin(session).await;
    assert_eq!(world.upload(session, "d", Some("x")).await, Accepted::NotOpen);
    assert_eq!(world.run_names(session).await, ["a", "b"]);
    assert_eq!(world.get(session).await.records_received, 20);
    let keys = world.upload_keys(session).await.unwrap();
    assert_eq!(Vec::from_iter(keys.iter().map(|upload| &upload.key)), ["z", "y"]);
}

async fn an_upload_that_races_a_commit_is_in_it_or_refused(world: World) {
    let session = world.open().await;
    let commit = async {
        world.begin(session).await;
        world.run_names(session).await.len()
    };
    let upload = || world.upload(session, "run", None);
    let (first, planned, second, third) = tokio::join!(upload(), commit, upload(), upload());
    assert_eq!([first, second, third].iter().filter(|accepted| **accepted == Accepted::Yes).count(), planned);
}

async fn only_an_idle_session_expires(world: World) {
    let (idle, busy, committing) = (world.open().await, world.open().await, world.open().await);
    world.begin(committing).await;
    world.clock.advance(IDLE / 2);
    world.upload(busy, "run", None).await;
    world.clock.advance(IDLE / 2);
    // Even before the sweep.
    assert_eq!(world.get(idle).await.state, SessionState::Expired);
    assert_eq!(world.upload(idle, "run", None).await, Accepted::NotOpen);
    assert!(world.begin_commit(idle, Some("worker")).await.unwrap().is_none());
    world.expire_sessions().await.unwrap();
    assert_eq!(world.sessions_to_clear().await.unwrap(), [idle]);
    assert_eq!(world.get(busy).await.state, SessionState::Open);
    assert_eq!(world.get(committing).await.state, SessionState::Committing);
}

async fn an_ended_session_is_cleared_twice_and_then_forgotten(world: World) {
    let session = world.open().await;
    world.upload(session, "run", Some("key")).await;
    world.mark_cleared(session).await.unwrap();
    assert_eq!(world.run_names(session).await, ["run"], "it has not ended");
    world.clock.advance(IDLE);
    for wait in [0, 3600, 7 * 24 * 3600] {
        assert!(world.abandon_session(session).await.unwrap());
        assert_eq!(world.sessions_to_clear().await.unwrap().is_empty(), wait > 0);
        world.clock.advance(Duration::from_secs(wait));
        assert_eq!(world.sessions_to_clear().await.unwrap(), [session]);
        // Two workers may both do it.
        world.mark_cleared(session).await.unwrap();
        world.mark_cleared(session).await.unwrap();
        assert!(world.run_names(session).await.is_empty());
        assert_eq!(world.session_spec(session).await.unwrap(), None);
    }
    assert!(world.session(session).await.unwrap().is_none());
}

async fn abandoning_fences_the_commit(world: World) {
    let session = world.open().await;
    let plan = world.begin(session).await;
    assert!(world.abandon_session(session).await.unwrap());
    assert!(matches!(world.heartbeat(&plan).await, Err(Error::Fenced)));
    assert_eq!(world.get(session).await.state, SessionState::Expired);
}
