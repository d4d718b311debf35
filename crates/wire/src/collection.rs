//! Collections.

use serde::{Deserialize, Serialize};
use underlay_protocol::{
    CollectionId, CollectionSlug, Handle, Owner, Semver, Timestamp, VersionHash, Visibility,
};
use utoipa::ToSchema;

/// `POST /api/accounts/<owner>/collections`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CreateCollection {
    pub slug: CollectionSlug,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default)]
    pub public: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CreatedCollection {
    pub id: CollectionId,
    pub owner: String,
    pub slug: String,
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct HeadRef {
    pub semver: Semver,
    pub hash: VersionHash,
}

/// *Extension:* `PATCH C`. A member that is absent stays as it is.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UpdateCollection {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slug: Option<CollectionSlug>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// `null` clears it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "crate::push::present")]
    #[schema(value_type = Option<String>)]
    pub description: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public: Option<bool>,
}

/// `POST C/fork`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fork {
    pub target_org: Handle,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slug: Option<CollectionSlug>,
    /// *Extension:* a fork is private unless this says otherwise.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub public: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Forked {
    #[serde(flatten)]
    pub collection: CreatedCollection,
    pub forked_from: ForkSource,
    pub version: ForkVersion,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ForkSource {
    pub owner: String,
    pub slug: String,
    pub version: Semver,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ForkVersion {
    pub semver: Semver,
    pub record_count: u64,
}
