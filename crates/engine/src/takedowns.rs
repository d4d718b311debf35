//! Withholding files and records. A takedown names content by its hash, so it holds in every fork and version.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use quick_cache::sync::Cache;
use underlay_protocol::{CollectionId, FileHash, VersionHash};
use underlay_repository::{
    keys,
    read::{Hidden, Position, View, WithheldRecord},
};
use underlay_wire::{ListQuery, Takedown, Withheld, WithholdFile, WithholdRecord};

use crate::{Access, Engine, Error, Operator, Result, collections::check_text, read::Cap};

/// Everything that is withheld.
#[derive(Default)]
pub(crate) struct Withholding {
    pub files: HashSet<FileHash>,
    pub records: Vec<WithheldRecord>,
}

/// Both are keyed by the catalog's takedown revision, which every request reads with its collection.
pub(crate) struct Caches {
    withholding: Cache<u64, Arc<Withholding>>,
    hidden: Cache<(u64, VersionHash, bool), Hidden>,
}

impl Default for Caches {
    fn default() -> Self {
        Self { withholding: Cache::new(4), hidden: Cache::new(256) }
    }
}

pub(crate) fn unavailable(what: &str) -> Error {
    Error::refused(451, format!("{what} withheld for legal reasons"))
}

impl Engine {
    pub(crate) async fn read_withholding(&self) -> Result<Withholding> {
        let mut all = Withholding::default();
        for takedown in self.catalog.takedowns(u64::MAX, 0).await? {
            match takedown.content {
                Withheld::File { hash } => all.files.extend([hash]),
                Withheld::Record { hash, slug, id } => {
                    all.records.push(WithheldRecord { position: Position { slug, id }, hash });
                }
            }
        }
        Ok(all)
    }

    pub(crate) async fn withholding(&self, revision: u64) -> Result<Arc<Withholding>> {
        let read = async { self.read_withholding().await.map(Arc::new) };
        self.takedowns.withholding.get_or_insert_async(&revision, read).await
    }

    /// The view without its withheld records.
    pub(crate) async fn censor(&self, access: &Access, view: View) -> Result<View> {
        let revision = access.collection.takedown_revision;
        let find =
            async { Result::Ok(view.find_withheld(&self.withholding(revision).await?.records).await?) };
        let key = (revision, view.hash(), access.reads_private());
        let hidden = self.takedowns.hidden.get_or_insert_async(&key, find).await?;
        Ok(view.hiding(hidden))
    }

    async fn withhold(&self, content: Withheld, reason: Option<String>) -> Result<Takedown> {
        check_text("reason", reason.as_deref(), 4096)?;
        let absent_from = match content {
            Withheld::File { hash } => self.absent_from(hash).await?,
            Withheld::Record { .. } => Vec::new(),
        };
        self.save_takedown(Takedown { content, reason, created_at: self.catalog.now(), absent_from }).await
    }

    async fn absent_from(&self, file: FileHash) -> Result<Vec<CollectionId>> {
        Ok(self.catalog.file_takedown(file).await?.map(|takedown| takedown.absent_from).unwrap_or_default())
    }

    /// Notes that a collection names a withheld file without ever having shown its bytes.
    pub(crate) async fn note_absent(&self, file: FileHash, collection: CollectionId) -> Result<()> {
        let lifted =
            || Error::refused(422, format!("The copy lacks the file {file}, which is no longer withheld"));
        let mut takedown = self.catalog.file_takedown(file).await?.ok_or_else(lifted)?;
        takedown.absent_from.retain(|other| *other != collection);
        takedown.absent_from.push(collection);
        self.save_takedown(takedown).await.map(drop)
    }

    async fn save_takedown(&self, takedown: Takedown) -> Result<Takedown> {
        // The marker goes first: if the rest fails, a restore withholds too much rather than too little.
        let key =
            format!("{}{}.json", keys::takedown_prefix(&takedown.content.hash()), takedown.content.kind());
        self.repository.store().put(&key, serde_json::json!(takedown).to_string().into()).await?;
        self.catalog.add_takedown(&takedown).await?;
        Ok(takedown)
    }

    /// The file need not be held yet.
    pub async fn withhold_file(&self, _: Operator, request: WithholdFile) -> Result<Takedown> {
        self.withhold(Withheld::File { hash: request.file }, request.reason).await
    }

    /// Withholds a record's content in one version, or else every content that it has had in the collection.
    pub async fn withhold_record(
        &self,
        _: Operator,
        access: &Access,
        request: WithholdRecord,
    ) -> Result<Vec<Takedown>> {
        let WithholdRecord { slug, id, version, reason } = request;
        let hashes: BTreeSet<_> = match version {
            Some(version) => {
                let found = self.open_version(access, version).await?.1.find(&slug, &id).await?;
                found.iter().map(|found| found.first().hash()).collect()
            }
            None => self
                .changes_to(access, &slug, &id, 0)
                .await?
                .iter()
                .filter_map(|change| change.hash)
                .collect(),
        };
        let mut takedowns = Vec::new();
        for hash in hashes {
            let content = Withheld::Record { hash, slug: slug.clone(), id: id.clone() };
            takedowns.push(self.withhold(content, reason.clone()).await?);
        }
        if takedowns.is_empty() { Err(Error::not_found()) } else { Ok(takedowns) }
    }

    pub async fn list_takedowns(&self, _: Operator, query: ListQuery) -> Result<Vec<Takedown>> {
        Ok(self.catalog.takedowns(Cap::LISTS.apply(query.limit)?, query.offset.unwrap_or(0)).await?)
    }

    /// Serves the file or record with this hash again.
    pub async fn lift_takedown(&self, _: Operator, hash: FileHash) -> Result<Vec<Takedown>> {
        // Having the hash is not having the file. Otherwise it would serve another collection's copy, or fail.
        for collection in self.absent_from(hash).await? {
            if let Some(name) = self.catalog.lacking_file(collection, hash).await? {
                let message = format!(
                    "{name} was imported without this file; upload the file to it, or delete it, first"
                );
                return Err(Error::refused(409, message));
            }
        }
        let lifted = self.catalog.lift_takedown(hash.hex().as_str()).await?;
        // Even with none, so that asking again finishes a lifting that failed here.
        self.repository.store().delete_under(&keys::takedown_prefix(hash.hex().as_str())).await?;
        if lifted.is_empty() { Err(Error::not_found()) } else { Ok(lifted) }
    }
}
