//! Which sessions are being committed. Requests that wait share one reading, so that two hundred of them cost the
//! database no more than one does.

use std::{collections::HashSet, time::Duration};

use tokio::{
    sync::{Mutex, broadcast},
    time::Instant,
};
use underlay_catalog::{Catalog, Session};
use underlay_wire::SessionId;

use crate::Result;

/// A longer reading is kept for longer, which bounds the share of a core that readings take.
const KEPT_FOR_EACH: Duration = Duration::from_millis(1);
const LONGEST_KEPT: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct UnderWay {
    reading: Mutex<Option<(Instant, HashSet<SessionId>)>>,
    /// The commits that succeed in this process. It only makes waits shorter, so losing one does no harm.
    succeeded: broadcast::Sender<SessionId>,
}

impl Default for UnderWay {
    fn default() -> Self {
        Self { reading: Mutex::default(), succeeded: broadcast::Sender::new(64) }
    }
}

impl UnderWay {
    pub fn announce_success(&self, id: SessionId) {
        let _ = self.succeeded.send(id);
    }

    /// Returns once the session may have stopped committing. The longer that has lasted, the less often it looks.
    pub async fn wait(&self, catalog: &Catalog, session: &Session) -> Result<()> {
        let mut succeeded = self.succeeded.subscribe();
        let announced = async { while succeeded.recv().await != Ok(session.id) {} };
        let seen = async {
            loop {
                let lasted = session.commit_started_at.map(|started| catalog.now().since(started));
                let pause = (lasted.unwrap_or_default() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                tokio::time::sleep(pause).await;
                if !self.had(catalog, session.id, pause / 2).await? {
                    return Ok(());
                }
            }
        };
        tokio::select! {
            () = announced => Ok(()),
            seen = seen => seen,
        }
    }

    /// Whether the session was committing about `age` ago. False can also mean that it began since.
    async fn had(&self, catalog: &Catalog, id: SessionId, age: Duration) -> Result<bool> {
        let mut reading = self.reading.lock().await;
        if let Some((taken, sessions)) = &*reading
            && taken.elapsed() < age.max(KEPT_FOR_EACH * sessions.len() as u32).min(LONGEST_KEPT)
        {
            return Ok(sessions.contains(&id));
        }
        let sessions = HashSet::from_iter(catalog.committing_sessions().await?);
        Ok(reading.insert((Instant::now(), sessions)).1.contains(&id))
    }
}
