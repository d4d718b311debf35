//! The objects under `collections/`: each collection's description, log and head.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use underlay_protocol::{
    CollectionId, CollectionInfo,
    json::to_canonical,
    log::{Entry, Head},
};

use crate::{Error, Repository, Result, keys};

/// For each of these objects.
pub(crate) const MAX_LOG_OBJECT_BYTES: usize = 4 << 20;

impl Repository {
    /// The collections that have any object here.
    pub async fn collections(&self) -> Result<BTreeSet<CollectionId>> {
        let id_in =
            |key: &str| key.strip_prefix(keys::COLLECTIONS)?.split_once('/')?.0.parse::<CollectionId>().ok();
        self.store
            .list(keys::COLLECTIONS)
            .try_filter_map(async |object| Ok(id_in(&object.key)))
            .try_collect()
            .await
    }

    pub async fn read_json<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        serde_json::from_slice(&self.store.get(key, MAX_LOG_OBJECT_BYTES).await?)
            .map_err(|error| Error::damaged(key, error))
    }

    pub async fn read_collection(&self, id: CollectionId) -> Result<CollectionInfo> {
        self.read_json(&keys::collection(id)).await
    }

    pub async fn read_entry(&self, id: CollectionId, seq: u64) -> Result<Entry> {
        self.read_json(&keys::log_entry(id, seq)).await
    }

    pub async fn write_entry(&self, entry: &Entry) -> Result<()> {
        self.store.put(&keys::log_entry(entry.collection_id, entry.seq), to_canonical(entry).into()).await
    }

    /// None before the first version.
    pub async fn read_head(&self, id: CollectionId) -> Result<Option<Head>> {
        underlay_store::unless_missing(self.read_json(&keys::head(id)).await)
    }
}
