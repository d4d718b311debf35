//! Taking in a collection that already has a log: imported, or restored from the repository.

use underlay_protocol::{CollectionId, Owner, Timestamp, Visibility, log::PublicKey};

use crate::{Catalog, Clearance, JobState, Json, Lease, Locator, NewCollection, Result, VersionRow, sql::Db};

pub struct Adoption {
    pub id: CollectionId,
    pub collection: NewCollection,
    /// The id and name that its owner gets, if it is new here and the id is free.
    pub owner: Option<Owner>,
    pub keys: Vec<PublicKey>,
    /// The whole log.
    pub versions: Vec<VersionRow>,
}

impl Db<'_> {
    /// Returns false if the name or the id is taken. The repository is left behind, for `write_out`.
    async fn adopt(&mut self, adoption: &Adoption) -> Result<bool> {
        let (Adoption { id, collection: new, versions, .. }, now) = (adoption, self.catalog.now());
        if let Some(owner) = &adoption.owner {
            let sql = "INSERT INTO owners (id, handle, name, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
            self.run(sql, &[&owner.id, &new.owner, &owner.name, &now]).await?;
        }
        self.add_account(&new.owner, new.owner.as_str()).await?;
        if self.collection(&Locator::Name(new.owner.clone(), new.slug.clone())).await?.is_some() {
            return Ok(false);
        }
        // Another host's clock may run ahead, and the sweep would wait for it.
        let [created, updated] = [versions.first(), versions.last()].map(|version| {
            version
                .and_then(|version| version.entry.created_at.parse::<Timestamp>().ok())
                .map_or(now, |at| at.min(now))
        });
        // A deleted collection comes back in its old row, once the repository shows the deletion.
        let sql = "INSERT INTO collections (id, owner_id, slug, name, description, public, salt, keys, head_seq, created_at, updated_at, adoptions)
                   SELECT $1, id, $3, $4, $5, $6, $7, $8, $9, $10, $11, 1 FROM owners WHERE handle = $2
                   ON CONFLICT (id) DO UPDATE SET owner_id = excluded.owner_id, slug = $3, name = $4, description = $5, public = $6,
                       salt = $7, keys = $8, head_seq = $9, created_at = $10, updated_at = $11, written_seq = 0,
                       revision = collections.revision + 1, adoptions = collections.adoptions + 1, deleted_at = NULL
                   WHERE collections.deleted_at IS NOT NULL AND collections.written_revision = collections.revision RETURNING id";
        let (public, keys, head) =
            (new.visibility == Visibility::Public, Json::of(&adoption.keys), versions.len() as u64);
        let added = self
            .optional(
                sql,
                &[
                    id,
                    &new.owner,
                    &new.slug,
                    &new.name,
                    &new.description,
                    &public,
                    &new.salt,
                    &keys,
                    &head,
                    &created,
                    &updated,
                ],
            )
            .await?;
        if added.is_none() {
            return Ok(false);
        }
        // What it held before it was deleted may have been collected.
        self.run("DELETE FROM files WHERE collection_id = $1", &[id]).await?;
        // One that was being attached as the collection was deleted may be another owner's.
        self.drop_mirrors(*id, None).await?;
        for version in versions {
            self.add_version(version).await?;
        }
        Ok(true)
    }
}

impl Catalog {
    /// Ends the job with `output`, in the same transaction. Returns false if the name or the id is taken.
    pub async fn import(
        &self,
        lease: &Lease,
        adoption: &Adoption,
        output: &Json,
        clearance: Clearance,
    ) -> Result<bool> {
        let mut db = self.write("import").await?;
        db.hold(lease).await?;
        db.check_clearance(clearance).await?;
        if !db.adopt(adoption).await? {
            return Ok(false);
        }
        db.mark(lease, JobState::Done, Some(output.as_str()), None).await?;
        db.commit().await.map(|()| true)
    }

    /// It needs no clearance: no collector runs while the repository has a collection that the catalog lacks.
    pub async fn restore(&self, adoption: &Adoption) -> Result<bool> {
        let mut db = self.write("restore").await?;
        if db.adopt(adoption).await? { db.commit().await.map(|()| true) } else { Ok(false) }
    }
}
