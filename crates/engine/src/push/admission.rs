//! The memory budget for uploads. Past it they wait in line, and after a while are told to come back.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Error, Result, Settings};

/// A request's peak memory, for each byte of its text: the canonical records, their keys and hashes, and the run.
const BYTES_PER_BYTE: u64 = 3;
/// A guess at how well NDJSON compresses.
const INFLATION: u64 = 6;
const UNKNOWN_BYTES: u64 = 4 << 20;
/// A body that trickles holds room that others are waiting for. It loses it before they give up.
const SLOW_START: Duration = Duration::from_secs(15);
const MIN_BYTES_PER_SECOND: u64 = 16 << 10;

/// What a request's headers say about the size of its text.
#[derive(Debug, Clone, Copy)]
pub enum BodySize {
    Exact(u64),
    Compressed(u64),
    Unknown,
}

impl BodySize {
    pub(crate) fn exact(self) -> Option<u64> {
        if let Self::Exact(bytes) = self { Some(bytes) } else { None }
    }

    pub fn exceeds(self, limit: u64) -> bool {
        self.exact().is_some_and(|bytes| bytes > limit)
    }

    fn estimate(self) -> u64 {
        match self {
            Self::Exact(bytes) => bytes,
            Self::Compressed(bytes) => bytes.saturating_mul(INFLATION),
            Self::Unknown => UNKNOWN_BYTES,
        }
    }
}

/// Memory in KiB, handed out first come, first served.
#[derive(Clone)]
struct Pool {
    free: Arc<Semaphore>,
    size: u32,
    wait: Duration,
}

impl Pool {
    fn new(bytes: u64, wait: Duration) -> Self {
        let size = (bytes >> 10).clamp(1, (u32::MAX >> 3).into()) as u32;
        Self { free: Arc::new(Semaphore::new(size as usize)), size, wait }
    }

    /// A request larger than the pool gets all of it.
    fn permits(&self, bytes: u64) -> u32 {
        (bytes >> 10).saturating_add(64).min(self.size.into()) as u32
    }

    fn try_take(&self, bytes: u64) -> Option<OwnedSemaphorePermit> {
        self.free.clone().try_acquire_many_owned(self.permits(bytes)).ok()
    }

    async fn take(&self, bytes: u64) -> Result<OwnedSemaphorePermit> {
        let taking = self.free.clone().acquire_many_owned(self.permits(bytes));
        tokio::time::timeout(self.wait, taking).await.ok().and_then(|room| room.ok()).ok_or_else(|| {
            Error::Busy {
                status: 503,
                message: "The server is busy with other uploads; send this one again".into(),
                retry_after: Duration::from_secs(2),
            }
        })
    }
}

#[derive(Clone)]
pub(crate) struct Admission {
    main: Pool,
    /// For requests that outgrow their estimate. Each takes all that it could need at once, so whoever holds
    /// some of this never waits again. Waiting on `main` for more could leave every request waiting on the others.
    overflow: Pool,
}

/// A request's share of the budget, until it is dropped.
pub(crate) struct Room {
    held: Vec<OwnedSemaphorePermit>,
    /// How much text is covered so far, how much has come, and the most that may.
    allowed: u64,
    received: u64,
    limit: u64,
    /// Time spent waiting for the client, not for the server.
    waited: Duration,
    pools: Admission,
}

impl Admission {
    pub fn new(settings: &Settings) -> Self {
        let pool = |quarters| Pool::new(settings.upload_memory / 4 * quarters, settings.upload_wait);
        Self { main: pool(3), overflow: pool(1) }
    }

    pub async fn reserve(&self, bytes: u64) -> Result<OwnedSemaphorePermit> {
        self.main.take(bytes).await
    }

    /// Room for a body of lines that may be up to `limit` bytes.
    pub async fn admit(&self, size: BodySize, limit: u64) -> Result<Room> {
        let allowed = size.estimate().min(limit);
        let held = vec![self.reserve(allowed.saturating_mul(BYTES_PER_BYTE)).await?];
        Ok(Room { held, allowed, limit, received: 0, waited: Duration::ZERO, pools: self.clone() })
    }
}

impl Room {
    /// The same bytes, pausing for more room if they outgrow the estimate, and failing if they come too slowly.
    pub fn meter(
        &mut self,
        body: impl Stream<Item = Result<Bytes>> + Unpin,
    ) -> impl Stream<Item = Result<Bytes>> {
        stream::try_unfold((self, body), |(room, mut body)| async move {
            let earned = SLOW_START + Duration::from_secs(room.received / MIN_BYTES_PER_SECOND);
            let too_slow = |_| {
                Error::refused(
                    408,
                    format!("The body is coming at under {MIN_BYTES_PER_SECOND} bytes a second"),
                )
            };
            let asked = tokio::time::Instant::now();
            let piece = tokio::time::timeout(earned.saturating_sub(room.waited), body.try_next())
                .await
                .map_err(too_slow)??;
            room.waited += asked.elapsed();
            let Some(piece) = piece else { return Ok(None) };
            room.received += piece.len() as u64;
            if room.received > room.allowed && room.allowed < room.limit {
                room.grow().await?;
            }
            Ok(Some((piece, (room, body))))
        })
    }

    /// Doubles the room if that much is free now, and otherwise waits for all that the request could need.
    async fn grow(&mut self) -> Result<()> {
        let doubled = (2 * self.received).min(self.limit);
        let (room, allowed) = match self.pools.main.try_take((doubled - self.allowed) * BYTES_PER_BYTE) {
            Some(room) => (room, doubled),
            None => {
                (self.pools.overflow.take((self.limit - self.allowed) * BYTES_PER_BYTE).await?, self.limit)
            }
        };
        self.held.push(room);
        self.allowed = allowed;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_trickle_loses_its_room_and_a_slow_line_does_not() {
        let admission = Admission::new(&Settings::default());
        for (bytes_per_second, status) in [(100, Some(408)), (20_000, None)] {
            let mut room = admission.admit(BodySize::Exact(30 << 20), 32 << 20).await.unwrap();
            let second = |_| async {
                tokio::time::sleep(Duration::from_secs(1)).await;
                Ok(vec![0; bytes_per_second].into())
            };
            let outcome: Result<Vec<_>> =
                room.meter(stream::iter(0..100).then(second).boxed()).try_collect().await;
            assert_eq!(outcome.err().map(|error| error.body().status_code), status);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn requests_that_outgrow_their_estimates_do_not_wait_for_each_other() {
        let (admission, mut rooms) = (Admission::new(&Settings::default()), Vec::new());
        for _ in 0..8 {
            let mut room = admission.admit(BodySize::Compressed(6000), 32 << 20).await.unwrap();
            let body = stream::iter([Ok(vec![0; 1 << 20].into())]);
            assert_eq!(room.meter(body).try_collect::<Vec<_>>().await.unwrap().len(), 1);
            rooms.push(room);
        }
    }
}
