//! Creating, listing, describing and changing collections.

use std::fmt::Display;

use underlay_catalog::{Collection, Filter, Locator, NewCollection, Updated};
use underlay_protocol::{CollectionId, Handle, Salt, Visibility};
use underlay_wire::{
    self as wire, CollectionsQuery, CreateCollection, CreatedCollection, HeadRef, UpdateCollection,
};

use crate::{Access, Caller, Engine, Error, Manager, Result, random_bytes, read::Cap};

/// Refuses text that is too long, or that PostgreSQL could not store.
pub(crate) fn check_text(name: &str, text: Option<&str>, max_bytes: usize) -> Result<()> {
    match text {
        Some(text) if text.len() > max_bytes => {
            Err(Error::refused(413, format!("\"{name}\" is longer than {max_bytes} bytes")))
        }
        Some(text) if text.contains('\0') => {
            Err(Error::refused(400, format!("\"{name}\" holds a NUL character")))
        }
        _ => Ok(()),
    }
}

/// An owner's page is `/<handle>`, and the server's own paths start with these.
pub const RESERVED_HANDLES: [&str; 3] = ["api", "healthz", "readyz"];

pub(crate) fn check_handle(handle: &Handle) -> Result<()> {
    if RESERVED_HANDLES.contains(&handle.as_str()) {
        return Err(Error::refused(400, format!("The handle {handle} is one of the server's own paths")));
    }
    Ok(())
}

fn check_texts(name: Option<&str>, description: Option<&str>) -> Result<()> {
    check_text("name", name, 1024)?;
    check_text("description", description, 64 << 10)
}

pub(crate) fn slug_taken(owner: impl Display, slug: impl Display) -> Error {
    Error::refused(409, format!("The collection {owner}/{slug} already exists"))
}

pub(crate) fn new_collection(owner: Handle, request: CreateCollection) -> Result<NewCollection> {
    check_handle(&owner)?;
    check_texts(request.name.as_deref(), request.description.as_deref())?;
    Ok(NewCollection {
        owner,
        name: request.name.unwrap_or_else(|| request.slug.to_string()),
        slug: request.slug,
        description: request.description,
        visibility: if request.public { Visibility::Public } else { Visibility::Private },
        salt: Salt(random_bytes()),
    })
}

fn describe(collection: Collection, head: Option<HeadRef>) -> wire::Collection {
    let Collection { info, head_seq, created_at, updated_at, .. } = collection;
    wire::Collection {
        id: info.id,
        owner: info.owner,
        slug: info.slug,
        name: info.name,
        description: info.description,
        visibility: info.visibility,
        ark: info.ark,
        created_at,
        updated_at,
        version_count: head_seq,
        head,
    }
}

impl Engine {
    pub async fn create_collection(
        &self,
        caller: &Caller,
        owner: Handle,
        request: CreateCollection,
    ) -> Result<CreatedCollection> {
        caller.may_create_for(&owner)?;
        let new = new_collection(owner, request)?;
        let created =
            self.catalog.create_collection(&new).await?.ok_or_else(|| slug_taken(&new.owner, &new.slug))?;
        Ok(self.announce(created.info.id, new).await)
    }

    /// Writes a new collection out. It exists already, and the sweep finishes what this cannot.
    pub(crate) async fn announce(&self, id: CollectionId, new: NewCollection) -> CreatedCollection {
        if let Err(error) = self.write_out(id).await {
            tracing::warn!(collection = %id, %error, "collection.json is not written yet");
        }
        CreatedCollection { id, owner: new.owner.to_string(), slug: new.slug.to_string(), name: new.name }
    }

    /// Those that the caller may read, by owner and slug.
    pub async fn list_collections(
        &self,
        caller: &Caller,
        query: CollectionsQuery,
    ) -> Result<Vec<wire::Collection>> {
        check_text("q", query.q.as_deref(), 1024)?;
        let grant = caller.grant();
        let filter = Filter {
            owner: query.owner,
            text: query.q.as_deref(),
            all_private: *caller == Caller::Operator,
            private_of: grant.filter(|grant| grant.collection.is_none()).map(|grant| grant.owner_id.as_str()),
            private_one: grant.and_then(|grant| grant.collection),
        };
        let listed = self
            .catalog
            .collections(&filter, Cap::LISTS.apply(query.limit)?, query.offset.unwrap_or(0))
            .await?;
        Ok(listed.into_iter().map(|(collection, head)| describe(collection, head)).collect())
    }

    async fn with_head(&self, collection: Collection) -> Result<wire::Collection> {
        let head = self.catalog.version_at(collection.info.id, collection.head_seq).await?;
        Ok(describe(
            collection,
            head.map(|head| HeadRef { semver: head.entry.semver, hash: head.entry.version_hash }),
        ))
    }

    pub async fn describe_collection(&self, access: &Access) -> Result<wire::Collection> {
        self.with_head(access.collection.clone()).await
    }

    pub async fn update_collection(
        &self,
        Manager { collection, is_owner_wide }: Manager,
        update: UpdateCollection,
    ) -> Result<wire::Collection> {
        check_texts(update.name.as_deref(), update.description.as_ref().and_then(Option::as_deref))?;
        let info = collection.info;
        // The answer for a slug that is taken would name a collection that this token may not see.
        if !is_owner_wide && update.slug.as_ref().is_some_and(|slug| slug.as_str() != info.slug) {
            return Err(Error::refused(403, "Changing the slug needs an admin token for the whole owner"));
        }
        match self.catalog.update_collection(info.id, &update).await? {
            Updated::Gone => Err(Error::not_found()),
            Updated::SlugTaken => Err(slug_taken(
                info.owner.handle.unwrap_or_default(),
                update.slug.map_or(info.slug, |slug| slug.to_string()),
            )),
            Updated::Yes(updated) => {
                // Before the answer, or a restore could bring back as public what was acknowledged as private.
                self.write_out(info.id).await?;
                self.with_head(*updated).await
            }
        }
    }

    /// A collection as it is now.
    pub(crate) async fn reload(&self, id: CollectionId) -> Result<Collection> {
        self.catalog.collection(&Locator::Id(id)).await?.ok_or_else(Error::not_found)
    }
}
