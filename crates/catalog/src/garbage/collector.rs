//! The collector's steps. All but the confirming of a deletion are fenced by its lease.

use std::{collections::BTreeMap, time::Duration};

use underlay_protocol::{CollectionId, FileHash};
use underlay_wire::{Amount, CollectGarbage};

use super::QUARANTINE;
use crate::{Catalog, Collection, Job, JobId, JobKind, Json, Lease, Result, sql::Db};

const ROWS: u64 = 5000;
/// How long a run's report and its deletions are kept. A writer that began before a forgotten deletion starts over.
const REMEMBERED: Duration = Duration::from_secs(7 * 24 * 3600);

/// Keys that their holder, and nobody else, is to delete.
pub struct Doomed {
    batch: String,
    pub keys: Vec<String>,
    pub amount: Amount,
}

impl Doomed {
    /// Counted from before it was asked for. After this, the deletion may not be sent.
    pub const SEND_WITHIN: Duration = Duration::from_secs(QUARANTINE.as_secs() / 4);
}

impl Catalog {
    async fn as_collector(&self, operation: &'static str, lease: &Lease) -> Result<Db<'_>> {
        let mut db = self.write(operation).await?;
        db.hold(lease).await?;
        db.exclude_writers().await.map(|()| db)
    }

    /// Queues a run. If one is under way, its id is the error.
    pub async fn queue_collection(
        &self,
        request: &CollectGarbage,
    ) -> Result<std::result::Result<Job, JobId>> {
        let mut db = self.write("queue_collection").await?;
        db.exclude_writers().await?;
        let sql = "SELECT * FROM work WHERE state IN ('queued', 'running') AND kind = 'collect'";
        if let Some(row) = db.optional(sql, &[]).await? {
            return row.get("id").map(Err);
        }
        let old = self.now().millis() - REMEMBERED.as_millis() as i64;
        db.run("DELETE FROM work WHERE kind = 'collect' AND finished_at < $1", &[&old]).await?;
        let job = db.queue_alone(None, JobKind::Collect, Json::of(request)).await?;
        db.commit().await.map(|()| Ok(job))
    }

    /// Pardons what an earlier run left condemned, and forgets old deletions.
    pub async fn clear_garbage(&self, lease: &Lease) -> Result<()> {
        let old = self.now().millis() - REMEMBERED.as_millis() as i64;
        loop {
            let mut db = self.as_collector("clear_garbage", lease).await?;
            db.end_quarantines().await?;
            let sql = "UPDATE garbage SET state = NULL WHERE key IN (SELECT key FROM garbage WHERE state = 'condemned' LIMIT $1) RETURNING key";
            let pardoned = db.all(sql, &[&ROWS]).await?.len();
            let sql = "DELETE FROM garbage WHERE key IN (SELECT key FROM garbage WHERE state IS NULL AND COALESCE(taken_at, 0) < $2 LIMIT $1)
                       RETURNING deleted_tick AS value";
            let latest = db.values::<u64>(sql, &[&ROWS, &old]).await?.into_iter().max();
            db.run("UPDATE collector SET forgotten_tick = $1 WHERE forgotten_tick < $1", &[&latest]).await?;
            db.commit().await?;
            if pardoned == 0 && latest.is_none() {
                return Ok(());
            }
        }
    }

    /// Adds keys, with their sizes. None may be deleted before `pass_sentence`.
    pub async fn condemn(&self, lease: &Lease, objects: &BTreeMap<String, u64>) -> Result<()> {
        let mut db = self.as_collector("condemn", lease).await?;
        let sql = format!(
            "INSERT INTO garbage (key, size, state) SELECT key, CAST(value AS BIGINT), $1 FROM {} WHERE TRUE
             ON CONFLICT (key) DO UPDATE SET state = $1, size = excluded.size WHERE garbage.state IS NULL",
            db.members()
        );
        db.run(&sql, &[&"condemned", &Json::of(objects)]).await?;
        db.commit().await
    }

    /// From here on, a writer must have been checked against every condemned key.
    pub async fn pass_sentence(&self, lease: &Lease) -> Result<()> {
        let mut db = self.as_collector("pass_sentence", lease).await?;
        db.run("UPDATE collector SET tick = tick + 1, condemned_tick = tick + 1", &[]).await?;
        db.commit().await
    }

    /// For keys that became reachable before the sentence.
    pub async fn pardon(&self, lease: &Lease, keys: &[String]) -> Result<()> {
        let mut db = self.as_collector("pardon", lease).await?;
        db.pardon(&Json::of(&keys)).await?;
        db.commit().await
    }

    /// None once nothing is left.
    pub async fn take_doomed(&self, lease: &Lease, limit: u64) -> Result<Option<Doomed>> {
        let (mut db, batch) =
            (self.as_collector("take_doomed", lease).await?, uuid::Uuid::new_v4().to_string());
        let sql = "UPDATE garbage SET state = 'deleting', batch = $1, taken_at = $2
                   WHERE key IN (SELECT key FROM garbage WHERE state = 'condemned' LIMIT $3) RETURNING key, size";
        let rows = db.all(sql, &[&batch, &self.now(), &limit]).await?;
        db.commit().await?;
        let mut doomed = Doomed { batch, keys: Vec::new(), amount: Amount::default() };
        for row in &rows {
            doomed.keys.push(row.get("key")?);
            doomed.amount += Amount { objects: 1, bytes: row.get("size")? };
        }
        Ok((!rows.is_empty()).then_some(doomed))
    }

    /// The store has answered, so nothing more can come of this deletion.
    pub async fn confirm_deleted(&self, doomed: &Doomed) -> Result<()> {
        let mut db = self.write("confirm_deleted").await?;
        db.exclude_writers().await?;
        db.end_deletion("batch = $1", &doomed.batch).await?;
        db.commit().await
    }

    /// A page of the collections that exist, by id.
    pub async fn collections_after(&self, after: Option<CollectionId>) -> Result<Vec<Collection>> {
        let sql =
            format!("{} AND c.id > COALESCE($1, '') ORDER BY c.id LIMIT 200", crate::collections::SELECT);
        self.read("collections_after")
            .await?
            .all(&sql, &[&after])
            .await?
            .iter()
            .map(Collection::from_row)
            .collect()
    }

    /// A page of the files that were uploaded to a collection, by hash.
    pub async fn uploaded_files(&self, id: CollectionId, after: Option<FileHash>) -> Result<Vec<FileHash>> {
        let sql = "SELECT hash AS value FROM files WHERE collection_id = $1 AND hash > COALESCE($2, '') ORDER BY hash LIMIT $3";
        self.read("uploaded_files").await?.values(sql, &[&id, &after, &ROWS]).await
    }
}
