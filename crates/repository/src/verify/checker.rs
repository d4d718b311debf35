//! What checks of one repository share: bounded memories of what was found sound, and turns at the CPU.

use std::sync::Arc;

use bytes::Bytes;
use quick_cache::{Weighter, sync::Cache};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use underlay_protocol::{
    FileHash, NodeHash, SchemaHash,
    json::{Kind, Rules, Tape},
    tree::Node,
};

use super::leaf::Facts;
use crate::{
    Error, ErrorKind, Repository, Result, keys,
    objects::{MAX_OBJECT_BYTES, check_hash, decode_node},
    read::Reader,
    task::compute,
};

const MAX_SCHEMA_BYTES: usize = 262_144;
/// Longer nodes are read one at a time, since a few bytes of gzip can stand for the longest.
const USUAL_NODE_BYTES: usize = 2 << 20;
const LEAF_CACHE_BYTES: u64 = 64 << 20;
const FILES_REMEMBERED: usize = 250_000;
const SCHEMAS_REMEMBERED: usize = 20_000;

/// Cheap to clone. It assumes that what it has found sound stays so.
#[derive(Clone)]
pub struct Checker(Arc<Shared>);

pub struct Shared {
    pub(crate) repository: Repository,
    pub(super) reader: Reader,
    pub(super) leaves: Cache<NodeHash, Arc<Facts>, BySize>,
    /// Each with its size.
    pub(super) files: Cache<FileHash, u64>,
    /// Each with whether its type is private.
    schemas: Cache<SchemaHash, bool>,
    turns: Arc<Semaphore>,
    long_node: Arc<Semaphore>,
}

impl std::ops::Deref for Checker {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

#[derive(Clone)]
pub(super) struct BySize;

impl Weighter<NodeHash, Arc<Facts>> for BySize {
    fn weight(&self, _: &NodeHash, facts: &Arc<Facts>) -> u64 {
        facts.weight() as u64
    }
}

/// A node that matches its key, and the right to hold it in memory.
pub(crate) struct Loaded {
    pub node: Node,
    pub turn: [Option<OwnedSemaphorePermit>; 2],
}

/// How many leaves or files are checked at once.
pub(super) fn at_once() -> usize {
    (2 * rayon::current_num_threads()).max(8)
}

/// Returns whether the schema makes its type private.
pub(crate) fn check_schema(stored: &[u8], hash: SchemaHash) -> Result<bool> {
    let (key, mut tape) = (keys::schema(&hash), Tape::default());
    let damaged = |problem| Error::damaged(&key, problem);
    check_hash(&key, SchemaHash::of(stored), hash)?;
    if stored.len() > MAX_SCHEMA_BYTES {
        return Err(damaged("the schema is too large"));
    }
    let schema = tape.parse(stored, Rules::Stored).ok();
    let schema =
        schema.filter(|schema| schema.kind() == Kind::Object && schema.to_canonical().as_bytes() == stored);
    match schema.ok_or_else(|| damaged("the schema is not a canonical JSON object"))?.get("private") {
        Some(private) => {
            private.as_bool().ok_or_else(|| damaged("the schema's \"private\" is not a boolean"))
        }
        None => Ok(false),
    }
}

impl Checker {
    pub fn new(repository: Repository) -> Self {
        Self(Arc::new(Shared {
            reader: Reader::new(repository.clone(), Reader::DEFAULT_CACHE_BYTES),
            repository,
            // A low estimate of the items keeps the shards few, and so large enough for the largest.
            leaves: Cache::with_weighter(64, LEAF_CACHE_BYTES, BySize),
            files: Cache::new(FILES_REMEMBERED),
            schemas: Cache::new(SCHEMAS_REMEMBERED),
            turns: Arc::new(Semaphore::new(at_once())),
            long_node: Arc::new(Semaphore::new(1)),
        }))
    }

    /// Returns whether the schema makes its type private.
    pub(super) async fn schema(&self, hash: SchemaHash) -> Result<bool> {
        let check = async {
            check_schema(&self.repository.store().get(&keys::schema(&hash), MAX_SCHEMA_BYTES).await?, hash)
        };
        self.schemas.get_or_insert_async(&hash, check).await
    }

    /// Decodes these bytes or, with none, those in the store.
    pub(crate) async fn load(&self, hash: NodeHash, stored: Option<Bytes>) -> Result<Loaded> {
        let turn = self.turns.clone().acquire_owned().await.ok();
        match self.decode(hash, stored.clone(), USUAL_NODE_BYTES).await {
            Err(error) if error.kind == ErrorKind::Damaged => {
                let alone = self.long_node.clone().acquire_owned().await.ok();
                Ok(Loaded { node: self.decode(hash, stored, MAX_OBJECT_BYTES).await?, turn: [turn, alone] })
            }
            usual => Ok(Loaded { node: usual?, turn: [turn, None] }),
        }
    }

    async fn decode(&self, hash: NodeHash, stored: Option<Bytes>, limit: usize) -> Result<Node> {
        let key = keys::node(&hash);
        let stored = match stored {
            Some(stored) => stored,
            None => self.repository.store().get(&key, limit).await?,
        };
        compute(2 * stored.len(), move || decode_node(&key, &stored, hash, limit)).await
    }
}
