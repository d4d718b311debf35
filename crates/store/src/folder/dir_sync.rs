//! Syncing a folder once for all the files that were just renamed into it.

use std::{
    future::Future,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    time::Duration,
};

use tokio::sync::Mutex;

use crate::Result;

/// A sync that served this many is a sign of a bulk write, so the next one waits for more to gather.
const CROWD: u64 = 3;
const GATHERING: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct DirSync {
    renames: AtomicU64,
    /// How many renames are durable, and how many of them the last sync served.
    synced: Mutex<(u64, u64)>,
}

impl DirSync {
    /// Call after a rename. Returns once a `sync` that began after it has succeeded.
    pub async fn cover<F: Future<Output = Result<()>>>(&self, sync: impl FnOnce() -> F) -> Result<()> {
        let mine = self.renames.fetch_add(1, SeqCst) + 1;
        let mut synced = self.synced.lock().await;
        let (durable, served) = *synced;
        if durable < mine {
            if served.max(self.renames.load(SeqCst) - durable) >= CROWD {
                tokio::time::sleep(GATHERING).await;
            }
            // Counted before the sync: a rename that comes during it may be missed.
            let covered = self.renames.load(SeqCst);
            sync().await?;
            *synced = (covered, covered - durable);
        }
        Ok(())
    }
}
