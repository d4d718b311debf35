//! Forking: a new collection whose first version shares every tree with its source's head.

use underlay_catalog::{Forking, Json, VersionRow, Views};
use underlay_commit::Ledger;
use underlay_protocol::{Bump, CollectionId, PerSet, Semver, log::Statement, tree::Tree};
use underlay_wire::{CreateCollection, Fork, ForkSource, ForkVersion, Forked, VersionRef};

use crate::{
    Access, Engine, Error, Result,
    collections::{new_collection, slug_taken},
};

/// The source's reference counts and totals, as far as the fork takes its sets.
fn inherit(access: &Access, source: &VersionRow) -> Result<(Ledger, Views)> {
    let ledger: Ledger = source.ledger.parse()?;
    if access.reads_private() {
        return Ok((ledger, source.totals.clone()));
    }
    let counts = PerSet { public: ledger.counts.public, private: Tree::default() };
    let totals = &source.totals.public;
    Ok((Ledger { counts, ..Ledger::default() }, Views { public: totals.clone(), all: totals.clone() }))
}

impl Engine {
    /// Forks the sets that the caller may read.
    pub async fn fork(&self, access: &Access, request: Fork) -> Result<Forked> {
        match self.fork_head(access, request).await {
            // If the source was deleted and collected meanwhile, that is the answer.
            Err(error @ Error::Store(_)) => self.reload(access.collection_id()).await.and(Err(error)),
            outcome => outcome,
        }
    }

    async fn fork_head(&self, access: &Access, request: Fork) -> Result<Forked> {
        access.caller.may_create_for(&request.target_org)?;
        let source = &access.collection.info;
        if access.collection.head_seq == 0 {
            return Err(Error::refused(409, "The collection has no version to fork"));
        }
        let slug = request
            .slug
            .map_or_else(|| source.slug.parse(), Ok)
            .map_err(|error| Error::refused(400, error))?;
        let (name, description) = (Some(source.name.clone()), source.description.clone());
        let new = new_collection(
            request.target_org,
            CreateCollection { slug, name, description, public: request.public },
        )?;
        let (head, view) = self.open_version(access, VersionRef::Latest).await?;
        let (root, private) = view.snapshot().seal(new.salt);
        self.repository.write_root(&root, private.as_ref()).await?;

        let (id, semver) = (CollectionId::generate(), Semver::after(None, Bump::Major));
        let entry = self.signing_key.sign(Statement {
            collection_id: id,
            seq: 1,
            prev: None,
            version_hash: root.hash(),
            semver,
            base_semver: None,
            created_at: self.catalog.now().to_string(),
            // It does not name the source, which the fork's readers may not know of.
            message: Some("Fork".into()),
            app_id: None,
            actor_id: None,
        });
        let (ledger, totals) = inherit(access, &head)?;
        let version = ForkVersion { semver, record_count: totals.all.records() };
        let first = VersionRow { entry, ledger: Json::of(&ledger), totals, public_only: false };
        let forking = Forking { source: source.id, first, key: self.signing_key.public() };
        // All of it, since the source may be deleted by now.
        let keys = || self.keys_beyond(&forking.first, None);
        let create = |clearance| self.catalog.fork_collection(&new, &forking, clearance);
        if !self.past_the_collector(access.collection.collector_tick, keys, create).await? {
            return Err(slug_taken(&new.owner, &new.slug));
        }
        let owner = source.owner.handle.clone().unwrap_or_default();
        let forked_from = ForkSource { owner, slug: source.slug.clone(), version: head.entry.semver };
        Ok(Forked { collection: self.announce(id, new).await, forked_from, version })
    }
}
