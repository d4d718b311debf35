//! The files and records that the operator withholds.

use underlay_protocol::{CollectionId, FileHash};
use underlay_wire::Takedown;

use crate::{Catalog, Json, Result, sql::Params};

impl Catalog {
    /// By hash.
    pub async fn takedowns(&self, limit: u64, offset: u64) -> Result<Vec<Takedown>> {
        let sql = "SELECT takedown AS value FROM takedowns ORDER BY hash, kind LIMIT $1 OFFSET $2";
        self.read("takedowns").await?.values(sql, &[&limit, &offset]).await?.iter().map(Json::parse).collect()
    }

    pub async fn file_takedown(&self, file: FileHash) -> Result<Option<Takedown>> {
        let sql = "SELECT takedown AS value FROM takedowns WHERE hash = $1 AND kind = 'file'";
        self.read("file_takedown").await?.values(sql, &[&file]).await?.first().map(Json::parse).transpose()
    }

    /// The name of this collection, or of a fork of it, if the file was uploaded to neither.
    pub async fn lacking_file(&self, id: CollectionId, file: FileHash) -> Result<Option<String>> {
        let sql = "SELECT o.handle || '/' || c.slug AS value FROM collections c JOIN owners o ON o.id = c.owner_id
                   WHERE c.deleted_at IS NULL AND (c.id = $1 OR c.ancestors LIKE '%' || $1 || '%')
                   AND NOT EXISTS (SELECT 1 FROM files f WHERE f.hash = $2 AND f.collection_id IN (c.id, $1)) ORDER BY c.id LIMIT 1";
        Ok(self.read("lacking_file").await?.values(sql, &[&id, &file]).await?.pop())
    }

    async fn change_takedowns(&self, sql: &str, params: Params<'_>) -> Result<Vec<Takedown>> {
        let mut db = self.write("change_takedowns").await?;
        db.run("UPDATE takedown_revision SET revision = revision + 1", &[]).await?;
        let changed = db.values(&format!("{sql} RETURNING takedown AS value"), params).await?;
        db.commit().await?;
        changed.iter().map(Json::parse).collect()
    }

    /// It takes the place of any earlier takedown of the same content.
    pub async fn add_takedown(&self, takedown: &Takedown) -> Result<()> {
        let sql = "INSERT INTO takedowns (hash, kind, takedown) VALUES ($1, $2, $3) ON CONFLICT (hash, kind) DO UPDATE SET takedown = $3";
        let content = &takedown.content;
        self.change_takedowns(sql, &[&content.hash(), &content.kind(), &Json::of(takedown)]).await.map(drop)
    }

    /// Returns the takedowns that had this hash.
    pub async fn lift_takedown(&self, hash: &str) -> Result<Vec<Takedown>> {
        self.change_takedowns("DELETE FROM takedowns WHERE hash = $1", &[&hash]).await
    }
}
