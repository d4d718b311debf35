//! The body of every refusal.

use serde::{Deserialize, Serialize};
use underlay_protocol::{FileHash, Semver, VersionHash};
use utoipa::ToSchema;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ErrorBody {
    pub error: String,
    pub status_code: u16,
    /// The head, when the base is not it. The inner `None` is a collection with no version.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "crate::push::present")]
    #[schema(value_type = Option<Semver>)]
    pub current_version: Option<Option<Semver>>,
    /// The head's hash, when a commit changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<VersionHash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_errors: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub validation_errors: Vec<ValidationError>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files_needed: Vec<FileHash>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValidationError {
    /// Counts the request's non-empty lines from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_id: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub slug: Option<String>,
    pub errors: Vec<String>,
}
