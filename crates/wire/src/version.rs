//! Versions and the log.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use underlay_protocol::{
    CollectionInfo, FileHash, Metadata, ParseError, SchemaHash, Semver, TypeSlug, VersionHash,
    log::{Entry, Head},
    text_type,
};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, Type},
};

/// How a URL names a version of a collection.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum VersionRef {
    #[default]
    Latest,
    Semver(Semver),
    /// The latest version that has this hash.
    Hash(VersionHash),
}

impl VersionRef {
    /// Whether this may mean the entry's version. It means the last such entry of a log.
    pub fn names(self, entry: &Entry) -> bool {
        match self {
            Self::Latest => true,
            Self::Semver(semver) => semver == entry.semver,
            Self::Hash(hash) => hash == entry.version_hash,
        }
    }
}

impl fmt::Display for VersionRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.write_str("latest"),
            Self::Semver(semver) => semver.fmt(f),
            Self::Hash(hash) => hash.fmt(f),
        }
    }
}

impl FromStr for VersionRef {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let named = (text == "latest").then_some(Self::Latest);
        let parsed = named.or(text.parse().ok().map(Self::Semver)).or(text.parse().ok().map(Self::Hash));
        parsed.ok_or_else(|| {
            ParseError::new(text, "a version: a number such as v1.2.0, a ulv2: hash, or latest")
        })
    }
}

text_type!(VersionRef);

impl PartialSchema for VersionRef {
    fn schema() -> RefOr<Schema> {
        let pattern = r"^(latest|v?[0-9]+\.[0-9]+\.[0-9]+|ulv2:[0-9a-f]{64})$";
        ObjectBuilder::new().schema_type(Type::String).pattern(Some(pattern)).examples(["latest"]).into()
    }
}

impl ToSchema for VersionRef {}

/// Its counts cover only what the caller may read.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub semver: Semver,
    pub hash: VersionHash,
    pub base_semver: Option<Semver>,
    pub message: Option<String>,
    pub app_id: Option<String>,
    pub created_at: String,
    pub record_count: u64,
    pub file_count: u64,
    pub total_bytes: u64,
    pub type_counts: BTreeMap<TypeSlug, u64>,
    pub ark: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Version {
    #[serde(flatten)]
    pub summary: Summary,
    pub metadata: Option<Metadata>,
    #[schema(value_type = BTreeMap<String, Object>)]
    pub schemas: BTreeMap<TypeSlug, Box<RawValue>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Log {
    pub collection: Option<CollectionInfo>,
    pub head: Option<Head>,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Schemas {
    pub semver: Semver,
    pub schemas: Vec<ListedSchema>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedSchema {
    pub slug: TypeSlug,
    pub schema_hash: SchemaHash,
    #[schema(value_type = Object)]
    pub schema: Box<RawValue>,
}

/// `manifest.json` of an export.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ExportManifest {
    pub collection: crate::Collection,
    pub version: Summary,
    pub metadata: Option<Metadata>,
    #[schema(value_type = BTreeMap<String, Object>)]
    pub schemas: BTreeMap<TypeSlug, Box<RawValue>>,
    pub files_missing: Vec<FileHash>,
    pub files_withheld: Vec<FileHash>,
}
