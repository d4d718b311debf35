//! Futures that run beside their caller.
//!
//! Whatever waits for a turn at a store, or holds one, runs as a task. A buffered stream stops polling its calls
//! while its consumer works. If those kept their turns, a consumer that needs one too would wait for ever.

use std::{
    panic::resume_unwind,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio_util::task::AbortOnDropHandle;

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
