//! Collections and their files.

use serde::{Deserialize, Serialize};
use underlay_protocol::{
    CollectionId, CollectionSlug, FileHash, Owner, Semver, Timestamp, VersionHash, Visibility,
};

/// `POST /api/accounts/<owner>/collections`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CreateCollection {
    pub slug: CollectionSlug,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default)]
    pub public: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CreatedCollection {
    pub id: CollectionId,
    pub owner: String,
    pub slug: String,
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Collection {
    pub id: CollectionId,
    pub owner: Owner,
    pub slug: String,
    pub name: String,
    pub description: Option<String>,
    pub visibility: Visibility,
    pub ark: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub version_count: u64,
    pub head: Option<HeadRef>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeadRef {
    pub semver: Semver,
    pub hash: VersionHash,
}

/// The answer to `PUT C/files/<hash>`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredFile {
    pub hash: FileHash,
    pub status: String,
    pub size: u64,
}
