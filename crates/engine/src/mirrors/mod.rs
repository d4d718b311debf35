//! Mirrors: buckets of an owner's that each version of a collection is copied to.

mod copy;
mod credentials;
mod job;

use std::{fmt, sync::Arc};

use async_trait::async_trait;
pub use credentials::CredentialsKey;
use underlay_catalog::{Collection, MirrorLag, NewMirror};
use underlay_protocol::{CollectionId, Visibility};
use underlay_repository::{Repository, keys};
use underlay_store::Store;
use underlay_wire::{AttachMirror, ListQuery, Mirror, MirrorCredentials, MirrorId, MirrorTarget, Sets};

use crate::{Engine, Error, Manager, Operator, Result, collections::check_text, read::Cap};

const MAX_MIRRORS: u64 = 8;

/// Reaches the place that an owner names.
#[async_trait]
pub trait Connector: Send + Sync {
    /// The error is shown to the owner.
    async fn connect(
        &self,
        target: &MirrorTarget,
        credentials: &MirrorCredentials,
    ) -> std::result::Result<Store, String>;
}

/// What mirrors need. Without both, none can be attached.
#[derive(Clone, Default)]
pub struct Mirroring {
    pub key: Option<CredentialsKey>,
    pub connector: Option<Arc<dyn Connector>>,
}

impl fmt::Debug for Mirroring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mirroring").finish_non_exhaustive()
    }
}

/// The same for every spelling of one place that is likely to be typed.
fn location(target: &MirrorTarget) -> String {
    let endpoint = target.endpoint.as_deref().unwrap_or_default().trim_end_matches('/').to_lowercase();
    format!("{endpoint} {}", Vec::from_iter(target.url.split('/').filter(|part| !part.is_empty())).join("/"))
}

/// Credentials open only for the collection and the place that they were given for.
fn binding(collection: CollectionId, target: &MirrorTarget) -> String {
    format!("{collection} {}", location(target))
}

fn check_privacy(collection: &Collection, target: &MirrorTarget) -> Result<()> {
    let what = match (collection.info.visibility, target.sets) {
        _ if target.private => return Ok(()),
        (Visibility::Public, Sets::Public) => return Ok(()),
        (Visibility::Private, _) => "The collection is private, so it",
        (_, Sets::All) => "The private set",
    };
    Err(Error::refused(
        422,
        format!("{what} goes only to a location that is declared private (--private-location)"),
    ))
}

/// A failure at the far end, which is the owner's to know of and to mend.
fn at_mirror(error: underlay_store::Error) -> Error {
    let cause: String = error.to_string().chars().filter(|char| !char.is_control()).take(500).collect();
    Error::refused(422, format!("The mirror failed: {cause}"))
}

impl Engine {
    fn mirroring(&self) -> Result<(&CredentialsKey, &dyn Connector)> {
        let Mirroring { key, connector } = &self.settings.mirroring;
        key.as_ref().zip(connector.as_deref()).ok_or_else(|| {
            Error::refused(
                409,
                "This server cannot keep mirrors: its operator has not set UNDERLAY_CREDENTIALS_KEY",
            )
        })
    }

    async fn connect_mirror(
        &self,
        target: &MirrorTarget,
        credentials: &MirrorCredentials,
    ) -> Result<Repository> {
        let store = self.mirroring()?.1.connect(target, credentials).await;
        let store = store.map_err(|cause| Error::refused(422, format!("The mirror is refused: {cause}")))?;
        Ok(Repository::with_shape(store, self.repository.shape()))
    }

    /// Whether the mirror has the latest private set of the versions through `seq`.
    async fn holds_private_sets(&self, mirror: &Repository, id: CollectionId, seq: u64) -> Result<bool> {
        let versions = self.catalog.versions(id, 0, seq).await?;
        let Some(row) = versions.iter().rfind(|row| row.totals.all != row.totals.public) else {
            return Ok(false);
        };
        let Some(commitment) = self.repository.read_root(row.entry.version_hash).await?.private else {
            return Ok(false);
        };
        mirror.store().has(&keys::private_set(&commitment)).await.map_err(at_mirror)
    }

    async fn mirror_status(&self, id: MirrorId) -> Result<Mirror> {
        Ok(self.catalog.mirror(id).await?.ok_or_else(Error::not_found)?.status)
    }

    /// The location is read and written once here, so that a mistake is the answer and not a later surprise.
    pub async fn attach_mirror(
        &self,
        Manager { collection, .. }: Manager,
        request: AttachMirror,
    ) -> Result<Mirror> {
        let AttachMirror { target, credentials } = request;
        check_text("url", Some(&target.url), 512)?;
        check_text("endpoint", target.endpoint.as_deref(), 512)?;
        for (name, text) in
            [("accessKeyId", &credentials.access_key_id), ("secretAccessKey", &credentials.secret_access_key)]
        {
            if !(1..=1024).contains(&text.len()) || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(Error::refused(
                    400,
                    format!("\"{name}\" must be 1 to 1,024 printable ASCII characters, without spaces"),
                ));
            }
        }
        check_privacy(&collection, &target)?;
        let mirror = self.connect_mirror(&target, &credentials).await?;
        let seq = self.mirrored_seq(&mirror, collection.info.id).await?;
        if target.sets == Sets::Public && self.holds_private_sets(&mirror, collection.info.id, seq).await? {
            let message = "The location holds this collection's private sets, and would not verify if they stopped coming; add --all-sets";
            return Err(Error::refused(409, message));
        }
        job::describe_to(&mirror, &collection.info).await?;
        let (id, key) = (collection.info.id, self.mirroring()?.0);
        let credentials = key.seal(&credentials, &binding(id, &target))?;
        let new = NewMirror { collection: id, location: location(&target), target, credentials };
        let attached = self.catalog.attach_mirror(&new, MAX_MIRRORS).await?;
        let full = || Error::refused(413, format!("A collection may have at most {MAX_MIRRORS} mirrors"));
        self.mirror_status(attached.ok_or_else(full)?).await
    }

    pub async fn list_mirrors(&self, Manager { collection, .. }: &Manager) -> Result<Vec<Mirror>> {
        Ok(self.catalog.mirrors(Some(collection.info.id), u64::MAX, 0).await?)
    }

    /// Every collection's. Those that fail come first, then those furthest behind.
    pub async fn all_mirrors(&self, _: Operator, query: ListQuery) -> Result<Vec<Mirror>> {
        Ok(self.catalog.mirrors(None, Cap::LISTS.apply(query.limit)?, query.offset.unwrap_or(0)).await?)
    }

    pub async fn mirror_lag(&self, _: Operator) -> Result<MirrorLag> {
        Ok(self.catalog.mirror_lag().await?)
    }

    /// Compares the mirror with the collection now, even if it is backing off or seems current.
    pub async fn sync_mirror(&self, Manager { collection, .. }: Manager, id: MirrorId) -> Result<Mirror> {
        if !self.catalog.hurry_mirror(collection.info.id, id).await? {
            return Err(Error::not_found());
        }
        self.catalog.wake_mirrors().await?;
        self.mirror_status(id).await
    }

    /// What was copied stays where it is.
    pub async fn detach_mirror(&self, Manager { collection, .. }: Manager, id: MirrorId) -> Result<()> {
        if self.catalog.detach_mirror(collection.info.id, id).await? {
            Ok(())
        } else {
            Err(Error::not_found())
        }
    }
}
