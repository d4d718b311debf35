//! Sending objects to a mirror as they are stored, many at a time and in bounded memory.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;
use underlay_repository::read::{Reached, Reader};
use underlay_store::Store;

use super::at_mirror;
use crate::{Error, Result};

const BUDGET_BYTES: u32 = 32 << 20;
/// A longer object goes in parts, so it holds no more than this.
const MAX_CHARGE_BYTES: u64 = 24 << 20;
const MIN_CHARGE_BYTES: u64 = 1 << 20;

/// Cheap to clone; the clones share the budget.
#[derive(Clone)]
pub(super) struct Copier {
    reader: Reader,
    from: Store,
    to: Store,
    budget: Arc<Semaphore>,
}

impl Copier {
    pub fn new(reader: Reader, from: Store, to: Store) -> Self {
        Self { reader, from, to, budget: Arc::new(Semaphore::new(BUDGET_BYTES as usize)) }
    }

    /// The object holds at most about `size` bytes.
    pub async fn object(&self, key: &str, size: u64) -> Result<()> {
        let _room = self.budget.acquire_many(size.clamp(MIN_CHARGE_BYTES, MAX_CHARGE_BYTES) as u32).await;
        let mut ours = None;
        let bytes = self.from.read(key, None).await?.inspect_err(|error| ours = Some(error.clone()));
        let written = self.to.put_stream(key, bytes.boxed()).await;
        // What went wrong in the server's own store is not the owner's to see.
        written.map_err(|error| ours.map_or_else(|| at_mirror(error), Error::from))
    }

    pub async fn reached(&self, reached: &Reached) -> Result<()> {
        let size = reached.bytes();
        let mut keys = self.reader.keys_of(reached).await?;
        // A leaf's records go before its body, and that before the leaf.
        let own = keys.split_off(keys.len().saturating_sub(2));
        let records = stream::iter(keys).map(|key| async move { self.object(&key, size.min(8 << 20)).await });
        records.buffer_unordered(8).try_collect::<()>().await?;
        for key in own {
            self.object(&key, size).await?;
        }
        Ok(())
    }
}
