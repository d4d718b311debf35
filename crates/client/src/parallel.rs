//! Work on every core, with results in order and a bounded number under way.

use std::{collections::VecDeque, sync::mpsc};

use crate::Result;

/// Each job holds a megabyte or two, so this bounds memory on a large machine.
const MOST_IN_FLIGHT: usize = 32;

/// Reads `jobs` and runs `consume` on this thread, and `work` on the pool.
pub(crate) fn map_in_order<J: Send, T: Send>(
    jobs: impl Iterator<Item = Result<J>>,
    work: impl Fn(J) -> T + Sync,
    mut consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let in_flight = (3 * rayon::current_num_threads()).min(MOST_IN_FLIGHT);
    let work = &work;
    rayon::in_place_scope(|scope| {
        let mut running: VecDeque<mpsc::Receiver<T>> = VecDeque::new();
        // A job that panicked sends nothing, and the scope passes its panic on.
        let mut finish = |result: mpsc::Receiver<T>| result.recv().map_or(Ok(()), &mut consume);
        for job in jobs {
            let (job, (done, result)) = (job?, mpsc::sync_channel(1));
            scope.spawn(move |_| drop(done.send(work(job))));
            running.push_back(result);
            if running.len() > in_flight {
                running.pop_front().map_or(Ok(()), &mut finish)?;
            }
        }
        running.into_iter().try_for_each(finish)
    })
}

/// Runs blocking work off the async threads. It starts at once.
pub(crate) fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let task = tokio::task::spawn_blocking(work);
    async move {
        match task.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(value) => value,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and will drop this future too.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}
