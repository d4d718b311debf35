//! Imports, from their beginning until they are forgotten.

use std::time::Duration;

use underlay_protocol::Timestamp;
use underlay_wire::{BeginImport, ImportId};

use crate::{
    Catalog, Job, JobKind, Json, Result,
    sql::{Db, text_columns},
};

/// How long objects can be staged, counted from the last time that the import was begun.
const LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

text_columns!(ImportId);

#[derive(Debug, Clone)]
pub struct ImportRow {
    pub id: ImportId,
    pub request: BeginImport,
    /// None while it is staging.
    pub job: Option<Job>,
    pub expires_at: Timestamp,
}

impl Db<'_> {
    async fn import_row(&mut self, id: ImportId) -> Result<Option<ImportRow>> {
        let Some(row) = self.optional("SELECT * FROM imports WHERE id = $1", &[&id]).await? else {
            return Ok(None);
        };
        let job =
            self.optional("SELECT * FROM work WHERE id = $1", &[&row.optional::<String>("job_id")?]).await?;
        Ok(Some(ImportRow {
            id,
            request: row.get::<Json>("request")?.parse()?,
            job: job.as_ref().map(Job::from_row).transpose()?,
            expires_at: row.get("expires_at")?,
        }))
    }
}

impl Catalog {
    /// Returns an unfinished import that was asked for in the same words, if there is one, and then true.
    pub async fn begin_import(&self, request: &BeginImport) -> Result<(ImportId, bool)> {
        let (mut db, request, now) = (self.write("begin_import").await?, Json::of(request), self.now());
        let sql = "UPDATE imports SET expires_at = $3 WHERE request = $1 AND expires_at > $2
                   AND (job_id IS NULL OR job_id IN (SELECT id FROM work WHERE state IN ('queued', 'running'))) RETURNING id AS value";
        let resumed = db.values(sql, &[&request, &now, &(now + LIFE)]).await?.pop();
        let id = resumed.unwrap_or_else(ImportId::generate);
        let sql = "INSERT INTO imports (id, request, expires_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        db.run(sql, &[&id, &request, &(now + LIFE)]).await?;
        db.commit().await.map(|()| (id, resumed.is_some()))
    }

    pub async fn import_row(&self, id: ImportId) -> Result<Option<ImportRow>> {
        self.read("import_row").await?.import_row(id).await
    }

    /// Queues the job that verifies the import, unless there is one already.
    pub async fn complete_import(&self, id: ImportId) -> Result<()> {
        let mut db = self.write("complete_import").await?;
        let job = db.queue_alone(None, JobKind::Import, Json::of(&id)).await?;
        let sql = "UPDATE imports SET job_id = $2 WHERE id = $1 AND job_id IS NULL RETURNING id";
        if db.optional(sql, &[&id, &job.id]).await?.is_some() { db.commit().await } else { Ok(()) }
    }

    /// Expired imports that nothing more can happen to.
    pub async fn imports_to_forget(&self) -> Result<Vec<ImportId>> {
        let sql = "SELECT i.id AS value FROM imports i LEFT JOIN work w ON w.id = i.job_id
                   WHERE i.expires_at <= $1 AND (w.id IS NULL OR w.state IN ('done', 'cancelled')) LIMIT 100";
        self.read("imports_to_forget").await?.values(sql, &[&self.now()]).await
    }

    pub async fn forget_import(&self, id: ImportId) -> Result<()> {
        let mut db = self.write("forget_import").await?;
        db.run("DELETE FROM work WHERE id IN (SELECT job_id FROM imports WHERE id = $1)", &[&id]).await?;
        db.run("DELETE FROM imports WHERE id = $1", &[&id]).await?;
        db.commit().await
    }
}
