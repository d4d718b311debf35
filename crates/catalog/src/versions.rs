//! Versions, and the transaction that moves a collection's head.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use underlay_protocol::{
    CollectionId, TypeSlug,
    log::{Entry, PublicKey},
};
use underlay_wire::{CommitResult, VersionRef};

use crate::{
    Catalog, Clearance, Json, Lease, Result,
    sql::{Db, Row},
};

/// A version's size.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub type_counts: BTreeMap<TypeSlug, u64>,
    pub files: u64,
    /// Records and files together.
    pub bytes: u64,
}

impl Totals {
    pub fn records(&self) -> u64 {
        self.type_counts.values().sum()
    }
}

/// A version's size as the public sees it, and as an owner does.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Views {
    pub public: Totals,
    pub all: Totals,
}

#[derive(Debug, Clone)]
pub struct VersionRow {
    pub entry: Entry,
    pub ledger: Json,
    pub totals: Views,
    /// It commits to a private set, but came here without it. Whatever lies under that key is not its to read.
    pub public_only: bool,
}

impl VersionRow {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            entry: row.get::<Json>("entry")?.parse()?,
            ledger: row.get("ledger")?,
            totals: row.get::<Json>("totals")?.parse()?,
            public_only: row.get("public_only")?,
        })
    }
}

/// A version without its totals, which are slow to read when there are many types.
pub struct Logged {
    pub entry: Entry,
    /// As in [`VersionRow`].
    pub public_only: bool,
}

pub struct NewVersion {
    pub row: VersionRow,
    /// The key that signed the entry.
    pub key: PublicKey,
    pub result: CommitResult,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Published {
    Yes,
    HeadMoved,
}

impl Db<'_> {
    pub(crate) async fn add_version(
        &mut self,
        VersionRow { entry, ledger, totals, public_only }: &VersionRow,
    ) -> Result<()> {
        self.run(
            "INSERT INTO versions (collection_id, seq, semver, hash, entry, ledger, totals, public_only) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            &[&entry.collection_id, &entry.seq, &entry.semver, &entry.version_hash, &Json::of(entry), ledger, &Json::of(totals), public_only],
        )
        .await
    }
}

impl Catalog {
    pub async fn version(&self, collection: CollectionId, version: VersionRef) -> Result<Option<VersionRow>> {
        let mut db = self.read("version").await?;
        let select = |condition: &str| {
            format!("SELECT * FROM versions WHERE collection_id = $1 {condition} ORDER BY seq DESC LIMIT 1")
        };
        let row = match version {
            VersionRef::Latest => db.optional(&select(""), &[&collection]).await?,
            VersionRef::Semver(semver) => {
                db.optional(&select("AND semver = $2"), &[&collection, &semver]).await?
            }
            VersionRef::Hash(hash) => db.optional(&select("AND hash = $2"), &[&collection, &hash]).await?,
        };
        row.as_ref().map(VersionRow::from_row).transpose()
    }

    /// The versions above `after`, up to and including `through`, oldest first.
    pub async fn versions(
        &self,
        collection: CollectionId,
        after: u64,
        through: u64,
    ) -> Result<Vec<VersionRow>> {
        let sql = "SELECT * FROM versions WHERE collection_id = $1 AND seq > $2 AND seq <= $3 ORDER BY seq";
        self.read("versions")
            .await?
            .all(sql, &[&collection, &after, &through])
            .await?
            .iter()
            .map(VersionRow::from_row)
            .collect()
    }

    /// As `versions`.
    pub async fn log(&self, collection: CollectionId, after: u64, through: u64) -> Result<Vec<Logged>> {
        let sql = "SELECT entry, public_only FROM versions WHERE collection_id = $1 AND seq > $2 AND seq <= $3 ORDER BY seq";
        let rows = self.read("log").await?.all(sql, &[&collection, &after, &through]).await?;
        let read = |row: &Row| {
            Ok(Logged { entry: row.get::<Json>("entry")?.parse()?, public_only: row.get("public_only")? })
        };
        rows.iter().map(read).collect()
    }

    /// The version at a place in the log; none for zero.
    pub async fn version_at(&self, collection: CollectionId, seq: u64) -> Result<Option<VersionRow>> {
        if seq == 0 { Ok(None) } else { Ok(self.versions(collection, seq - 1, seq).await?.pop()) }
    }

    /// Makes the version the head, only if the head is still the one before it, and notes that the
    /// repository is now behind.
    pub async fn publish(&self, lease: &Lease, new: &NewVersion, clearance: Clearance) -> Result<Published> {
        let entry = &new.row.entry;
        let mut db = self.write("publish").await?;
        db.hold(lease).await?;
        db.check_clearance(clearance).await?;
        let moved = db.optional(
            "UPDATE collections SET head_seq = $2, revision = revision + 1, updated_at = $3 WHERE id = $1 AND head_seq = $2 - 1
             AND deleted_at IS NULL RETURNING keys",
            &[&entry.collection_id, &entry.seq, &self.now()],
        )
        .await?;
        let Some(collection) = moved else { return Ok(Published::HeadMoved) };
        let mut keys: Vec<PublicKey> = collection.get::<Json>("keys")?.parse()?;
        if !keys.contains(&new.key) {
            keys.push(new.key.clone());
            db.run(
                "UPDATE collections SET keys = $2 WHERE id = $1",
                &[&entry.collection_id, &Json::of(&keys)],
            )
            .await?;
        }
        db.add_version(&new.row).await?;
        let sql = "UPDATE sessions SET version_seq = $2, result = $3 WHERE id = $1";
        db.run(sql, &[&lease.job.session, &entry.seq, &Json::of(&new.result)]).await?;
        db.commit().await.map(|()| Published::Yes)
    }
}
