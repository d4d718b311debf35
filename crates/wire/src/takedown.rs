//! *Extension:* content that the operator withholds, from every collection.

use serde::{Deserialize, Serialize};
use underlay_protocol::{CollectionId, FileHash, RecordHash, Timestamp};
use utoipa::ToSchema;

use crate::VersionRef;

/// `POST /api/takedowns`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WithholdFile {
    #[serde(deserialize_with = "crate::files::with_optional_prefix")]
    pub file: FileHash,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// `POST C/takedowns`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WithholdRecord {
    #[serde(rename = "type")]
    pub slug: String,
    pub id: String,
    /// Only its content in this version, rather than every content that it has had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<VersionRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Withheld {
    File {
        hash: FileHash,
    },
    Record {
        hash: RecordHash,
        #[serde(rename = "type")]
        slug: String,
        id: String,
    },
}

impl Withheld {
    /// What the takedown is known by.
    pub fn hash(&self) -> String {
        match self {
            Self::File { hash } => hash.to_string(),
            Self::Record { hash, .. } => hash.to_string(),
        }
    }

    pub fn kind(&self) -> &'static str {
        if matches!(self, Self::File { .. }) { "file" } else { "record" }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Takedown {
    #[serde(flatten)]
    pub content: Withheld,
    /// Only the operator sees it.
    pub reason: Option<String>,
    pub created_at: Timestamp,
    /// The collections that were imported without this file. Each must be sent it before this is lifted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent_from: Vec<CollectionId>,
}
