//! Taking a request of records or deletes into a session.

use std::pin::pin;

use bytes::Bytes;
use futures::Stream;
use underlay_catalog::{Accepted, Json, NewUpload};
use underlay_commit::{Limits, Lines, StageError, Staging, stage};
use underlay_telemetry::METRICS;
use underlay_wire::{Received, SessionId, SessionState, Uploads};

use super::{BodySize, not_open};
use crate::{Engine, Error, Publisher, Result, collections::check_text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UploadKind {
    Records,
    Deletes,
}

fn refusal(error: StageError<Error>, limits: Limits) -> Error {
    match error {
        StageError::Body(error) => error,
        StageError::NoLines => Error::refused(400, "The request has no lines"),
        StageError::TooManyBytes => Error::refused(
            413,
            format!("The request is over the limit of {} bytes; send smaller batches", limits.bytes),
        ),
        StageError::TooManyLines => Error::refused(
            413,
            format!("The request is over the limit of {} lines; send smaller batches", limits.lines),
        ),
        StageError::Refused(bad) => Error::bad_records(
            format!("{} of the lines failed, so none of the request was kept", bad.total),
            bad,
        ),
    }
}

impl Engine {
    /// Once this returns, the lines are durable. A repeat under the same `key` counts once, in its first place.
    pub async fn upload(
        &self,
        publisher: &Publisher,
        id: SessionId,
        kind: UploadKind,
        key: Option<&str>,
        size: BodySize,
        body: impl Stream<Item = Result<Bytes>> + Unpin,
    ) -> Result<Received> {
        check_text("Idempotency-Key", key, 255)?;
        let session = self.own_session(publisher, id).await?;
        if session.state != SessionState::Open {
            return Err(not_open(&session));
        }
        let limits =
            Limits { bytes: self.settings.limits.batch_bytes, lines: self.settings.limits.batch_lines };
        if size.exceeds(limits.bytes) {
            return Err(refusal(StageError::TooManyBytes, limits));
        }
        let prepared = self.prepared(id).await?;
        let lines = match kind {
            UploadKind::Records => {
                Lines::Records { strip_unknown_fields: prepared.spec.strip_unknown_fields }
            }
            UploadKind::Deletes => Lines::Deletes,
        };
        let mut room = self.admission.admit(size, limits.bytes).await?;
        let staged = stage(&prepared.types, lines, limits, pin!(room.meter(body)))
            .await
            .map_err(|error| refusal(error, limits))?;
        let (lines, bytes, fingerprint) =
            (staged.lines, staged.bytes, format!("{:032x}", staged.fingerprint));
        let run = staged.store(&Staging::new(&self.repository, id), room).await?;
        let upload = NewUpload {
            session: id,
            run: Json::of(&run),
            lines,
            bytes,
            records: kind == UploadKind::Records,
            key: key.map(|key| (key, fingerprint.as_str())),
            idle: self.settings.session_idle(),
        };
        match self.catalog.accept_upload(&upload).await? {
            Accepted::Yes => {
                METRICS.records_received.inc_by(lines);
                METRICS.bytes_received.inc_by(bytes);
                Ok(Received { received: lines })
            }
            Accepted::KeyReused => Err(Error::refused(
                422,
                "The Idempotency-Key was already used for other lines in this session",
            )),
            Accepted::NotOpen => Err(not_open(&self.own_session(publisher, id).await?)),
        }
    }

    pub async fn list_uploads(&self, publisher: &Publisher, id: SessionId) -> Result<Uploads> {
        self.own_session(publisher, id).await?;
        Ok(Uploads { uploads: self.catalog.upload_keys(id).await? })
    }
}
