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
