//! *Extension:* buckets that a collection is copied to.

use serde::{Deserialize, Serialize};
use underlay_protocol::{Timestamp, uuid_type};
use utoipa::ToSchema;

use crate::Sets;

uuid_type!(MirrorId, "a mirror id");

/// Where a mirror is, and what goes there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct MirrorTarget {
    /// `s3://bucket/prefix`.
    pub url: String,
    /// `https://host[:port]`, for a store that is not Amazon's.
    pub endpoint: Option<String>,
    /// By default `us-east-1`.
    pub region: Option<String>,
    #[serde(default)]
    pub sets: Sets,
    /// Declares that only the owner can read the location. A private collection or set needs this.
    #[serde(default)]
    pub private: bool,
}

/// No answer ever holds these. It has no `Debug`, so that no log does either.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MirrorCredentials {
    pub access_key_id: String,
    pub secret_access_key: String,
}

/// `POST C/mirrors`. For a location that is attached already, it replaces the credentials and settings.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct AttachMirror {
    #[serde(flatten)]
    pub target: MirrorTarget,
    #[serde(flatten)]
    pub credentials: MirrorCredentials,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum MirrorState {
    /// It has all that it should.
    Current,
    Copying,
    /// The last try failed. Another follows.
    Failing,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mirror {
    #[schema(value_type = String, format = "uuid")]
    pub id: MirrorId,
    /// `owner/slug`.
    pub collection: String,
    #[serde(flatten)]
    pub target: MirrorTarget,
    pub state: MirrorState,
    pub versions_copied: u64,
    pub versions_behind: u64,
    /// How long the oldest version that it lacks has waited.
    pub lag_seconds: u64,
    /// Files that were left out because they are withheld.
    pub files_withheld: u64,
    pub error: Option<String>,
    pub retry_at: Option<Timestamp>,
    pub created_at: Timestamp,
}
