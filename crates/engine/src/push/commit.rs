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
            match self.await_end(self.load_session(id).await?).await? {
                Session { state: SessionState::Committed, result: Some(result), .. } => {
                    Ok(Committed::Now(result))
                }
                Session { state: SessionState::Open | SessionState::Failed, error: Some(error), .. } => {
                    Err(Error::Refused(error.into()))
                }
                session => Err(not_open(&session)),
            }
        };
        self.hold_request(Duration::MAX, ended).await.unwrap_or(Ok(Committed::Later))
    }

    /// None if `wait` outlasts `patience`, or the time that a request may be held, or the server.
    pub(super) async fn hold_request<T>(
        &self,
        patience: Duration,
        wait: impl Future<Output = T>,
    ) -> Option<T> {
        let patience = patience.min(self.settings.commit_wait);
        tokio::time::timeout(patience, self.draining.run_until_cancelled(wait)).await.ok()?
    }

    /// The session, once it is not committing.
    pub(super) async fn await_end(&self, mut session: Session) -> Result<Session> {
        while session.state == SessionState::Committing {
            self.under_way.wait(&self.catalog, &session).await?;
            session = self.load_session(session.id).await?;
        }
        Ok(session)
    }

    pub(crate) async fn load_session(&self, id: SessionId) -> Result<Session> {
        self.catalog.session(id).await?.ok_or_else(Error::not_found)
    }
}
