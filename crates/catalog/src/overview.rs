//! Listings of sessions and jobs, for people to read.

use underlay_protocol::{CollectionId, Timestamp};
use underlay_wire::{
    JobId, JobSummary, JobsQuery, QueueDepth, SessionId, SessionState, SessionSummary, Units,
};

use crate::{Catalog, Result, Session, sql::Row};

/// `Session::state`, in SQL. `$1` is the time now.
const STATE: &str = "CASE WHEN s.state <> 'committing' AND s.result IS NULL AND s.live_until <= $1 THEN 'expired' ELSE s.state END";

/// Which sessions a listing has.
#[derive(Default)]
pub struct SessionFilter {
    pub id: Option<SessionId>,
    pub collection: Option<CollectionId>,
    pub state: Option<SessionState>,
}

/// Matches every row if the parameter is null, in a way that leaves the planner its indexes if it is not.
fn equals<T>(column: &str, number: u8, value: &Option<T>) -> String {
    match value {
        Some(_) => format!("{column} = ${number}"),
        None => format!("${number} IS NULL"),
    }
}

fn session_summary(row: &Row, now: Timestamp) -> Result<SessionSummary> {
    let session = Session::from_row(row, now)?;
    let ranges = Units { done: row.get("ranges_done")?, total: row.get("ranges")? };
    let phase = session.phase(ranges.total > 0, row.get::<u64>("assemblies")? > 0);
    Ok(SessionSummary {
        id: session.id,
        collection_id: session.collection,
        owner: row.get("handle")?,
        slug: row.get("slug")?,
        state: session.state,
        uploads: session.uploads,
        records_received: session.records_received,
        bytes_received: row.get("bytes_received")?,
        attempts: session.attempt,
        phase: (session.attempt > 0).then_some(phase),
        ranges,
        can_retry: session.can_retry(),
        // Until the log and head are written, the version is not acknowledged.
        result: session.result.filter(|_| session.state == SessionState::Committed),
        error: session.error,
        created_at: session.created_at,
        last_upload_at: row.optional("last_upload_at")?,
        commit_started_at: session.commit_started_at,
        ended_at: row.optional("ended_at")?,
        expires_at: session.expires_at,
    })
}

pub(crate) fn job_summary(row: &Row) -> Result<JobSummary> {
    Ok(JobSummary {
        id: row.get("id")?,
        session: row.optional("session_id")?,
        kind: row.get("kind")?,
        round: row.get("round")?,
        ordinal: row.get("ordinal")?,
        state: row.get("state")?,
        worker: row.optional("worker")?,
        tries: row.get("tries")?,
        error: row.optional("error")?,
        created_at: row.get("created_at")?,
        started_at: row.optional("started_at")?,
        finished_at: row.optional("finished_at")?,
    })
}

impl Catalog {
    /// Newest first.
    pub async fn sessions(
        &self,
        filter: &SessionFilter,
        limit: u64,
        offset: u64,
    ) -> Result<Vec<SessionSummary>> {
        const JOBS: &str =
            "SELECT COUNT(*) FROM work w WHERE w.session_id = page.id AND w.round = page.attempt AND w.kind";
        let SessionFilter { id, collection, state } = filter;
        let wanted =
            [equals("s.id", 2, id), equals("s.collection_id", 3, collection), equals(STATE, 4, state)];
        let sql = format!(
            "SELECT page.*, ({JOBS} = 'range') AS ranges, ({JOBS} = 'range' AND w.state = 'done') AS ranges_done,
                    ({JOBS} = 'assemble') AS assemblies FROM (
                 SELECT s.*, c.slug, o.handle FROM sessions s
                 JOIN collections c ON c.id = s.collection_id JOIN owners o ON o.id = c.owner_id
                 WHERE c.deleted_at IS NULL AND $1 IS NOT NULL AND {} ORDER BY s.id DESC LIMIT $5 OFFSET $6
             ) page ORDER BY page.id DESC",
            wanted.join(" AND ")
        );
        let now = self.now();
        let rows =
            self.read("sessions").await?.all(&sql, &[&now, id, collection, state, &limit, &offset]).await?;
        rows.iter().map(|row| session_summary(row, now)).collect()
    }

    /// How many sessions are open, committing, or failed in a way that may pass. Absent states have none.
    pub async fn live_sessions(&self) -> Result<Vec<(SessionState, u64)>> {
        let sql = "SELECT state, COUNT(*) AS number FROM sessions
                   WHERE live_until IS NOT NULL AND (state = 'committing' OR live_until > $1) GROUP BY state";
        let rows = self.read("live_sessions").await?.all(sql, &[&self.now()]).await?;
        rows.iter().map(|row| Ok((row.get("state")?, row.get("number")?))).collect()
    }

    /// Newest first. The caller has settled the query's `limit`.
    pub async fn job_summaries(&self, query: &JobsQuery, limit: u64) -> Result<Vec<JobSummary>> {
        let JobsQuery { state, kind, session, offset, .. } = query;
        let wanted = [equals("state", 1, state), equals("kind", 2, kind), equals("session_id", 3, session)];
        let sql =
            format!("SELECT * FROM work WHERE {} ORDER BY id DESC LIMIT $4 OFFSET $5", wanted.join(" AND "));
        let offset = offset.unwrap_or(0);
        let rows =
            self.read("job_summaries").await?.all(&sql, &[state, kind, session, &limit, &offset]).await?;
        rows.iter().map(job_summary).collect()
    }

    pub async fn job_summary(&self, id: JobId) -> Result<Option<JobSummary>> {
        let row =
            self.read("job_summary").await?.optional("SELECT * FROM work WHERE id = $1", &[&id]).await?;
        row.as_ref().map(job_summary).transpose()
    }

    /// Only the kinds that have unfinished jobs. A job that is tried again has waited since its last try.
    pub async fn queue_depths(&self) -> Result<Vec<QueueDepth>> {
        let sql =
            "SELECT kind, COUNT(*) AS unfinished, COUNT(CASE WHEN state = 'queued' THEN 1 END) AS queued,
                          MIN(CASE WHEN state = 'queued' THEN COALESCE(started_at, created_at) END) AS since
                   FROM work WHERE state IN ('queued', 'running') GROUP BY kind ORDER BY kind";
        let (rows, now) = (self.read("queue_depths").await?.all(sql, &[]).await?, self.now());
        let depth = |row: &Row| {
            let queued = row.get("queued")?;
            Ok(QueueDepth {
                kind: row.get("kind")?,
                queued,
                running: row.get::<u64>("unfinished")? - queued,
                oldest_seconds: now.since(row.optional("since")?.unwrap_or(now)).as_secs(),
            })
        };
        rows.iter().map(depth).collect()
    }
}
