//! A session's uploads. The order in which they are accepted here decides which one is later.

use std::{ops::Range, time::Duration};

use underlay_wire::{SessionId, SessionState, Upload};

use crate::{Catalog, Json, Result};

pub struct NewUpload<'a> {
    pub session: SessionId,
    pub run: Json,
    pub lines: u64,
    pub bytes: u64,
    /// Whether the lines are records rather than deletes.
    pub records: bool,
    /// An idempotency key, and the fingerprint of the request that came with it.
    pub key: Option<(&'a str, &'a str)>,
    pub idle: Duration,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Accepted {
    /// It counts, once: now, or when it first came under its key.
    Yes,
    /// The key is held for another request.
    KeyReused,
    NotOpen,
}

impl Catalog {
    /// Call it only once the run is stored.
    pub async fn accept_upload(&self, upload: &NewUpload<'_>) -> Result<Accepted> {
        let id = upload.session;
        let mut db = self.write("accept_upload").await?;
        let Some(mut session) = db.lock_session(id).await? else { return Ok(Accepted::NotOpen) };
        if let Some((key, fingerprint)) = upload.key {
            let sql = "SELECT fingerprint AS value FROM upload_keys WHERE session_id = $1 AND key = $2";
            if let Some(held) = db.values::<String>(sql, &[&id, &key]).await?.pop() {
                return Ok(if held == fingerprint { Accepted::Yes } else { Accepted::KeyReused });
            }
            let sql = "INSERT INTO upload_keys (session_id, key, seq, fingerprint, lines) VALUES ($1, $2, $3, $4, $5)";
            db.run(sql, &[&id, &key, &session.uploads, &fingerprint, &upload.lines]).await?;
        }
        if session.state != SessionState::Open {
            return Ok(Accepted::NotOpen);
        }
        db.run(
            "INSERT INTO runs (session_id, seq, part, run) VALUES ($1, $2, 0, $3)",
            &[&id, &session.uploads, &upload.run],
        )
        .await?;
        db.run(
            "UPDATE sessions SET uploads = uploads + 1, records_received = records_received + $2, bytes_received = bytes_received + $4,
             live_until = $3, expires_at = $3, last_upload_at = $5 WHERE id = $1",
            &[&id, &if upload.records { upload.lines } else { 0 }, &(self.now() + upload.idle), &upload.bytes, &self.now()],
        )
        .await?;
        session.uploads += 1;
        if session.uploads.is_multiple_of(self.options.fan_in.width) {
            db.schedule_merges(&session).await?;
        }
        db.commit().await.map(|()| Accepted::Yes)
    }

    pub async fn upload_keys(&self, session: SessionId) -> Result<Vec<Upload>> {
        let sql = "SELECT key, lines FROM upload_keys WHERE session_id = $1 ORDER BY seq";
        let rows = self.read("upload_keys").await?.all(sql, &[&session]).await?;
        rows.iter().map(|row| Ok(Upload { key: row.get("key")?, received: row.get("lines")? })).collect()
    }

    /// The runs that stand for these uploads, earliest first.
    pub async fn runs(&self, session: SessionId, uploads: Range<u64>) -> Result<Vec<Json>> {
        let sql = "SELECT run AS value FROM runs WHERE session_id = $1 AND seq >= $2 AND seq < $3 ORDER BY seq, part";
        self.read("runs").await?.values(sql, &[&session, &uploads.start, &uploads.end]).await
    }
}
