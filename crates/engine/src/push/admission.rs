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
    async fn take(&self, bytes: u64) -> Result<OwnedSemaphorePermit> {
        let taking = self
            .free
            .clone()
            .acquire_many_owned((bytes >> 10).saturating_add(64).min(self.size.into()) as u32);
        tokio::time::timeout(self.wait, taking).await.ok().and_then(|room| room.ok()).ok_or_else(|| {
            Error::Busy {
                status: 503,
                message: "The server is busy with other uploads; send this one again".into(),
                retry_after: Duration::from_secs(2),
            }
        })
    }
}

pub(crate) struct Admission {
    main: Pool,
    /// For requests that outgrow their estimate. Each takes all that it could need at once, so whoever holds
    /// some of this never waits again. Asking `main` for more could leave every request waiting on the others.
    overflow: Pool,
}

/// A request's share of the budget, until it is dropped.
pub(crate) struct Room {
    held: Vec<OwnedSemaphorePermit>,
    /// How much more text may come before `overflow` is needed, and how much it must then cover.
    allowed: u64,
    beyond: u64,
    overflow: Pool,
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
        Ok(Room { held, allowed, beyond: limit - allowed, overflow: self.overflow.clone() })
    }
}

impl Room {
    /// The same bytes, pausing for more room if they outgrow the estimate.
    pub fn meter(
        &mut self,
        body: impl Stream<Item = Result<Bytes>> + Unpin,
    ) -> impl Stream<Item = Result<Bytes>> {
        stream::try_unfold((self, body), |(room, mut body)| async move {
            let Some(piece) = body.try_next().await? else { return Ok(None) };
            if piece.len() as u64 > room.allowed && room.beyond > 0 {
                room.held.push(
                    room.overflow
                        .take(std::mem::take(&mut room.beyond).saturating_mul(BYTES_PER_BYTE))
                        .await?,
                );
            }
            room.allowed = room.allowed.saturating_sub(piece.len() as u64);
            Ok(Some((piece, (room, body))))
        })
    }
}
