//! Running work beside the caller: CPU work on rayon, and futures that stop when nobody wants them.

use std::{
    future::Future,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio_util::task::AbortOnDropHandle;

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

/// A spawned future. Dropping this cancels it, and a panic in it resumes in whoever awaits it.
pub struct Task<T>(AbortOnDropHandle<T>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(future: impl Future<Output = T> + Send + 'static) -> Self {
        Self(AbortOnDropHandle::new(tokio::spawn(future)))
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        match ready!(Pin::new(&mut self.0).poll(context)).map_err(|error| error.try_into_panic()) {
            Ok(value) => Poll::Ready(value),
            Err(Ok(panic)) => resume_unwind(panic),
            // Only a runtime that is shutting down cancels a task that we hold, and it drops us next.
            Err(Err(_)) => Poll::Pending,
        }
    }
}
