//! Which files each collection holds.

use std::collections::HashMap;

use underlay_protocol::{CollectionId, FileHash, SetKind};

use crate::{Catalog, Clearance, Json, Result, sql::Db};

impl Db<'_> {
    pub(crate) async fn add_file(
        &mut self,
        collection: CollectionId,
        file: FileHash,
        size: u64,
        media_type: Option<&str>,
        clearance: Clearance,
    ) -> Result<()> {
        self.check_clearance(clearance).await?;
        let sql = "INSERT INTO files (collection_id, hash, size, media_type) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        self.run(sql, &[&collection, &file, &size, &media_type]).await
    }
}

impl Catalog {
    /// Call it only once the bytes are hashed and stored.
    pub async fn add_file(
        &self,
        collection: CollectionId,
        file: FileHash,
        size: u64,
        media_type: Option<&str>,
        clearance: Clearance,
    ) -> Result<()> {
        let mut db = self.write("add_file").await?;
        db.add_file(collection, file, size, media_type, clearance).await?;
        db.commit().await
    }

    /// The size of each of `files` that was uploaded to the collection, or was once in its public set.
    pub async fn file_sizes(
        &self,
        collection: CollectionId,
        files: &[FileHash],
    ) -> Result<HashMap<FileHash, u64>> {
        if files.is_empty() {
            return Ok(HashMap::new());
        }
        let mut db = self.read("file_sizes").await?;
        let wanted = format!("collection_id = $1 AND hash IN (SELECT value FROM {})", db.listed());
        let sql = format!(
            "SELECT hash, size FROM files WHERE {wanted} UNION ALL SELECT hash, size FROM former_files WHERE public = 1 AND {wanted}"
        );
        db.all(&sql, &[&collection, &Json::of(&files)])
            .await?
            .iter()
            .map(|row| Ok((row.get("hash")?, row.get("size")?)))
            .collect()
    }

    /// What each of `files` was uploaded as: to this collection or else, for a fork, to the nearest source.
    pub async fn media_types(
        &self,
        collection: CollectionId,
        files: &[FileHash],
    ) -> Result<HashMap<FileHash, Option<String>>> {
        let mut db = self.read("media_types").await?;
        let sql = format!(
            "SELECT hash, media_type FROM files WHERE collection_id = $1 AND hash IN (SELECT value FROM {})",
            db.listed()
        );
        let (mut found, mut left) = (HashMap::new(), files.to_vec());
        for holder in db.lineage(collection).await? {
            if left.is_empty() {
                break;
            }
            for row in db.all(&sql, &[&holder, &Json::of(&left)]).await? {
                found.insert(row.get("hash")?, row.optional("media_type")?);
            }
            left.retain(|file| !found.contains_key(file));
        }
        Ok(found)
    }

    /// Notes files, with their sizes, that a published version took out of a set.
    pub async fn add_former_files(
        &self,
        collection: CollectionId,
        set: SetKind,
        files: &HashMap<FileHash, u64>,
    ) -> Result<()> {
        let mut db = self.write("add_former_files").await?;
        let members = db.members();
        // Without the WHERE, SQLite would read the ON as part of a join.
        let sql = format!(
            "INSERT INTO former_files (collection_id, hash, public, size)
             SELECT $1, key, $3, CAST(value AS BIGINT) FROM {members} WHERE TRUE ON CONFLICT DO NOTHING"
        );
        db.run(&sql, &[&collection, &Json::of(files), &(set == SetKind::Public)]).await?;
        db.commit().await
    }

    /// The size of a file that has left the public set or, `with_private`, either set.
    pub async fn former_file(
        &self,
        collection: CollectionId,
        file: FileHash,
        with_private: bool,
    ) -> Result<Option<u64>> {
        let sql = "SELECT size AS value FROM former_files WHERE collection_id = $1 AND hash = $2 AND (public = 1 OR $3 = 1)";
        Ok(self.read("former_file").await?.values(sql, &[&collection, &file, &with_private]).await?.pop())
    }
}
