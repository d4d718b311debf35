//! How publishing and condemning exclude each other.
//!
//! A writer notes the collector's [`Tick`] before it writes or reuses any object. Its publication goes through
//! only if none of its keys was deleted since, or is being deleted, or is still condemned. A publication that came
//! before the condemning is seen by the collector, which looks at the catalog again before it deletes.

mod collector;

use std::time::Duration;

pub use collector::Doomed;

use crate::{
    Catalog, Error, Json, Result,
    sql::{Column, Db, Param, Row},
};

/// A deletion that was never confirmed may still land, so its keys stay unpublishable this long. The collector
/// sends it within a quarter of that or not at all, and S3 refuses a request signed 15 minutes ago.
const QUARANTINE: Duration = Duration::from_secs(3600);

/// A moment in the collector's history.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(u64);

impl Column for Tick {
    fn read(row: &Row, name: &str) -> Result<Option<Self>> {
        Ok(u64::read(row, name)?.map(Self))
    }

    fn write(value: Option<&Self>) -> Param {
        u64::write(value.map(|tick| &tick.0))
    }
}

/// What a writer shows in order to publish.
#[derive(Debug, Clone, Copy)]
pub struct Clearance {
    since: Tick,
    /// The condemning that the writer's keys were spared from.
    spared_from: Option<Tick>,
}

impl From<Tick> for Clearance {
    fn from(since: Tick) -> Self {
        Self { since, spared_from: None }
    }
}

impl Db<'_> {
    /// Until the transaction ends. SQLite has one writer anyway.
    async fn lock_collector(&mut self, function: &str) -> Result<()> {
        if self.is_postgres() { self.run(&format!("SELECT {function}(1, 1)"), &[]).await } else { Ok(()) }
    }

    async fn exclude_writers(&mut self) -> Result<()> {
        self.lock_collector("pg_advisory_xact_lock").await
    }

    /// Every transaction that makes objects reachable calls this first.
    pub(crate) async fn check_clearance(&mut self, clearance: Clearance) -> Result<()> {
        // A statement of its own: the next one must see what the last holder of the lock wrote.
        self.lock_collector("pg_advisory_xact_lock_shared").await?;
        let sql = "SELECT condemned_tick AS value FROM collector WHERE forgotten_tick > $1
                   OR EXISTS (SELECT 1 FROM garbage WHERE state IN ('condemned', 'deleting'))
                   OR EXISTS (SELECT 1 FROM garbage WHERE deleted_tick > $1)";
        match self.values::<Tick>(sql, &[&clearance.since]).await?.pop() {
            Some(condemned) if clearance.spared_from != Some(condemned) => {
                Err(Error::Unchecked(Clearance { spared_from: Some(condemned), ..clearance }))
            }
            _ => Ok(()),
        }
    }

    /// Counts the keys that `condition` picks among those being deleted as deleted now. It has one parameter, `$1`.
    async fn end_deletion(
        &mut self,
        condition: &str,
        value: &(dyn crate::sql::ToParam + Sync),
    ) -> Result<()> {
        let sql = format!(
            "UPDATE garbage SET state = NULL, batch = NULL, deleted_tick = (SELECT tick + 1 FROM collector)
             WHERE state = 'deleting' AND {condition} RETURNING key"
        );
        if self.all(&sql, &[value]).await?.is_empty() {
            return Ok(());
        }
        self.run("UPDATE collector SET tick = tick + 1", &[]).await
    }

    async fn end_quarantines(&mut self) -> Result<()> {
        let began = self.catalog.now().millis() - QUARANTINE.as_millis() as i64;
        self.end_deletion("taken_at <= $1", &began).await
    }

    async fn pardon(&mut self, keys: &Json) -> Result<()> {
        let sql = format!(
            "UPDATE garbage SET state = NULL WHERE state = $1 AND key IN (SELECT value FROM {})",
            self.listed()
        );
        self.run(&sql, &[&"condemned", keys]).await
    }
}

impl Catalog {
    pub async fn collector_tick(&self) -> Result<Tick> {
        self.read("collector_tick").await?.one("SELECT tick FROM collector", &[]).await?.get("tick")
    }

    /// Takes keys that a writer is about to publish away from the collector, or fails if it is too late for one.
    pub async fn spare(&self, clearance: Clearance, keys: &[String]) -> Result<()> {
        let (mut db, listed) = (self.write("spare").await?, Json::of(&keys));
        db.exclude_writers().await?;
        db.end_quarantines().await?;
        db.pardon(&listed).await?;
        let sql = format!(
            "SELECT key, state FROM garbage WHERE key IN (SELECT value FROM {}) AND (state = 'deleting' OR deleted_tick > $1)
             ORDER BY CASE WHEN state IS NULL THEN 1 ELSE 0 END LIMIT 1",
            db.listed()
        );
        let lost = db.optional(&sql, &[&clearance.since, &listed]).await?;
        let forgotten: Tick =
            db.one("SELECT forgotten_tick FROM collector", &[]).await?.get("forgotten_tick")?;
        db.commit().await?;
        match lost {
            Some(row) if row.optional::<String>("state")?.is_some() => {
                Err(Error::BeingDeleted(row.get("key")?))
            }
            Some(row) => Err(Error::Collected(row.get("key")?)),
            None if forgotten > clearance.since => Err(Error::Collected("objects that may be needed".into())),
            None => Ok(()),
        }
    }

    /// Ends every quarantine. Only for a caller who knows that no deletion can still land.
    pub async fn forget_deleters(&self) -> Result<()> {
        let mut db = self.write("forget_deleters").await?;
        db.exclude_writers().await?;
        db.end_deletion("taken_at <= $1", &i64::MAX).await?;
        db.commit().await
    }
}
