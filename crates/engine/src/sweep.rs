//! Housekeeping: finishing what a process that died, or a write that failed, left undone.
//!
//! Every step is safe to run in many processes at once.

use underlay_commit::Staging;
use underlay_protocol::Timestamp;
use underlay_wire::SessionId;

use crate::{Engine, Result};

impl Engine {
    /// Requeues jobs whose worker or delivery was lost. It touches only the catalog.
    pub async fn sweep_jobs(&self) -> Result<()> {
        self.catalog.reclaim_jobs(false).await?;
        Ok(self.catalog.redeliver_jobs().await?)
    }

    /// Finishes publications, expires sessions and removes staged data. One failure does not stop the rest.
    pub async fn sweep_store(&self) -> Result<()> {
        let mut outcome = self.catalog.expire_sessions().await.map_err(Into::into);
        for session in self.catalog.sessions_to_clear().await? {
            outcome = outcome.and(self.clear_session(session).await);
        }
        // Newer changes are most likely being written out by whoever made them.
        let settled = self.catalog.now().millis() - self.catalog.retries().lease.as_millis() as i64 / 3;
        for collection in self.catalog.unwritten_collections(Timestamp::from_millis(settled)).await? {
            outcome = outcome.and(self.write_out(collection).await);
        }
        outcome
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
