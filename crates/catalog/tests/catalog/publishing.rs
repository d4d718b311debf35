//! Moving a collection's head.

use futures::future::join_all;
use underlay_catalog::{Collection, Error, Json, Locator, NewVersion, Published, Refusal, Tick, VersionRow};
use underlay_protocol::{
    Semver, VersionHash,
    log::{SigningKey, Statement},
};
use underlay_wire::{CommitResult, SessionState};

use crate::world::{RETRIES, World, failure};

on_both_databases!(
    of_racing_commits_one_wins_and_the_log_has_no_gap,
    a_fenced_worker_cannot_publish,
    a_session_with_a_version_can_only_become_committed,
);

fn next_version(collection: &Collection, content: u8) -> NewVersion {
    let (key, seq) = (SigningKey::from_seed([3; 32]), collection.head_seq + 1);
    let (semver, hash): (_, VersionHash) =
        (Semver { major: seq, minor: 0, patch: 0 }, format!("ulv2:{content:064x}").parse().unwrap());
    let entry = key.sign(Statement {
        collection_id: collection.info.id,
        seq,
        prev: None,
        version_hash: hash,
        semver,
        base_semver: None,
        created_at: collection.created_at.to_string(),
        message: None,
        app_id: None,
        actor_id: None,
    });
    NewVersion {
        row: VersionRow { entry, ledger: Json::of(&()), totals: Default::default(), public_only: false },
        key: key.public(),
        result: CommitResult { semver, hash, record_count: 0, file_count: 0, changes: Default::default() },
    }
}

async fn reload(world: &World, collection: &Collection) -> Collection {
    world.collection(&Locator::Id(collection.info.id)).await.unwrap().unwrap()
}

async fn of_racing_commits_one_wins_and_the_log_has_no_gap(world: World) {
    let (mut collection, mut winners) = (world.collection_of("lab").await, Vec::new());
    for seq in 1..=3 {
        let leases =
            join_all((0..6).map(|_| async { world.begin(world.open_in(&collection).await).await })).await;
        let publish = async |(content, lease)| {
            let version = next_version(&collection, content);
            (world.publish(lease, &version, Tick::default().into()).await.unwrap() == Published::Yes)
                .then_some((seq, version.result.hash))
        };
        winners.extend(join_all((0..).zip(&leases).map(publish)).await.into_iter().flatten());
        collection = reload(&world, &collection).await;
    }
    let log = world.versions(collection.info.id, 0, 100).await.unwrap();
    assert_eq!(Vec::from_iter(log.iter().map(|row| (row.entry.seq, row.entry.version_hash))), winners);
    assert_eq!((winners.len(), collection.head_seq, collection.info.keys.len()), (3, 3, 1));
}

async fn a_fenced_worker_cannot_publish(world: World) {
    let collection = world.collection_of("lab").await;
    let old = world.begin(world.open_in(&collection).await).await;
    world.reclaim_jobs(true).await.unwrap();
    world.take(old.job.id).await;
    assert!(matches!(
        world.publish(&old, &next_version(&collection, 1), Tick::default().into()).await,
        Err(Error::Fenced)
    ));
    assert_eq!(reload(&world, &collection).await.head_seq, 0);
}

async fn a_session_with_a_version_can_only_become_committed(world: World) {
    let before = world.collection_of("lab").await;
    let session = world.open_in(&before).await;
    let lease = world.begin(session).await;
    world.publish(&lease, &next_version(&before, 1), Tick::default().into()).await.unwrap();
    // A writer that read the collection earlier has not written this version.
    world.mark_written(&before).await.unwrap();
    assert_eq!(world.get(session).await.state, SessionState::Committing);

    world.refuse(&lease, Refusal::MayPass, &failure("the store is down")).await.unwrap();
    world.clock.advance(RETRIES.grace);
    world.expire_sessions().await.unwrap();
    assert!(world.get(session).await.is_live && !world.abandon_session(session).await.unwrap());
    assert_eq!(world.unwritten_collections(world.now()).await.unwrap(), [before.info.id]);

    world.mark_written(&reload(&world, &before).await).await.unwrap();
    world.mark_written(&before).await.unwrap();
    let committed = world.get(session).await;
    assert_eq!((committed.state, committed.error), (SessionState::Committed, None));
    assert_eq!(world.unwritten_collections(world.now()).await.unwrap(), []);
    assert_eq!(world.sessions_to_clear().await.unwrap(), [session]);
}
