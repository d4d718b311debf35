//! Deleting a collection. What only it reached stays in the repository until garbage is collected.

use serde_json::json;
use underlay_protocol::CollectionId;
use underlay_repository::keys;

use crate::{Engine, Error, Manager, Result};

impl Engine {
    pub async fn delete_collection(&self, Manager { collection, .. }: Manager) -> Result<()> {
        self.catalog.delete_collection(collection.info.id).await?;
        tracing::info!(collection = %collection.info.id, "deleted");
        self.write_deletion(collection.info.id).await
    }

    /// Brings the repository up to a deletion in the catalog. It is safe to run twice.
    pub(crate) async fn write_deletion(&self, id: CollectionId) -> Result<()> {
        let deleted_at = self.catalog.deleted_at(id).await?.ok_or_else(Error::not_found)?;
        let store = self.repository.store();
        // The marker goes first and stays, so that a restore is not misled by half a log or by a late write.
        store
            .put(&keys::deletion(id), json!({ "id": id, "deletedAt": deleted_at }).to_string().into())
            .await?;
        for prefix in keys::collection_prefixes(id) {
            store.delete_under(&prefix).await?;
        }
        Ok(self.catalog.finish_deletion(id).await?)
    }
}
