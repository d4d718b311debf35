//! Push sessions, as a publisher sees them.

mod admission;
mod commit;
mod open;
mod spec;
mod status;
mod under_way;
mod upload;

pub(crate) use admission::Admission;
pub use admission::BodySize;
pub use commit::Committed;
pub(crate) use open::head_moved;
pub(crate) use spec::{Prepared, SpecCache, spec_cache};
pub(crate) use under_way::UnderWay;
use underlay_catalog::Session;
use underlay_wire::{SessionId, SessionState};
pub use upload::UploadKind;

use crate::{Engine, Error, Publisher, Result};

impl Engine {
    /// One of the publisher's own sessions in this collection.
    async fn own_session(&self, publisher: &Publisher, id: SessionId) -> Result<Session> {
        let session = self
            .catalog
            .session(id)
            .await?
            .filter(|session| session.collection == publisher.collection.info.id);
        match session {
            None => Err(Error::not_found()),
            Some(session) if session.actor != publisher.actor => {
                Err(Error::refused(403, "The session is another user's"))
            }
            Some(session) => Ok(session),
        }
    }
}

fn not_open(session: &Session) -> Error {
    let state = match (session.state, &session.error) {
        (SessionState::Open | SessionState::Committing, _) => "it is being committed".to_owned(),
        (SessionState::Committed, _) => "it is committed".to_owned(),
        (SessionState::Failed, Some(cause)) => format!("its commit failed: {}", cause.error),
        (SessionState::Failed | SessionState::Expired, _) => "it expired or was abandoned".to_owned(),
    };
    Error::refused(409, format!("The session is not open: {state}"))
}
