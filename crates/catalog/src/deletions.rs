//! Deleting a collection: at once for callers, and for good once the repository has been told.

use underlay_protocol::{CollectionId, Timestamp};
use underlay_wire::{ErrorBody, SessionState};

use crate::{Catalog, Error, Locator, Result, sql::Db};

impl Db<'_> {
    /// Fails the collection's unfinished sessions, which fences their jobs and has their staged data cleared.
    async fn end_sessions_of(&mut self, collection: CollectionId) -> Result<()> {
        let error = ErrorBody {
            error: "The collection was deleted".into(),
            status_code: 404,
            ..ErrorBody::default()
        };
        let sql = "SELECT id AS value FROM sessions WHERE collection_id = $1 AND live_until IS NOT NULL ORDER BY id";
        for session in self.values(sql, &[&collection]).await? {
            self.end_session(session, SessionState::Failed, Some(&error)).await?;
        }
        Ok(())
    }
}

impl Catalog {
    /// Hides the collection, frees its slug, and notes that the repository is behind.
    pub async fn delete_collection(&self, id: CollectionId) -> Result<()> {
        let mut db = self.write("delete_collection").await?;
        db.end_sessions_of(id).await?;
        db.drop_mirrors(id, None).await?;
        // No slug holds a dot.
        let sql = "UPDATE collections SET deleted_at = $2, updated_at = $2, revision = revision + 1,
                   slug = '.' || id, name = '', description = NULL WHERE id = $1 AND deleted_at IS NULL";
        db.run(sql, &[&id, &self.now()]).await?;
        db.commit().await
    }

    /// None unless the collection was deleted.
    pub async fn deleted_at(&self, id: CollectionId) -> Result<Option<Timestamp>> {
        let sql = "SELECT deleted_at AS value FROM collections WHERE id = $1 AND deleted_at IS NOT NULL";
        Ok(self.read("deleted_at").await?.values(sql, &[&id]).await?.pop())
    }

    /// Drops what the catalog knew of a deleted collection, now that the repository shows the deletion.
    pub async fn finish_deletion(&self, id: CollectionId) -> Result<()> {
        let mut db = self.write("finish_deletion").await?;
        if db.collection(&Locator::Id(id)).await?.is_some() {
            // It was imported again while the caller was paused, and the caller has just removed its log.
            db.run("UPDATE collections SET written_seq = 0, revision = revision + 1 WHERE id = $1", &[&id])
                .await?;
            return db.commit().await;
        }
        // Again, for what was being added at the moment of deletion.
        db.end_sessions_of(id).await?;
        db.drop_mirrors(id, None).await?;
        let sql = "UPDATE collections SET written_revision = revision WHERE id = $1 AND deleted_at IS NOT NULL RETURNING id";
        if db.optional(sql, &[&id]).await?.is_none() {
            return Err(Error::unavailable("the collection is being imported again"));
        }
        for table in ["versions", "former_files", "tokens"] {
            db.run(&format!("DELETE FROM {table} WHERE collection_id = $1"), &[&id]).await?;
        }
        // Its forks still take their files' media types from here.
        let sql = "DELETE FROM files WHERE collection_id = $1
                   AND NOT EXISTS (SELECT 1 FROM collections WHERE deleted_at IS NULL AND ancestors LIKE '%' || $1 || '%')";
        db.run(sql, &[&id]).await?;
        db.commit().await
    }
}
