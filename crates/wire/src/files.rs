//! Files, and uploading them in steps.

use serde::{Deserialize, Serialize};
use underlay_protocol::{FileHash, uuid_type};
use utoipa::ToSchema;

uuid_type!(/** A file upload of this server. Other servers may spell theirs otherwise. */ FileUploadId, "an upload id");

/// The answer to `PUT C/files/<hash>`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct StoredFile {
    pub hash: FileHash,
    pub status: String,
    pub size: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedFile {
    pub hash: FileHash,
    pub size: u64,
    pub media_type: Option<String>,
    /// How many records that the caller may read refer to it.
    pub reference_count: u64,
}

/// `POST C/files/uploads`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BeginFileUpload {
    #[serde(deserialize_with = "with_optional_prefix")]
    pub hash: FileHash,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
}

/// Reads a file's hash, which may start with `sha256:`.
pub fn with_optional_prefix<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<FileHash, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.strip_prefix("sha256:").unwrap_or(&text).parse().map_err(serde::de::Error::custom)
}

/// Where to PUT the bytes, without credentials: to `url`, or else in parts.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileUploadTicket {
    pub id: String,
    /// Seconds.
    pub expires_in: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part_count: Option<u64>,
    /// The first parts. `GET …/parts?from=` lists the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartUrl>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PartUrl {
    /// Counts from 1.
    pub part_number: u64,
    pub url: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct PartUrls {
    pub parts: Vec<PartUrl>,
}

/// `POST C/files/uploads/<id>/complete`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct CompleteFileUpload {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<SentPart>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SentPart {
    pub part_number: u64,
    /// The `ETag` header of the answer to the part's PUT.
    pub etag: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileUploadState {
    Pending,
    Verifying,
    Verified,
    Failed,
}

/// The 202 of `complete`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct FileUploadAccepted {
    pub id: String,
    pub status: FileUploadState,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct FileUploadStatus {
    pub id: String,
    pub hash: FileHash,
    pub size: u64,
    pub status: FileUploadState,
    pub error: Option<String>,
}
