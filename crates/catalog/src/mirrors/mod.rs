//! Mirrors: attaching, listing and removing them.

mod progress;

use std::time::Duration;

pub use progress::Copied;
use underlay_protocol::{CollectionId, Timestamp, log::Entry};
use underlay_wire::{Mirror, MirrorId, MirrorState, MirrorTarget};

use crate::{
    Catalog, JobKind, Json, Result,
    sql::{Db, Row, text_columns},
};

text_columns!(MirrorId);

pub struct NewMirror {
    pub collection: CollectionId,
    /// What tells one location from another.
    pub location: String,
    pub target: MirrorTarget,
    /// Encrypted.
    pub credentials: String,
}

pub struct MirrorRow {
    pub status: Mirror,
    pub collection: CollectionId,
    pub credentials: String,
    pub copied: Copied,
}

/// All mirrors together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct MirrorLag {
    pub mirrors: u64,
    pub failing: u64,
    pub versions_behind: u64,
    /// How long the oldest version that any of them lacks has waited.
    pub oldest: Duration,
}

const SELECT: &str = "SELECT m.*, c.head_seq, c.revision, c.slug, o.handle, v.entry,
                      (SELECT COUNT(*) FROM mirror_gaps g WHERE g.mirror_id = m.id) AS gaps
                      FROM mirrors m JOIN collections c ON c.id = m.collection_id JOIN owners o ON o.id = c.owner_id
                      LEFT JOIN versions v ON v.collection_id = c.id AND v.seq = m.copied_seq + 1 WHERE c.deleted_at IS NULL";

impl MirrorRow {
    fn from_row(row: &Row, now: Timestamp) -> Result<Self> {
        let copied = Copied {
            revision: row.get("copied_revision")?,
            seq: row.get("copied_seq")?,
            steps: row.get("copied_steps")?,
        };
        let (error, created_at) = (row.optional::<String>("error")?, row.get::<Timestamp>("created_at")?);
        let next = row.optional::<Json>("entry")?.map(|entry| entry.parse::<Entry>()).transpose()?;
        let waiting_since = next.map(|entry| entry.created_at.parse().unwrap_or(created_at).max(created_at));
        let status = Mirror {
            id: row.get("id")?,
            collection: format!("{}/{}", row.get::<String>("handle")?, row.get::<String>("slug")?),
            target: row.get::<Json>("target")?.parse()?,
            state: match error {
                Some(_) => MirrorState::Failing,
                None if copied.revision < row.get("revision")? => MirrorState::Copying,
                None => MirrorState::Current,
            },
            versions_copied: copied.seq,
            versions_behind: row.get::<u64>("head_seq")?.saturating_sub(copied.seq),
            lag_seconds: waiting_since
                .map_or(0, |since| (now.millis() - since.millis()).max(0) as u64 / 1000),
            files_withheld: row.get("gaps")?,
            error,
            retry_at: row.optional("retry_at")?,
            created_at,
        };
        Ok(Self {
            status,
            collection: row.get("collection_id")?,
            credentials: row.get("credentials")?,
            copied,
        })
    }
}

impl Db<'_> {
    /// One of a collection's mirrors, or all. Removing a job fences its worker. Returns whether there was any.
    pub(crate) async fn drop_mirrors(
        &mut self,
        collection: CollectionId,
        only: Option<MirrorId>,
    ) -> Result<bool> {
        let these = "FROM mirrors WHERE collection_id = $1 AND ($2 IS NULL OR id = $2)";
        self.run(&format!("DELETE FROM work WHERE id IN (SELECT job_id {these})"), &[&collection, &only])
            .await?;
        Ok(!self.all(&format!("DELETE {these} RETURNING id"), &[&collection, &only]).await?.is_empty())
    }
}

impl Catalog {
    /// It takes the place of any mirror of the collection at that location, and goes on from where that one was if
    /// it holds the same sets. None if the collection has `limit` others.
    pub async fn attach_mirror(&self, new: &NewMirror, limit: u64) -> Result<Option<MirrorId>> {
        let mut db = self.write("attach_mirror").await?;
        let sql = "SELECT id, job_id, target FROM mirrors WHERE collection_id = $1 AND location = $2";
        let old = db.optional(sql, &[&new.collection, &new.location]).await?;
        let (mut id, mut goes_on) = (MirrorId::generate(), false);
        if let Some(old) = old {
            (id, goes_on) =
                (old.get("id")?, old.get::<Json>("target")?.parse::<MirrorTarget>()?.sets == new.target.sets);
            db.run("DELETE FROM work WHERE id = $1", &[&old.get::<String>("job_id")?]).await?;
        }
        let job = db.queue_alone(Some(new.collection), JobKind::Mirror, Json::of(&id)).await?;
        let sql = "INSERT INTO mirrors (id, collection_id, location, target, credentials, job_id, created_at)
                   SELECT $1, $2, $3, $4, $5, $6, $7 WHERE (SELECT COUNT(*) FROM mirrors WHERE collection_id = $2 AND id <> $1) < $8
                   ON CONFLICT (id) DO UPDATE SET target = $4, credentials = $5, job_id = $6, failures = 0, error = NULL, retry_at = NULL,
                       copied_revision = 0, copied_seq = mirrors.copied_seq * $9, copied_steps = 0 RETURNING id";
        let (target, now) = (Json::of(&new.target), self.now());
        let added = db
            .optional(
                sql,
                &[
                    &id,
                    &new.collection,
                    &new.location,
                    &target,
                    &new.credentials,
                    &job.id,
                    &now,
                    &limit,
                    &goes_on,
                ],
            )
            .await?;
        if added.is_some() { db.commit().await.map(|()| Some(id)) } else { Ok(None) }
    }

    /// Returns false if the collection has no such mirror.
    pub async fn detach_mirror(&self, collection: CollectionId, id: MirrorId) -> Result<bool> {
        let mut db = self.write("detach_mirror").await?;
        let dropped = db.drop_mirrors(collection, Some(id)).await?;
        db.commit().await.map(|()| dropped)
    }

    pub async fn mirror(&self, id: MirrorId) -> Result<Option<MirrorRow>> {
        let row = self.read("mirror").await?.optional(&format!("{SELECT} AND m.id = $1"), &[&id]).await?;
        row.map(|row| MirrorRow::from_row(&row, self.now())).transpose()
    }

    /// One collection's, or everyone's. Those that fail come first, then those furthest behind.
    pub async fn mirrors(
        &self,
        collection: Option<CollectionId>,
        limit: u64,
        offset: u64,
    ) -> Result<Vec<Mirror>> {
        let sql = format!(
            "{SELECT} AND ($1 IS NULL OR c.id = $1)
             ORDER BY CASE WHEN m.error IS NULL THEN 1 ELSE 0 END, m.copied_seq - c.head_seq, m.id LIMIT $2 OFFSET $3"
        );
        let rows = self.read("mirrors").await?.all(&sql, &[&collection, &limit, &offset]).await?;
        rows.iter().map(|row| Ok(MirrorRow::from_row(row, self.now())?.status)).collect()
    }

    pub async fn mirror_lag(&self) -> Result<MirrorLag> {
        let mut db = self.read("mirror_lag").await?;
        let mirrors = db.one("SELECT COUNT(*) AS mirrors FROM mirrors", &[]).await?.get("mirrors")?;
        let mut lag = MirrorLag { mirrors, ..MirrorLag::default() };
        for row in
            db.all(&format!("{SELECT} AND (m.copied_seq < c.head_seq OR m.error IS NOT NULL)"), &[]).await?
        {
            let mirror = MirrorRow::from_row(&row, self.now())?.status;
            lag.failing += u64::from(mirror.error.is_some());
            lag.versions_behind += mirror.versions_behind;
            lag.oldest = lag.oldest.max(Duration::from_secs(mirror.lag_seconds));
        }
        Ok(lag)
    }
}
