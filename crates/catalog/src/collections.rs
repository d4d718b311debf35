//! Collections.

use underlay_protocol::{
    CollectionId, CollectionInfo, CollectionSlug, Handle, Owner, Salt, Timestamp, Visibility, log::PublicKey,
};
use underlay_wire::{HeadRef, UpdateCollection};

use crate::{
    Catalog, Clearance, Json, Result, Tick, VersionRow,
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
    /// Counts the changes to what is withheld, in any collection.
    pub takedown_revision: u64,
    /// How often it was imported or restored. Each time, its versions are other rows.
    pub adoptions: u64,
    /// Where the garbage collector was when this was read.
    pub collector_tick: Tick,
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

/// What makes a new collection a fork.
pub struct Forking {
    pub source: CollectionId,
    /// Its first version, whose entry gives the new collection its id.
    pub first: VersionRow,
    /// The key that signed the entry.
    pub key: PublicKey,
}

/// Which collections a listing has.
#[derive(Default)]
pub struct Filter<'a> {
    pub owner: Option<Handle>,
    pub text: Option<&'a str>,
    /// Private collections are listed if this is set, or they are of this owner, or have this id.
    pub all_private: bool,
    pub private_of: Option<&'a str>,
    pub private_one: Option<CollectionId>,
}

pub enum Updated {
    Yes(Box<Collection>),
    SlugTaken,
    Gone,
}

pub(crate) const SELECT: &str = "SELECT c.*, o.handle, o.name AS owner_name, (SELECT revision FROM takedown_revision) AS takedown_revision,
                      (SELECT tick FROM collector) AS collector_tick
                      FROM collections c JOIN owners o ON o.id = c.owner_id WHERE c.deleted_at IS NULL";

impl Collection {
    pub(crate) fn from_row(row: &Row) -> Result<Self> {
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
            takedown_revision: row.get("takedown_revision")?,
            adoptions: row.get("adoptions")?,
            collector_tick: row.get("collector_tick")?,
            created_at: row.get("created_at")?,
            updated_at: row.get("updated_at")?,
        })
    }
}

impl Db<'_> {
    pub(crate) async fn collection(&mut self, locator: &Locator) -> Result<Option<Collection>> {
        let row = match locator {
            Locator::Id(id) => self.optional(&format!("{SELECT} AND c.id = $1"), &[id]).await?,
            Locator::Name(owner, slug) => {
                self.optional(&format!("{SELECT} AND o.handle = $1 AND c.slug = $2"), &[owner, slug]).await?
            }
        };
        row.as_ref().map(Collection::from_row).transpose()
    }

    async fn add_collection(&mut self, id: CollectionId, new: &NewCollection) -> Result<Option<Collection>> {
        self.add_account(&new.owner, new.owner.as_str()).await?;
        self.run(
            "INSERT INTO collections (id, owner_id, slug, name, description, public, salt, keys, created_at, updated_at)
             SELECT $1, id, $3, $4, $5, $6, $7, '[]', $8, $8 FROM owners WHERE handle = $2
             ON CONFLICT (owner_id, slug) DO NOTHING",
            &[&id, &new.owner, &new.slug, &new.name, &new.description, &(new.visibility == Visibility::Public), &new.salt, &self.catalog.now()],
        )
        .await?;
        self.collection(&Locator::Id(id)).await
    }

    /// The collection, then those that it was forked from, nearest first.
    pub(crate) async fn lineage(&mut self, id: CollectionId) -> Result<Vec<CollectionId>> {
        let row = self.one("SELECT ancestors FROM collections WHERE id = $1", &[&id]).await?;
        Ok([vec![id], row.get::<Json>("ancestors")?.parse()?].concat())
    }
}

impl Catalog {
    pub async fn collection(&self, locator: &Locator) -> Result<Option<Collection>> {
        self.read("collection").await?.collection(locator).await
    }

    /// By owner and slug, each with its head.
    pub async fn collections(
        &self,
        filter: &Filter<'_>,
        limit: u64,
        offset: u64,
    ) -> Result<Vec<(Collection, Option<HeadRef>)>> {
        let escape = |text: &str| text.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let pattern = format!("%{}%", escape(filter.text.unwrap_or_default()));
        let sql = format!(
            "SELECT page.*, v.semver, v.hash FROM (
                 {SELECT} AND ($1 IS NULL OR o.handle = $1) AND (c.public = 1 OR $2 = 1 OR c.owner_id = $3 OR c.id = $4)
                 AND LOWER(o.handle || '/' || c.slug || ' ' || c.name || ' ' || COALESCE(c.description, '')) LIKE LOWER($5) ESCAPE '!'
                 ORDER BY o.handle, c.slug LIMIT $6 OFFSET $7
             ) page LEFT JOIN versions v ON v.collection_id = page.id AND v.seq = page.head_seq ORDER BY page.handle, page.slug"
        );
        let Filter { owner, all_private, private_of, private_one, .. } = filter;
        let mut db = self.read("collections").await?;
        let rows =
            db.all(&sql, &[owner, all_private, private_of, private_one, &pattern, &limit, &offset]).await?;
        let listed = |row: &Row| {
            let head = row.optional("semver")?.zip(row.optional("hash")?);
            Ok((Collection::from_row(row)?, head.map(|(semver, hash)| HeadRef { semver, hash })))
        };
        rows.iter().map(listed).collect()
    }

    /// Creates the owner too, if need be. None if the owner already has a collection with this slug.
    pub async fn create_collection(&self, new: &NewCollection) -> Result<Option<Collection>> {
        let mut db = self.write("create_collection").await?;
        let created = db.add_collection(CollectionId::generate(), new).await?;
        db.commit().await.map(|()| created)
    }

    /// `create_collection`, with a first version. Returns false if the slug is taken.
    pub async fn fork_collection(
        &self,
        new: &NewCollection,
        fork: &Forking,
        clearance: Clearance,
    ) -> Result<bool> {
        let id = fork.first.entry.collection_id;
        let mut db = self.write("fork_collection").await?;
        db.check_clearance(clearance).await?;
        if db.add_collection(id, new).await?.is_none() {
            return Ok(false);
        }
        let ancestors = Json::of(&db.lineage(fork.source).await?);
        let sql = "UPDATE collections SET head_seq = 1, keys = $2, ancestors = $3 WHERE id = $1";
        db.run(sql, &[&id, &Json::of(&[&fork.key]), &ancestors]).await?;
        db.add_version(&fork.first).await?;
        db.commit().await.map(|()| true)
    }

    pub async fn update_collection(&self, id: CollectionId, update: &UpdateCollection) -> Result<Updated> {
        let UpdateCollection { slug, name, description, public } = update;
        let mut db = self.write("update_collection").await?;
        let sql = "UPDATE collections SET slug = COALESCE($2, slug), name = COALESCE($3, name), public = COALESCE($4, public),
                   description = CASE WHEN $5 = 1 THEN $6 ELSE description END, revision = revision + 1, updated_at = $7
                   WHERE id = $1 AND deleted_at IS NULL AND NOT EXISTS (
                       SELECT 1 FROM collections other WHERE other.owner_id = collections.owner_id AND other.slug = $2 AND other.id <> $1
                   ) RETURNING id";
        let text = description.clone().flatten();
        let changed =
            db.optional(sql, &[&id, slug, name, public, &description.is_some(), &text, &self.now()]).await?;
        let updated = match db.collection(&Locator::Id(id)).await? {
            None => Updated::Gone,
            Some(_) if changed.is_none() => Updated::SlugTaken,
            Some(collection) => Updated::Yes(collection.into()),
        };
        db.commit().await.map(|()| updated)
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
