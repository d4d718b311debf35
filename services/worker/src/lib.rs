//! The worker: takes jobs from the queue, and sweeps up after processes that died.

use std::{future::Future, iter::repeat_n, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::sync::Semaphore;
use underlay_engine::{Engine, Lane, Result};

/// For mirrors, imports and garbage collection, which mostly wait on a store, some of them for hours.
const BACKGROUND_SLOTS: usize = 6;

/// Runs up to `slots` jobs at a time, until dropped. Jobs under way then go on until the engine is stopped.
pub async fn run(engine: Engine, slots: usize) {
    let free = Arc::new(Semaphore::new(BACKGROUND_SLOTS));
    let slot = |lane| {
        let (handler, free) = (engine.clone(), free.clone());
        engine.catalog().deliver_jobs(lane, move |id| {
            let (engine, free) = (handler.clone(), free.clone());
            async move {
                if lane == Lane::Commits {
                    return engine.run_job(id).await;
                }
                // One delivery loop feeds all of these slots, since each loop polls the database.
                let slot = free.acquire_owned().await;
                tokio::spawn(async move { (engine.run_job(id).await, slot) });
            }
        })
    };
    // Often enough that a dead worker's job restarts soon after its lease ends.
    let pause = engine.catalog().retries().lease.min(Duration::from_secs(16)) / 8;
    tokio::join!(
        // An apalis worker queries the database whenever it is polled. Here each is polled only when it was woken
        // itself; in a plain join, each one's answer would set off the next one's query, without end.
        repeat_n(Lane::Commits, slots)
            .chain([Lane::Background])
            .map(slot)
            .collect::<FuturesUnordered<_>>()
            .count(),
        engine.catalog().listen_for_jobs(),
        // Apart, so that a store that hangs does not hold up the jobs.
        repeat(pause, || engine.sweep_jobs()),
        repeat(Duration::from_secs(10), || engine.sweep_uploads()),
        repeat(pause, || engine.sweep_publications()),
        repeat(pause, || engine.sweep_sessions()),
        repeat(Duration::from_secs(10), || engine.announce_worker(slots)),
        repeat(pause, || async { Ok(engine.catalog().wake_mirrors().await?) }),
        repeat(Duration::from_secs(600), || engine.sweep_imports()),
        repeat(Duration::from_secs(3600), || async { Ok(engine.catalog().forget_workers().await?) }),
    );
}

async fn repeat<F: Future<Output = Result<()>>>(pause: Duration, sweep: impl Fn() -> F) {
    loop {
        if let Err(error) = sweep().await {
            tracing::warn!(%error, "a sweep failed; the next one tries again");
        }
        tokio::time::sleep(pause).await;
    }
}
