//! Housekeeping: finishing what a process that died, or a write that failed, left undone.
//!
//! Every step is safe to run in many processes at once.

use futures::{StreamExt, stream};
use underlay_commit::Staging;
use underlay_protocol::Timestamp;
use underlay_wire::SessionId;

use crate::{Engine, Result};

/// Runs a chore on every item, several at a time. One that fails or hangs does not stop the rest.
async fn each<T, F: Future<Output = Result<()>>>(items: Vec<T>, chore: impl Fn(T) -> F) -> Result<()> {
    let chores: Vec<_> = items.into_iter().map(chore).collect();
    stream::iter(chores).buffer_unordered(8).collect::<Vec<_>>().await.into_iter().collect()
}

impl Engine {
    /// Requeues jobs whose worker or delivery was lost. It touches only the catalog.
    pub async fn sweep_jobs(&self) -> Result<()> {
        self.catalog.reclaim_jobs(false).await?;
        Ok(self.catalog.redeliver_jobs().await?)
    }

    /// Finishes the publications that nobody else is finishing.
    pub async fn sweep_publications(&self) -> Result<()> {
        // Newer changes are most likely being written out by whoever made them.
        let settled = self.catalog.now().millis() - self.catalog.retries().lease.as_millis() as i64 / 3;
        let behind = self.catalog.unwritten_collections(Timestamp::from_millis(settled)).await?;
        each(behind, |collection| self.write_out(collection)).await
    }

    /// Expires sessions, and removes the staged data of those that have ended.
    pub async fn sweep_sessions(&self) -> Result<()> {
        let expired = self.catalog.expire_sessions().await;
        each(self.catalog.sessions_to_clear().await?, |session| self.clear_session(session)).await?;
        Ok(expired?)
    }

    async fn clear_session(&self, session: SessionId) -> Result<()> {
        self.specs.remove(&session);
        Staging::new(&self.repository, session).clear().await?;
        Ok(self.catalog.mark_cleared(session).await?)
    }

    /// Removes an ended session's staged data without waiting for the sweep.
    pub(crate) fn clear_soon(&self, session: SessionId) {
        let engine = self.clone();
        self.background.spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            if let Err(error) = engine.clear_session(session).await {
                tracing::warn!(%session, %error, "staged data is not removed yet");
            }
        }));
    }
}
