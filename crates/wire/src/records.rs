//! Records, their history, and what differs between versions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use underlay_protocol::{FileHash, RecordHash, SchemaHash, Semver, TypeSlug, VersionHash};
use utoipa::ToSchema;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Record {
    pub id: String,
    #[serde(rename = "type")]
    pub slug: String,
    #[schema(value_type = Value)]
    pub data: Box<RawValue>,
    pub hash: RecordHash,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    /// The version that was read, when the record was asked for alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semver: Option<Semver>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    /// Less than was asked for if that is over the cap, or the page was full by size.
    pub limit: u64,
    pub has_more: bool,
    pub next_cursor: Option<String>,
    /// On pages of records: how many there are in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RecordPage {
    pub records: Vec<Record>,
    pub pagination: Page,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct History {
    #[serde(rename = "type")]
    pub slug: String,
    pub id: String,
    /// Oldest first.
    pub changes: Vec<HistoryEntry>,
    /// The oldest versions were not looked at.
    pub truncated: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    pub seq: u64,
    pub semver: Semver,
    pub created_at: String,
    pub change: ChangeKind,
    pub hash: Option<RecordHash>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Updated,
    Removed,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Diff {
    pub from: Option<Semver>,
    pub to: Semver,
    pub added: Vec<DiffRecord>,
    pub updated: Vec<DiffRecord>,
    pub removed: Vec<DiffRecord>,
    pub pagination: Page,
    pub meta: DiffMeta,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct DiffRecord {
    pub id: String,
    #[serde(rename = "type")]
    pub slug: String,
    /// Absent from a removal.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "crate::push::present")]
    #[schema(value_type = Value)]
    pub data: Option<Box<RawValue>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffMeta {
    pub schema_changed: bool,
    pub metadata_changed: bool,
    /// The file counts are zero after the first page.
    pub files_added: u64,
    pub files_removed: u64,
}

/// It has `records`, or else `since` and `delta`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub semver: Semver,
    pub hash: VersionHash,
    pub schemas: BTreeMap<TypeSlug, SchemaHash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub records: Option<Vec<ManifestRecord>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Semver>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta: Option<Delta>,
    /// Empty after the first page.
    pub files: Vec<FileHash>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub files_truncated: bool,
    pub pagination: Page,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManifestRecord {
    pub id: String,
    #[serde(rename = "type")]
    pub slug: String,
    pub hash: RecordHash,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_hash: Option<RecordHash>,
    /// On an update that moved the record between sets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_private: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Delta {
    pub added: Vec<ManifestRecord>,
    pub updated: Vec<ManifestRecord>,
    pub removed: Vec<ManifestRecord>,
}

pub const MAX_LOOKUP_KEYS: usize = 1000;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RecordKey {
    #[serde(rename = "type")]
    pub slug: String,
    pub id: String,
}

/// *Extension:* `POST V/lookup`, the part of a manifest that has these keys.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Lookup {
    /// At most 1,000.
    pub keys: Vec<RecordKey>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LookedUp {
    /// Those that the version has, in the order asked.
    pub records: Vec<ManifestRecord>,
    /// How many public records there are of each public type that was named.
    pub public_counts: BTreeMap<TypeSlug, u64>,
}
