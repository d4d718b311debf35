//! Push sessions.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;
use underlay_protocol::{FileHash, Semver, Timestamp, VersionHash, uuid_type};
use utoipa::ToSchema;

use crate::ErrorBody;

uuid_type!(/** A session of this server. Other servers may spell theirs otherwise. */ SessionId, "a session id");

/// What `Opened::extensions` can list.
pub mod extension {
    /// Uploads take an `Idempotency-Key`, and `GET C/push/<sid>/uploads` lists the keys held.
    pub const IDEMPOTENCY_KEYS: &str = "idempotency-keys";
    /// Request bodies may have this `Content-Encoding`.
    pub const GZIP: &str = "gzip";
    pub const ZSTD: &str = "zstd";
    /// A status request takes `wait_ms`.
    pub const STATUS_WAIT: &str = "status-wait";
}

/// Tells a member that is null from one that is absent.
pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// An object's members as they were written, repeats included, so that the input rules can still be applied.
#[derive(Debug, Clone, Default)]
pub struct Members(pub Vec<(String, Box<RawValue>)>);

impl Serialize for Members {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// `POST C/push`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct OpenSession {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Semver>,
    /// *Extension:* build on a head whose private set this server does not hold, and so drop that set.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drop_private: bool,
    /// The whole type set: a type left out is removed with its records.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, Object>>)]
    pub schemas: Option<Members>,
    /// An object, or `null` to clear it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schema(value_type = Option<Object>)]
    pub metadata_patch: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<FileDeclarations>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strip_unknown_fields: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_key_order: Option<bool>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct FileDeclarations {
    pub add: Vec<FileHash>,
    pub remove: Vec<FileHash>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Limits {
    pub open_bytes: u64,
    pub batch_bytes: u64,
    pub batch_lines: u64,
    pub session_idle_seconds: u64,
    pub open_sessions: u64,
    pub file_bytes: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Opened {
    pub session_id: String,
    pub base: Option<Semver>,
    pub needed_files: Vec<FileHash>,
    pub expires_at: Timestamp,
    #[serde(default)]
    pub in_key_order: bool,
    pub limits: Limits,
    /// *Extension:* which of [`extension`] the server offers.
    #[serde(default)]
    pub extensions: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Received {
    pub received: u64,
}

/// *Extension:* `GET C/push/<sid>/uploads`, the uploads that had a key, in the order that counts.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Uploads {
    pub uploads: Vec<Upload>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Upload {
    pub key: String,
    pub received: u64,
}

/// A commit's 201.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommitResult {
    pub semver: Semver,
    pub hash: VersionHash,
    pub record_count: u64,
    pub file_count: u64,
    pub changes: Changes,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Changes {
    pub added: u64,
    pub removed: u64,
    pub updated: u64,
}

/// A commit's 202.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Committing {
    pub session_id: String,
    pub status: SessionState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SessionState {
    Open,
    Committing,
    Committed,
    Failed,
    Expired,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SessionStatus {
    pub session_id: String,
    pub status: SessionState,
    pub records_received: u64,
    pub expires_at: Timestamp,
    pub created_at: Timestamp,
    pub result: Option<CommitResult>,
    pub error: Option<ErrorBody>,
    /// The protocol leaves its shape open, so another server's reads as none.
    #[serde(default, deserialize_with = "if_understood")]
    pub progress: Option<Progress>,
}

fn if_understood<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Progress>, D::Error> {
    Ok(serde_json::from_value(serde_json::Value::deserialize(deserializer)?).ok())
}

/// How far the latest commit of a session has come. It stays after the end.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub phase: Phase,
    /// Its range jobs. An undivided commit has one.
    pub units: Units,
    /// The range jobs of a divided commit, in key order.
    pub ranges: Vec<RangeJob>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Planning,
    Building,
    Assembling,
    Publishing,
    Done,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Units {
    pub done: u64,
    pub total: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RangeJob {
    pub state: JobState,
    /// The worker that has it, or had it last.
    pub worker: Option<String>,
    pub tries: u64,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    /// Why the last try failed.
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Queued,
    Running,
    Done,
    /// It failed for good, or its commit ended first.
    Cancelled,
}
