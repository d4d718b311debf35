//! Asking for a commit, and waiting for it.

use std::time::Duration;

use tracing::Instrument;
use underlay_catalog::Session;
use underlay_wire::{CommitResult, SessionId, SessionState};

use super::not_open;
use crate::{Engine, Error, Publisher, Result, jobs::Venue};

pub enum Committed {
    Now(CommitResult),
    /// The commit goes on in the background.
    Later,
}

impl Engine {
    /// Starts the session's commit, or joins the one under way. A small one runs in this process.
    pub async fn commit(&self, publisher: &Publisher, id: SessionId, wait: bool) -> Result<Committed> {
        let session = self.own_session(publisher, id).await?;
        let mut inline = None;
        if session.is_live {
            let permit = self
                .inline_commits
                .clone()
                .try_acquire_owned()
                .ok()
                .filter(|_| !self.draining.is_cancelled());
            // Spawned, so that a caller who hangs up does not leave the job leased to nobody.
            let (engine, request) = (self.clone(), tracing::Span::current());
            let (begun, has_begun) = tokio::sync::oneshot::channel();
            inline = Some(self.background.spawn(async move {
                let worker = permit.as_ref().map(|_| engine.name.as_str());
                let lease = engine.catalog.begin_commit(id, worker).instrument(request).await;
                let (lease, outcome) = lease.map_or_else(|error| (None, Err(error)), |lease| (lease, Ok(())));
                let _ = begun.send(outcome);
                if let Some(lease) = lease {
                    engine.run_leased(lease, Venue::Request).await;
                }
            }));
            has_begun.await.map_err(|error| Error::Bug(error.to_string()))??;
        } else if session.state != SessionState::Committing {
            return match (session.state, &session.result) {
                (SessionState::Committed, Some(result)) => Ok(Committed::Now(result.clone())),
                _ => Err(not_open(&session)),
            };
        }
        if !wait {
            return Ok(Committed::Later);
        }
        let ended = async {
            if let Some(inline) = inline {
                let _ = inline.await;
            }
            self.await_end(id).await
        };
        let ended =
            tokio::time::timeout(self.settings.commit_wait, self.draining.run_until_cancelled(ended)).await;
        ended.ok().flatten().unwrap_or(Ok(Committed::Later))
    }

    async fn await_end(&self, id: SessionId) -> Result<Committed> {
        let started = tokio::time::Instant::now();
        loop {
            match self.catalog.session(id).await?.ok_or_else(Error::not_found)? {
                Session { state: SessionState::Committing, .. } => {}
                Session { state: SessionState::Committed, result: Some(result), .. } => {
                    return Ok(Committed::Now(result));
                }
                Session { state: SessionState::Open | SessionState::Failed, error: Some(error), .. } => {
                    return Err(Error::Refused(error.into()));
                }
                session => return Err(not_open(&session)),
            }
            loop {
                let pause =
                    (started.elapsed() / 20).clamp(Duration::from_millis(10), Duration::from_millis(250));
                tokio::time::sleep(pause).await;
                if !self.under_way.had(&self.catalog, id, pause / 2).await? {
                    break;
                }
            }
        }
    }
}
