//! Which sessions are being committed. Requests that wait share one reading, so that two hundred of them cost the
//! database no more than one does.

use std::{collections::HashSet, time::Duration};

use tokio::{sync::Mutex, time::Instant};
use underlay_catalog::Catalog;
use underlay_wire::SessionId;

use crate::Result;

/// A longer reading is kept for longer, which bounds the share of a core that readings take.
const KEPT_FOR_EACH: Duration = Duration::from_millis(1);
const LONGEST_KEPT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct UnderWay(Mutex<Option<(Instant, HashSet<SessionId>)>>);

impl UnderWay {
    /// Whether the session was committing about `age` ago. False can also mean that it began since.
    pub async fn had(&self, catalog: &Catalog, id: SessionId, age: Duration) -> Result<bool> {
        let mut reading = self.0.lock().await;
        if let Some((taken, sessions)) = &*reading
            && taken.elapsed() < age.max(KEPT_FOR_EACH * sessions.len() as u32).min(LONGEST_KEPT)
        {
            return Ok(sessions.contains(&id));
        }
        let sessions = HashSet::from_iter(catalog.committing_sessions().await?);
        Ok(reading.insert((Instant::now(), sessions)).1.contains(&id))
    }
}
