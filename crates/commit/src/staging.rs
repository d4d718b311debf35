//! Where a session keeps what is not part of any version.

use std::fmt::Display;

use serde::{Serialize, de::DeserializeOwned};
use underlay_repository::Repository;
use underlay_store::{Error, INTERNAL, Result, Store};

use crate::{
    RangeOutput,
    run::{Packing, RunId},
};

/// One session's corner of the store. Cheap to clone.
#[derive(Clone)]
pub struct Staging(Repository);

impl Staging {
    pub fn new(repository: &Repository, session: impl Display) -> Self {
        Self(repository.area(&format!("{INTERNAL}staging/{session}/")))
    }

    pub(crate) fn store(&self) -> &Store {
        self.0.store()
    }

    pub(crate) fn packing(&self) -> Packing {
        if self.store().is_local() { Packing::Plain } else { Packing::Lz4 }
    }

    /// Seams are leaves in the repository's own layout.
    pub(crate) fn seams(&self) -> &Repository {
        &self.0
    }

    pub(crate) fn run_key(&self, run: RunId) -> String {
        self.0.key(format!("runs/{run}"))
    }

    /// A key that nobody else will write, not even another try of the same job.
    pub(crate) fn scratch_key(&self) -> String {
        self.0.key(format!("scratch/{}", uuid::Uuid::new_v4()))
    }

    /// Stores what a range job hands to the assembler, and returns its key.
    pub async fn save_output(&self, output: &RangeOutput) -> Result<String> {
        let key = self.scratch_key();
        self.store().put(&key, encode(output).into()).await?;
        Ok(key)
    }

    pub async fn load_output(&self, key: &str) -> Result<RangeOutput> {
        decode(key, &self.store().get(key, usize::MAX).await?)
    }

    /// Removes everything that the session staged.
    pub async fn clear(&self) -> Result<()> {
        self.store().delete_under(&self.0.key("")).await
    }
}

/// Appends the checksum of everything in `bytes` from `start` on.
pub(crate) fn seal(bytes: &mut Vec<u8>, start: usize) {
    let checksum = crc32fast::hash(&bytes[start..]);
    bytes.extend_from_slice(&checksum.to_le_bytes());
}

/// What `seal` covered. Staged data is never hashed again, so this is what notices damage to it.
pub(crate) fn unseal<'a>(key: &str, bytes: &'a [u8]) -> Result<&'a [u8]> {
    let sound = bytes
        .split_last_chunk()
        .filter(|(content, checksum)| crc32fast::hash(content).to_le_bytes() == **checksum);
    sound
        .map(|(content, _)| content)
        .ok_or_else(|| Error::damaged(key, "the staged data does not match its checksum"))
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).expect("staged values are plain data");
    seal(&mut bytes, 0);
    bytes
}

pub(crate) fn decode<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(unseal(key, bytes)?).map_err(|error| Error::damaged(key, error))
}
