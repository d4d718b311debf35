//! Taking in a collection that already has a log: from a staged copy, or from the repository itself.

mod import;
mod restore;
mod staging;

pub use restore::Restored;
use underlay_catalog::{Adoption, Json, VersionRow};
use underlay_commit::{Ledger, Staging, recount};
use underlay_protocol::{CollectionInfo, CollectionSlug, Handle, Salt, Visibility, log::Entry};
use underlay_wire::{Adopted, CreateCollection};

use crate::{Engine, Result, collections::new_collection, jobs::totals};

/// A collection's rows, with no version yet.
fn begin(info: CollectionInfo, owner: Handle, slug: CollectionSlug) -> Result<Adoption> {
    let public = info.visibility == Visibility::Public;
    let request = CreateCollection { slug, name: Some(info.name), description: info.description, public };
    let collection = new_collection(owner, request)?;
    Ok(Adoption { id: info.id, collection, owner: None, keys: info.keys, versions: Vec::new() })
}

impl Engine {
    /// The version's objects must be in the repository. Its ledger is worked out if it is not given.
    async fn adopt_version(
        &self,
        Adoption { collection, versions, .. }: &mut Adoption,
        staging: &Staging,
        entry: Entry,
        salt: Option<Salt>,
        public_only: bool,
        ledger: Option<Ledger>,
    ) -> Result<()> {
        let view = self.reader.view(entry.version_hash, !public_only).await?;
        let ledger = match (ledger, versions.last()) {
            (Some(ledger), _) => ledger,
            (None, None) => recount(&self.repository, staging, None, &view).await?,
            (None, Some(base)) => {
                let base = (&self.whole_view(base).await?, base.ledger.parse()?);
                recount(&self.repository, staging, Some(base), &view).await?
            }
        };
        // Until a private set shows the salt, any will do.
        collection.salt = salt.unwrap_or(collection.salt);
        let totals = totals(&view.snapshot().sets, &ledger);
        versions.push(VersionRow { entry, ledger: Json::of(&ledger), totals, public_only });
        Ok(())
    }
}

fn summary(Adoption { id, collection, versions, .. }: &Adoption) -> Adopted {
    Adopted {
        id: *id,
        owner: collection.owner.clone(),
        slug: collection.slug.clone(),
        public: collection.visibility == Visibility::Public,
        versions: versions.len() as u64,
        public_only_versions: versions.iter().filter(|version| version.public_only).count() as u64,
        records: versions.last().map_or(0, |head| head.totals.all.records()),
    }
}
