//! Reading and writing the objects that are named by their hash.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use underlay_protocol::{
    Commitment, Metadata, NodeHash, PerSet, PrivateSet, RecordHash, Root, Salt, SchemaHash, Set, TypeSlug,
    VersionHash,
    json::{Rules, canonicalize, to_canonical},
    record::MAX_RECORD_BYTES,
    tree::{Leaf, Node},
};

use crate::{
    Error, Repository, Result, gzip, keys,
    task::{compute, offload},
};

/// A full leaf of the longest ids, all escaped, is smaller.
pub(crate) const MAX_OBJECT_BYTES: usize = 64 << 20;
/// For roots and private sets, which take many times their size to parse.
pub(crate) const MAX_ROOT_BYTES: usize = 16 << 20;
/// Deflate can make a record a little longer, and a writer may divide it into members.
pub(crate) const MAX_STORED_RECORD_BYTES: usize = 2 * MAX_RECORD_BYTES;

/// A version's root, with its private set if that was asked for and there is one.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub metadata: Option<Metadata>,
    pub sets: PerSet<Set>,
}

impl Snapshot {
    /// Each type, in either set, with its schema.
    pub fn types(&self) -> BTreeMap<TypeSlug, SchemaHash> {
        let listed = self.sets.public.types.iter().chain(&self.sets.private.types);
        listed.map(|(slug, listed)| (slug.clone(), listed.schema)).collect()
    }

    /// The root, and the private set that it commits to.
    pub fn seal(&self, salt: Salt) -> (Root, Option<PrivateSet>) {
        let private =
            (!self.sets.private.is_empty()).then(|| PrivateSet { set: self.sets.private.clone(), salt });
        let commitment = private.as_ref().map(PrivateSet::commitment);
        (Root::new(self.metadata.clone(), self.sets.public.clone(), commitment), private)
    }
}

pub(crate) fn check_hash<H: PartialEq>(key: &str, found: H, expected: H) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Error::damaged(key, "the content does not match its hash")) }
}

/// A stored node, whose text may be at most `limit` bytes.
pub(crate) fn decode_node(key: &str, stored: &[u8], hash: NodeHash, limit: usize) -> Result<Node> {
    let text = gzip::inflate(stored, limit).map_err(|error| Error::damaged(key, error))?;
    check_hash(key, NodeHash::of(&text), hash)?;
    Node::parse(text).map_err(|error| Error::damaged(key, error))
}

pub(crate) fn decode_record(key: &str, stored: &[u8], hash: RecordHash) -> Result<Vec<u8>> {
    let text = gzip::inflate(stored, MAX_RECORD_BYTES).map_err(|error| Error::damaged(key, error))?;
    check_hash(key, RecordHash::of(&text), hash).map(|()| text)
}

/// An object whose text must be the canonical form of a `T`, no more and no less.
pub(crate) fn decode_exact<T: DeserializeOwned + serde::Serialize>(key: &str, stored: &[u8]) -> Result<T> {
    let value: T = serde_json::from_slice(stored).map_err(|error| Error::damaged(key, error))?;
    let text = serde_json::to_vec(&value).map_err(|error| Error::damaged(key, error))?;
    if canonicalize(&text, Rules::Stored).is_ok_and(|canonical| canonical.as_bytes() == stored) {
        Ok(value)
    } else {
        Err(Error::damaged(key, "the object is not canonical, or has the wrong members"))
    }
}

pub(crate) fn decode_root(stored: &[u8], hash: VersionHash) -> Result<Root> {
    let key = keys::root(&hash);
    check_hash(&key, VersionHash::of(stored), hash)?;
    let root: Root = decode_exact(&key, stored)?;
    if root.is_v2() { Ok(root) } else { Err(Error::damaged(&key, "the root is not of protocol v2")) }
}

pub(crate) fn decode_private_set(stored: &[u8], commitment: Commitment) -> Result<PrivateSet> {
    let key = keys::private_set(&commitment);
    check_hash(&key, Commitment::of(stored), commitment)?;
    let private: PrivateSet = decode_exact(&key, stored)?;
    if private.set.is_empty() { Err(Error::damaged(&key, "the private set is empty")) } else { Ok(private) }
}

impl Repository {
    pub async fn read_node(&self, hash: NodeHash) -> Result<Node> {
        let (len, decode) = self.fetch_node(hash).await?;
        compute(len * 2, decode).await
    }

    /// `read_node` for a request that is waiting: a node of a usual size does not queue behind a commit.
    pub(crate) async fn read_node_promptly(&self, hash: NodeHash) -> Result<Node> {
        let (len, decode) = self.fetch_node(hash).await?;
        if len < 512 << 10 { decode() } else { offload(decode).await }
    }

    /// A node's stored size, and the CPU work that is left.
    async fn fetch_node(&self, hash: NodeHash) -> Result<(usize, impl FnOnce() -> Result<Node> + use<>)> {
        let key = self.key(keys::node(&hash));
        let stored = self.store.get(&key, MAX_OBJECT_BYTES).await?;
        Ok((stored.len(), move || decode_node(&key, &stored, hash, MAX_OBJECT_BYTES)))
    }

    /// Writes a node that [`gzip::deflate`] or [`gzip::deflate_leaf`] has compressed.
    pub async fn write_node(&self, hash: NodeHash, compressed: Vec<u8>) -> Result<()> {
        self.store.put(&self.key(keys::node(&hash)), compressed.into()).await
    }

    /// The canonical text of an out-of-line entry of a leaf.
    pub(crate) async fn read_record(&self, leaf: &Leaf, index: usize) -> Result<Bytes> {
        let hash = leaf.record_hash(index).unwrap_or(RecordHash([0; 32]));
        let (key, size) = (keys::record(&hash), leaf.size(index));
        let stored = self.store.get(&key, MAX_STORED_RECORD_BYTES).await?;
        compute(stored.len().max(size as usize), move || {
            let text = decode_record(&key, &stored, hash)?;
            check_hash(&key, text.len() as u64, size).map(|()| text.into())
        })
        .await
    }

    pub async fn write_record(&self, hash: RecordHash, compressed: Bytes) -> Result<()> {
        self.store.put(&keys::record(&hash), compressed).await
    }

    pub async fn read_schema(&self, hash: SchemaHash) -> Result<String> {
        let key = keys::schema(&hash);
        let stored = self.store.get(&key, MAX_OBJECT_BYTES).await?;
        check_hash(&key, SchemaHash::of(&stored), hash)?;
        String::from_utf8(stored.into()).map_err(|error| Error::damaged(&key, error))
    }

    pub async fn write_schema(&self, canonical: &str) -> Result<()> {
        let key = keys::schema(&SchemaHash::of(canonical.as_bytes()));
        self.store.put(&key, Bytes::copy_from_slice(canonical.as_bytes())).await
    }

    pub async fn read_root(&self, hash: VersionHash) -> Result<Root> {
        decode_root(&self.store.get(&keys::root(&hash), MAX_ROOT_BYTES).await?, hash)
    }

    /// The private set that a root commits to, with its salt.
    pub async fn read_salted(&self, root: &Root) -> Result<Option<PrivateSet>> {
        let Some(commitment) = root.private else { return Ok(None) };
        let stored = self.store.get(&keys::private_set(&commitment), MAX_ROOT_BYTES).await?;
        decode_private_set(&stored, commitment).map(Some)
    }

    /// The private set that a root commits to; an empty set if it has none.
    pub async fn read_private_set(&self, root: &Root) -> Result<Set> {
        Ok(self.read_salted(root).await?.map(|private| private.set).unwrap_or_default())
    }

    pub async fn read_snapshot(&self, hash: VersionHash, with_private: bool) -> Result<Snapshot> {
        let root = self.read_root(hash).await?;
        let private = if with_private { self.read_private_set(&root).await? } else { Set::default() };
        Ok(Snapshot { metadata: root.metadata, sets: PerSet { public: root.public, private } })
    }

    /// Writes the private set, then the root, whose presence says that all below it is there.
    pub async fn write_root(&self, root: &Root, private: Option<&PrivateSet>) -> Result<()> {
        if let Some(private) = private {
            self.store.put(&keys::private_set(&private.commitment()), to_canonical(private).into()).await?;
        }
        self.store.put(&keys::root(&root.hash()), to_canonical(root).into()).await
    }
}
