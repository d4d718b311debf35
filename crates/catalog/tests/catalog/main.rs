//! What the catalog promises, on both databases.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

/// Makes two tests of each `async fn(World)`.
macro_rules! on_both_databases {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            #[tokio::test]
            async fn sqlite() {
                super::$case(crate::world::World::sqlite().await).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                super::$case(crate::world::World::postgres().await).await;
            }
        }
    )*};
}

mod jobs;
mod merges;
mod operations;
mod postgres;
mod publishing;
mod queue;
mod sessions;
mod world;
