//! Owners and their collections.

use underlay_protocol::{
    CollectionId, CollectionInfo, CollectionSlug, Handle, Owner, Salt, Timestamp, Visibility,
};

use crate::{
    Catalog, Json, Result,
    sessions::END,
    sql::{Db, Row},
};

/// How a URL names a collection.
#[derive(Debug, Clone)]
pub enum Locator {
    Id(CollectionId),
    Name(Handle, CollectionSlug),
}

#[derive(Debug, Clone)]
pub struct Collection {
    pub info: CollectionInfo,
    pub salt: Salt,
    /// The latest version's place in the log; zero before any.
    pub head_seq: u64,
    /// Counts the changes that the repository must show.
    pub revision: u64,
    /// The log is known to be in the repository up to here.
    pub written_seq: u64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

pub struct NewCollection {
    pub owner: Handle,
    pub slug: CollectionSlug,
    pub name: String,
    pub description: Option<String>,
    pub visibility: Visibility,
    pub salt: Salt,
}

const SELECT: &str =
    "SELECT c.*, o.handle, o.name AS owner_name FROM collections c JOIN owners o ON o.id = c.owner_id";

impl Collection {
    fn from_row(row: &Row) -> Result<Self> {
        let info = CollectionInfo {
            id: row.get("id")?,
            owner: Owner {
                id: row.get("owner_id")?,
                did: None,
                handle: row.optional("handle")?,
                name: row.get("owner_name")?,
            },
            slug: row.get("slug")?,
            name: row.get("name")?,
            description: row.optional("description")?,
            visibility: if row.get("public")? { Visibility::Public } else { Visibility::Private },
            ark: None,
            keys: row.get::<Json>("keys")?.parse()?,
        };
        Ok(Self {
            info,
            salt: row.get("salt")?,
            head_seq: row.get("head_seq")?,
            revision: row.get("revision")?,
            written_seq: row.get("written_seq")?,
            created_at: row.get("created_at")?,
            updated_at: row.get("updated_at")?,
        })
    }
}

impl Db<'_> {
    pub(crate) async fn collection(&mut self, locator: &Locator) -> Result<Option<Collection>> {
        let row = match locator {
            Locator::Id(id) => self.optional(&format!("{SELECT} WHERE c.id = $1"), &[id]).await?,
            Locator::Name(owner, slug) => {
                self.optional(&format!("{SELECT} WHERE o.handle = $1 AND c.slug = $2"), &[owner, slug])
                    .await?
            }
        };
        row.as_ref().map(Collection::from_row).transpose()
    }
}

impl Catalog {
    pub async fn collection(&self, locator: &Locator) -> Result<Option<Collection>> {
        self.read("collection").await?.collection(locator).await
    }

    /// Creates the owner too, if need be. None if the owner already has a collection with this slug.
    pub async fn create_collection(&self, new: &NewCollection) -> Result<Option<Collection>> {
        let (id, now) = (CollectionId::generate(), self.now());
        let mut db = self.write("create_collection").await?;
        db.run(
            "INSERT INTO owners (id, handle, name, created_at) VALUES ($1, $2, $2, $3) ON CONFLICT (handle) DO NOTHING",
            &[&uuid::Uuid::now_v7().to_string(), &new.owner, &now],
        )
        .await?;
        db.run(
            "INSERT INTO collections (id, owner_id, slug, name, description, public, salt, keys, created_at, updated_at)
             SELECT $1, id, $3, $4, $5, $6, $7, '[]', $8, $8 FROM owners WHERE handle = $2
             ON CONFLICT (owner_id, slug) DO NOTHING",
            &[&id, &new.owner, &new.slug, &new.name, &new.description, &(new.visibility == Visibility::Public), &new.salt, &now],
        )
        .await?;
        let created = db.collection(&Locator::Id(id)).await?;
        db.commit().await.map(|()| created)
    }

    /// Collections that changed before `before`, and whose objects in the repository may still be behind.
    pub async fn unwritten_collections(&self, before: Timestamp) -> Result<Vec<CollectionId>> {
        let sql = "SELECT id AS value FROM collections WHERE written_revision < revision AND updated_at <= $1 ORDER BY updated_at LIMIT 100";
        self.read("unwritten_collections").await?.values(sql, &[&before]).await
    }

    /// Records that the repository shows this state of the collection. Only now are the sessions that made
    /// its versions committed.
    pub async fn mark_written(&self, written: &Collection) -> Result<()> {
        let (id, now) = (written.info.id, self.now());
        let mut db = self.write("mark_written").await?;
        let sql = format!(
            "UPDATE sessions SET state = 'committed', error = NULL, {END}
             WHERE collection_id = $2 AND version_seq > $3 AND version_seq <= $4 AND state <> 'committed' RETURNING id AS value"
        );
        for session in db.values(&sql, &[&now, &id, &written.written_seq, &written.head_seq]).await? {
            db.end_jobs(session, crate::JobState::Done).await?;
        }
        db.run(
            "UPDATE collections SET written_revision = $2, written_seq = $3 WHERE id = $1 AND written_revision < $2",
            &[&id, &written.revision, &written.head_seq],
        )
        .await?;
        db.commit().await
    }
}
