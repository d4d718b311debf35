//! Running work beside the caller: CPU work on rayon, and futures that stop when nobody wants them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub use underlay_store::Task;

/// Below this, the hop to another thread costs about as much as the work.
const INLINE_BYTES: usize = 16 << 10;

/// Runs work that is linear in `bytes`, on rayon unless it is tiny.
pub async fn compute<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if bytes < INLINE_BYTES { work() } else { offload(work).await }
}

/// Runs work on rayon. A panic in it resumes in the caller.
pub async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    rayon::spawn(move || {
        if !sender.is_closed() {
            let _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
        }
    });
    receiver.await.expect("rayon runs every job").unwrap_or_else(|panic| resume_unwind(panic))
}
