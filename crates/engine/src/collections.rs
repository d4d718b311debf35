//! Creating and describing collections.

use underlay_catalog::{Collection, Locator, NewCollection};
use underlay_protocol::{CollectionId, Handle, Salt, Visibility};
use underlay_wire::{self as wire, CreateCollection, CreatedCollection, HeadRef};

use crate::{Access, Caller, Engine, Error, Result, random_bytes};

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

impl Engine {
    pub async fn create_collection(
        &self,
        caller: &Caller,
        owner: Handle,
        request: CreateCollection,
    ) -> Result<CreatedCollection> {
        if *caller != Caller::Operator {
            return Err(Error::refused(403, "You may not create collections for this owner"));
        }
        check_text("name", request.name.as_deref(), 1024)?;
        check_text("description", request.description.as_deref(), 64 << 10)?;
        let new = NewCollection {
            owner,
            name: request.name.unwrap_or_else(|| request.slug.to_string()),
            slug: request.slug,
            description: request.description,
            visibility: if request.public { Visibility::Public } else { Visibility::Private },
            salt: Salt(random_bytes()),
        };
        let taken =
            || Error::refused(409, format!("The collection {}/{} already exists", new.owner, new.slug));
        let info = self.catalog.create_collection(&new).await?.ok_or_else(taken)?.info;
        // The collection exists now, and the sweep finishes what this cannot.
        if let Err(error) = self.write_out(info.id).await {
            tracing::warn!(collection = %info.id, %error, "collection.json is not written yet");
        }
        Ok(CreatedCollection { id: info.id, owner: new.owner.to_string(), slug: info.slug, name: info.name })
    }

    pub async fn describe_collection(&self, access: &Access) -> Result<wire::Collection> {
        let Collection { info, head_seq, created_at, updated_at, .. } = access.collection.clone();
        let head = self.catalog.version_at(info.id, head_seq).await?;
        Ok(wire::Collection {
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
            head: head.map(|head| HeadRef { semver: head.entry.semver, hash: head.entry.version_hash }),
        })
    }

    /// A collection as it is now.
    pub(crate) async fn reload(&self, id: CollectionId) -> Result<Collection> {
        self.catalog.collection(&Locator::Id(id)).await?.ok_or_else(Error::not_found)
    }
}
