//! What only PostgreSQL needs.

use underlay_catalog::{Catalog, Error, Options};
use underlay_testkit::{services::Services, wait::until};

use crate::world::World;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_must_be_migrated_and_migrations_may_race() {
    let url = Services::shared().empty_database().await;
    assert!(matches!(Catalog::connect_postgres(&url, Options::default()).await, Err(Error::NotMigrated)));
    tokio::try_join!(Catalog::migrate_postgres(&url), Catalog::migrate_postgres(&url)).unwrap();
    Catalog::connect_postgres(&url, Options::default()).await.unwrap().ping().await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_listener_comes_back_when_its_connection_is_cut() {
    const CUT: &str = "SELECT pg_terminate_backend(pid, 60000)::int::bigint FROM pg_stat_activity
                       WHERE datname = current_database() AND query LIKE 'LISTEN%'";
    let world = World::postgres().await;
    let cut_twice = async {
        for _ in 0..2 {
            until("it listens", async || world.sql(CUT).await == [1]).await;
        }
    };
    tokio::select! {
        () = world.listen_for_jobs() => panic!("the listener ended"),
        () = cut_twice => {}
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_process_lives_through_a_newer_releases_migration_and_starts_after_it() {
    let world = World::postgres().await;
    let session = world.open().await;
    // It is refused, but only after a transaction has read the row.
    let lock_at_once = || futures::future::join_all((0..8).map(|_| world.retry_session(session)));
    assert!(lock_at_once().await.iter().all(Result::is_ok));

    world.sql("ALTER TABLE sessions ADD COLUMN future TEXT").await;
    for table in ["underlay_migrations", "apalis._sqlx_migrations"] {
        let columns = "version, description, success, checksum, execution_time";
        world
            .sql(&format!("INSERT INTO {table} ({columns}) VALUES (99990101000000, 'future', true, '', 0)"))
            .await;
    }
    let mut failures = Vec::new();
    for _ in 0..32 {
        failures.extend(world.retry_session(session).await.err());
    }
    // One, and not one for each connection. It is of the kind that clients and jobs try again.
    assert!(matches!(failures[..], [Error::Unavailable(_)]), "{failures:?}");
    assert!(lock_at_once().await.iter().all(Result::is_ok));

    Catalog::migrate_postgres(world.url()).await.unwrap();
    let restarted = Catalog::connect_postgres(world.url(), Options::default()).await.unwrap();
    assert!(restarted.session(session).await.unwrap().is_some());
}
