//! How many requests are in flight: enough to hide the store's latency, and no more.
//!
//! More would only queue inside the store, in front of every other process's requests. The fastest recent answer
//! is the latency without queueing, and the limit is what sustains a rate that keeps the cores busy at it.

use std::{
    future::Future,
    num::NonZero,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use underlay_store::Task;

const REQUESTS_PER_CORE_SECOND: f64 = 1000.0;
/// The semaphore's size. A request takes a share of it, so changing the share changes the limit.
const PERMITS: u32 = 1024;
const FEWEST: u32 = 3;
/// How many answers each estimate rests on.
const WINDOW: u32 = 64;

pub(crate) struct Lane {
    permits: Semaphore,
    rate: f64,
    estimate: Mutex<Estimate>,
}

struct Estimate {
    limit: u32,
    fastest: Duration,
    answers: u32,
}

impl Lane {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            permits: Semaphore::new(PERMITS as usize),
            rate: REQUESTS_PER_CORE_SECOND * cores as f64,
            estimate: Mutex::new(Estimate { limit: FEWEST, fastest: Duration::MAX, answers: 0 }),
        }
    }

    pub fn run<T: Send + 'static>(
        self: &Arc<Self>,
        request: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        let (lane, share) = (self.clone(), PERMITS / self.estimate.lock().limit);
        Task::spawn(async move {
            let _turn = lane.permits.acquire_many(share).await;
            let started = Instant::now();
            let answer = request.await;
            lane.note(started.elapsed());
            answer
        })
    }

    fn note(&self, took: Duration) {
        let mut estimate = self.estimate.lock();
        estimate.fastest = estimate.fastest.min(took);
        estimate.answers += 1;
        if estimate.answers == WINDOW {
            let limit =
                (estimate.fastest.as_secs_f64() * self.rate).clamp(FEWEST.into(), PERMITS.into()) as u32;
            *estimate = Estimate { limit, fastest: Duration::MAX, answers: 0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_follows_the_fastest_answer_and_not_the_queueing() {
        let lane = Lane { rate: 2000.0, ..Lane::new() };
        for (fastest, limit) in [(1, FEWEST), (32, 64), (5000, PERMITS), (1, FEWEST)] {
            (0..WINDOW).for_each(|answer| lane.note(Duration::from_millis(fastest + 10 * u64::from(answer))));
            assert_eq!(lane.estimate.lock().limit, limit);
        }
    }
}
