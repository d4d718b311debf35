//! The threads that wait for the disk. Reads have their own, so that they never wait behind a sync.

use std::{io, sync::LazyLock};

use tokio::{
    runtime::{Builder, Runtime},
    sync::Semaphore,
    task::JoinError,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, ErrorKind, Result, Task};

/// Only its blocking threads are used. Each thread that has ever read keeps megabytes for buffers of every size, so
/// reads must not wander over the many threads that writes start.
static READERS: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_current_thread()
        .max_blocking_threads(4)
        .build()
        .expect("a runtime with no driver has nothing to fail")
});
static WRITERS: Semaphore = Semaphore::const_new(16);

fn outcome<T>(key: &str, ended: std::result::Result<io::Result<T>, JoinError>) -> Result<T> {
    match ended {
        Ok(result) => result.map_err(|error| Error::from_io(key, error)),
        Err(error) => Err(Error::new(ErrorKind::Unavailable, key, error)),
    }
}

pub(super) async fn reading<T: Send + 'static>(
    key: &str,
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    outcome(key, AbortOnDropHandle::new(READERS.spawn_blocking(call)).await)
}

pub(super) async fn writing<T: Send + 'static>(
    key: &str,
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    // The thread gives the turn back, so that it does not wait on the caller.
    let run = |turn| tokio::task::spawn_blocking(move || (call(), turn).0);
    let ended = match WRITERS.try_acquire() {
        Ok(turn) => run(Some(turn)).await,
        Err(_) => Task::spawn(async { run(WRITERS.acquire().await.ok()).await }).await,
    };
    outcome(key, ended)
}
