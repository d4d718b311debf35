//! Versions and the log.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use underlay_protocol::{
    CollectionInfo, Metadata, ParseError, Semver, TypeSlug, VersionHash,
    log::{Entry, Head},
    text_type,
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

/// Its counts cover only what the caller may read.
#[derive(Debug, Clone, Serialize, Deserialize)]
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Version {
    #[serde(flatten)]
    pub summary: Summary,
    pub metadata: Option<Metadata>,
    pub schemas: BTreeMap<TypeSlug, Box<RawValue>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Log {
    pub collection: Option<CollectionInfo>,
    pub head: Option<Head>,
    pub entries: Vec<Entry>,
}
