//! Where each object lives.

use underlay_protocol::{CollectionId, Commitment, FileHash, NodeHash, RecordHash, SchemaHash, VersionHash};

pub const COLLECTIONS: &str = "collections/";

/// Outside the protocol: the area that holds the trees of file reference counts.
pub const LEDGER_AREA: &str = "_underlay/ledger/";

pub const DELETIONS: &str = "_underlay/deleted/";
pub const TAKEDOWNS: &str = "_underlay/takedowns/";

pub fn node(hash: &NodeHash) -> String {
    format!("nodes/{hash}")
}

pub fn body(leaf: &NodeHash) -> String {
    format!("bodies/{leaf}.ndjson.gz")
}

pub fn record(hash: &RecordHash) -> String {
    format!("records/{hash}.json.gz")
}

pub fn schema(hash: &SchemaHash) -> String {
    format!("schemas/{hash}.json")
}

pub fn root(hash: &VersionHash) -> String {
    format!("roots/{}.json", hash.hex().as_str())
}

pub fn private_set(commitment: &Commitment) -> String {
    format!("private/{commitment}.json")
}

pub fn file(hash: &FileHash) -> String {
    format!("files/{hash}")
}

pub fn collection(id: CollectionId) -> String {
    format!("{COLLECTIONS}{id}/collection.json")
}

pub fn log_entry(id: CollectionId, seq: u64) -> String {
    format!("{COLLECTIONS}{id}/log/{seq}.json")
}

/// Outside the protocol: where a version's file reference counts and declarations are.
pub fn ledger(id: CollectionId, seq: u64) -> String {
    format!("{}{COLLECTIONS}{id}/ledger/{seq}.json", underlay_store::INTERNAL)
}

pub fn head(id: CollectionId) -> String {
    format!("{COLLECTIONS}{id}/head.json")
}

/// Where everything is that belongs to this collection alone.
pub fn collection_prefixes(id: CollectionId) -> [String; 2] {
    [format!("{COLLECTIONS}{id}/"), format!("{}{COLLECTIONS}{id}/", underlay_store::INTERNAL)]
}

/// Outside the protocol: the marker of a deleted collection.
pub fn deletion(id: CollectionId) -> String {
    format!("{DELETIONS}{id}.json")
}

/// Outside the protocol: where the markers are of the withheld file or record with this hash.
pub fn takedown_prefix(hex: &str) -> String {
    format!("{TAKEDOWNS}{hex}/")
}

/// Outside the protocol: the marker of a version that was imported without its private set.
pub fn public_only(id: CollectionId, seq: u64) -> String {
    format!("{}{COLLECTIONS}{id}/public-only/{seq}.json", underlay_store::INTERNAL)
}

/// The folders of the objects that are named by their hash.
pub const HASHED: [&str; 7] = ["roots/", "private/", "nodes/", "bodies/", "records/", "schemas/", "files/"];

/// Whether this is exactly the key of an object that is named by its hash.
pub fn is_hashed(key: &str) -> bool {
    key.strip_prefix("files/")
        .map_or_else(|| Packed::parse(key).is_some(), |hex| hex.parse::<FileHash>().is_ok())
}

/// The place in the log of the entry that has exactly this key.
pub fn seq_of(id: CollectionId, key: &str) -> Option<u64> {
    let seq = key.rsplit_once('/')?.1.strip_suffix(".json")?.parse().ok()?;
    (log_entry(id, seq) == key).then_some(seq)
}

/// An object that a pack may hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packed {
    Node(NodeHash),
    Body(NodeHash),
    Record(RecordHash),
    Schema(SchemaHash),
    PrivateSet(Commitment),
    Root(VersionHash),
}

impl Packed {
    pub fn parse(key: &str) -> Option<Self> {
        let (folder, name) = key.split_once('/')?;
        let (hex, ending) = name.split_at_checked(64)?;
        let NodeHash(hash) = hex.parse().ok()?;
        Some(match (folder, ending) {
            ("nodes", "") => Self::Node(NodeHash(hash)),
            ("bodies", ".ndjson.gz") => Self::Body(NodeHash(hash)),
            ("records", ".json.gz") => Self::Record(RecordHash(hash)),
            ("schemas", ".json") => Self::Schema(SchemaHash(hash)),
            ("private", ".json") => Self::PrivateSet(Commitment(hash)),
            ("roots", ".json") => Self::Root(VersionHash(hash)),
            _ => return None,
        })
    }
}
