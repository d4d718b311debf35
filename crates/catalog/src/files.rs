//! Which files each collection holds.

use std::collections::HashMap;

use underlay_protocol::{CollectionId, FileHash};

use crate::{Catalog, Json, Result};

impl Catalog {
    /// Call it only once the bytes are hashed and stored.
    pub async fn add_file(
        &self,
        collection: CollectionId,
        file: FileHash,
        size: u64,
        media_type: Option<&str>,
    ) -> Result<()> {
        let sql = "INSERT INTO files (collection_id, hash, size, media_type) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        self.write_one("add_file", sql, &[&collection, &file, &size, &media_type]).await.map(drop)
    }

    /// The size of each of `files` that the collection holds.
    pub async fn file_sizes(
        &self,
        collection: CollectionId,
        files: &[FileHash],
    ) -> Result<HashMap<FileHash, u64>> {
        if files.is_empty() {
            return Ok(HashMap::new());
        }
        let mut db = self.read("file_sizes").await?;
        let wanted = if db.is_postgres() { "json_array_elements_text($2::json)" } else { "json_each($2)" };
        let sql = format!(
            "SELECT hash, size FROM files WHERE collection_id = $1 AND hash IN (SELECT value FROM {wanted})"
        );
        db.all(&sql, &[&collection, &Json::of(&files)])
            .await?
            .iter()
            .map(|row| Ok((row.get("hash")?, row.get("size")?)))
            .collect()
    }
}
