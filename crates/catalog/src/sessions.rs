//! Push sessions, from opening to being forgotten.

use std::time::Duration;

use underlay_protocol::{CollectionId, Timestamp};
use underlay_wire::{CommitResult, ErrorBody, Phase, SessionId, SessionState};

use crate::{
    Catalog, JobState, Json, Lease, Result, Tick,
    sql::{Db, Row, text_columns},
};

/// Sets what every way of ending a session sets. `$1` is the time now.
pub(crate) const END: &str = "live_until = NULL, clear_at = $1, ended_at = $1";
/// A paused process can still write to a session's staging area after it ends, so that is cleared twice.
const SECOND_CLEARING: Duration = Duration::from_secs(3600);
/// How long an ended session's status can be read.
const REMEMBERED: Duration = Duration::from_secs(7 * 24 * 3600);

text_columns!(SessionState);

#[derive(Debug, Clone)]
pub struct Session {
    pub id: SessionId,
    pub collection: CollectionId,
    /// Who opened it.
    pub actor: String,
    pub state: SessionState,
    /// The base's place in the log; zero before any version.
    pub base_seq: u64,
    pub uploads: u64,
    pub records_received: u64,
    /// How many times it has been committed.
    pub attempt: u64,
    /// Where the garbage collector was when the last of those began.
    pub collector_tick: Tick,
    /// Set when its version enters the catalog, a moment before it is committed.
    pub result: Option<CommitResult>,
    pub error: Option<ErrorBody>,
    /// Whether it can be committed: it is open, or failed for a cause that may pass.
    pub is_live: bool,
    pub created_at: Timestamp,
    pub commit_started_at: Option<Timestamp>,
    pub expires_at: Timestamp,
}

pub struct NewSession {
    pub collection: CollectionId,
    pub actor: String,
    pub base_seq: u64,
    pub spec: Json,
    pub idle: Duration,
    /// The most sessions that the actor may have open or committing.
    pub limit: u64,
}

impl Session {
    /// Whether its commit failed for a cause that may pass.
    pub fn can_retry(&self) -> bool {
        self.is_live && self.state == SessionState::Failed
    }

    /// How far its latest commit has come, given which jobs that has.
    pub fn phase(&self, has_ranges: bool, has_assembly: bool) -> Phase {
        match self.state {
            SessionState::Committed => Phase::Done,
            _ if self.result.is_some() => Phase::Publishing,
            _ if has_assembly => Phase::Assembling,
            _ if has_ranges => Phase::Building,
            _ => Phase::Planning,
        }
    }

    pub(crate) fn from_row(row: &Row, now: Timestamp) -> Result<Self> {
        let (state, live_until) = (row.get("state")?, row.optional::<Timestamp>("live_until")?);
        let result = row.optional::<Json>("result")?.map(|json| json.parse()).transpose()?;
        // The sweep may not have come by yet. A session that has its version can only become committed.
        let lapsed = state != SessionState::Committing
            && result.is_none()
            && live_until.is_some_and(|until| until <= now);
        Ok(Self {
            id: row.get("id")?,
            collection: row.get("collection_id")?,
            actor: row.get("actor")?,
            state: if lapsed { SessionState::Expired } else { state },
            base_seq: row.get("base_seq")?,
            uploads: row.get("uploads")?,
            records_received: row.get("records_received")?,
            attempt: row.get("attempt")?,
            collector_tick: row.get("collector_tick")?,
            result,
            error: row.optional::<Json>("error")?.map(|json| json.parse()).transpose()?,
            is_live: live_until.is_some() && !lapsed && state != SessionState::Committing,
            created_at: row.get("created_at")?,
            commit_started_at: row.optional("commit_started_at")?,
            expires_at: row.get("expires_at")?,
        })
    }
}

impl Db<'_> {
    /// Locks the session's row until the transaction ends.
    pub(crate) async fn lock_session(&mut self, id: SessionId) -> Result<Option<Session>> {
        let lock = if self.is_postgres() { "FOR NO KEY UPDATE" } else { "" };
        let row = self.optional(&format!("SELECT * FROM sessions WHERE id = $1 {lock}"), &[&id]).await?;
        row.map(|row| Session::from_row(&row, self.catalog.now())).transpose()
    }

    /// The session must be locked and live. The commit's jobs continue the caller's trace.
    pub(crate) async fn begin_commit(
        &mut self,
        session: Session,
        worker: Option<&str>,
    ) -> Result<Option<Lease>> {
        let sql = "UPDATE sessions SET state = 'committing', error = NULL, attempt = attempt + 1, collector_tick = (SELECT tick FROM collector), commit_started_at = $2, trace = $3
                   WHERE id = $1";
        self.run(sql, &[&session.id, &self.catalog.now(), &underlay_telemetry::trace::current()]).await?;
        let session = Session { state: SessionState::Committing, attempt: session.attempt + 1, ..session };
        self.advance(&session, worker).await
    }

    /// Ends a session for good, without a version. Ending it again would bring its second clearing forward.
    pub(crate) async fn end_session(
        &mut self,
        id: SessionId,
        state: SessionState,
        error: Option<&ErrorBody>,
    ) -> Result<()> {
        let sql = format!(
            "UPDATE sessions SET state = $3, error = COALESCE($4, error), {END} WHERE id = $2 AND live_until IS NOT NULL"
        );
        self.run(&sql, &[&self.catalog.now(), &id, &state, &error.map(Json::of)]).await?;
        self.end_jobs(id, JobState::Cancelled).await
    }
}

impl Catalog {
    /// None if the actor is at the limit.
    pub async fn open_session(&self, new: &NewSession) -> Result<Option<Session>> {
        let (id, now) = (SessionId::generate(), self.now());
        let mut db = self.write("open_session").await?;
        if db.is_postgres() {
            // Otherwise requests that race would each count without the others.
            db.run("SELECT pg_advisory_xact_lock(hashtext($1))", &[&new.actor]).await?;
        }
        let row = db.optional(
            "INSERT INTO sessions (id, collection_id, actor, state, base_seq, created_at, live_until, expires_at)
             SELECT $1, $2, $3, 'open', $4, $5, $6, $6
             WHERE (SELECT COUNT(*) FROM sessions WHERE actor = $3 AND state IN ('open', 'committing')
                    AND (state = 'committing' OR live_until > $5)) < $7
             RETURNING *",
            &[&id, &new.collection, &new.actor, &new.base_seq, &now, &(now + new.idle), &new.limit],
        )
        .await?;
        let Some(row) = row else { return Ok(None) };
        db.run("INSERT INTO session_specs (session_id, spec) VALUES ($1, $2)", &[&id, &new.spec]).await?;
        db.commit().await?;
        Session::from_row(&row, now).map(Some)
    }

    pub async fn session(&self, id: SessionId) -> Result<Option<Session>> {
        let row =
            self.read("session").await?.optional("SELECT * FROM sessions WHERE id = $1", &[&id]).await?;
        row.map(|row| Session::from_row(&row, self.now())).transpose()
    }

    pub async fn committing_sessions(&self) -> Result<Vec<SessionId>> {
        let sql =
            "SELECT id AS value FROM sessions WHERE state IN ('open', 'committing') AND state = 'committing'";
        self.read("committing_sessions").await?.values(sql, &[]).await
    }

    /// None once the session has ended and been cleared.
    pub async fn session_spec(&self, id: SessionId) -> Result<Option<Json>> {
        let sql = "SELECT spec AS value FROM session_specs WHERE session_id = $1";
        Ok(self.read("session_spec").await?.values(sql, &[&id]).await?.pop())
    }

    /// Starts a commit, if the session is live. With a `worker`, the first job comes back already leased to it
    /// when it can start at once; otherwise it is queued.
    pub async fn begin_commit(&self, id: SessionId, worker: Option<&str>) -> Result<Option<Lease>> {
        let mut db = self.write("begin_commit").await?;
        let Some(session) = db.lock_session(id).await?.filter(|session| session.is_live) else {
            return Ok(None);
        };
        let lease = db.begin_commit(session, worker).await?;
        db.commit().await.map(|()| lease)
    }

    /// Ends a session and cancels its jobs. Returns false if it already has a version.
    pub async fn abandon_session(&self, id: SessionId) -> Result<bool> {
        let mut db = self.write("abandon_session").await?;
        if db.lock_session(id).await?.is_none_or(|session| session.result.is_some()) {
            return Ok(false);
        }
        db.end_session(id, SessionState::Expired, None).await?;
        db.commit().await.map(|()| true)
    }

    /// Ends the sessions that have been idle too long.
    pub async fn expire_sessions(&self) -> Result<()> {
        let sql = "SELECT id AS value FROM sessions WHERE live_until <= $1 AND state <> 'committing' AND result IS NULL LIMIT 100";
        let lapsed = self.read("lapsed_sessions").await?.values(sql, &[&self.now()]).await?;
        for id in lapsed {
            let mut db = self.write("expire_session").await?;
            if db.lock_session(id).await?.is_some_and(|session| session.state == SessionState::Expired) {
                db.end_session(id, SessionState::Expired, None).await?;
            }
            db.commit().await?;
        }
        Ok(())
    }

    /// Ended sessions whose staged data should be removed now.
    pub async fn sessions_to_clear(&self) -> Result<Vec<SessionId>> {
        let sql = "SELECT id AS value FROM sessions WHERE clear_at <= $1 ORDER BY clear_at LIMIT 1000";
        self.read("sessions_to_clear").await?.values(sql, &[&self.now()]).await
    }

    /// Notes that a session's staged data was removed. The third time, the session is forgotten.
    pub async fn mark_cleared(&self, id: SessionId) -> Result<()> {
        let now = self.now();
        let mut db = self.write("mark_cleared").await?;
        let sql = "UPDATE sessions SET clearings = clearings + 1, clear_at = CASE WHEN clearings = 0 THEN $3 ELSE $4 END
                   WHERE id = $1 AND clear_at <= $2 RETURNING clearings AS value";
        match db.values::<u64>(sql, &[&id, &now, &(now + SECOND_CLEARING), &(now + REMEMBERED)]).await?.pop()
        {
            Some(1) => {
                db.run("DELETE FROM runs WHERE session_id = $1", &[&id]).await?;
                db.run("DELETE FROM session_specs WHERE session_id = $1", &[&id]).await?;
            }
            Some(3..) => db.run("DELETE FROM sessions WHERE id = $1", &[&id]).await?,
            _ => {}
        }
        db.commit().await
    }
}
