//! *Extension:* the operator's imports and garbage collections.

use serde::{Deserialize, Serialize};
use underlay_protocol::{CollectionId, CollectionSlug, Handle, Timestamp, uuid_type};
use utoipa::{IntoParams, ToSchema};

uuid_type!(ImportId, "an import id");

/// `POST /api/imports`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BeginImport {
    /// The id that it has, and keeps.
    pub collection: CollectionId,
    /// Its name on this server. The owner is created if need be.
    pub owner: Handle,
    pub slug: CollectionSlug,
}

#[derive(Debug, Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ObjectQuery {
    /// A key of the protocol's layout.
    pub key: String,
}

/// How far a background task has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum TaskState {
    /// An import that still takes objects.
    Staging,
    Running,
    Done,
    Failed,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    #[schema(value_type = String, format = "uuid")]
    pub id: ImportId,
    pub status: TaskState,
    /// It was begun before, and may hold objects already.
    #[serde(default)]
    pub resumed: bool,
    pub result: Option<Adopted>,
    pub error: Option<String>,
    pub expires_at: Timestamp,
}

/// A collection that was imported or restored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Adopted {
    pub id: CollectionId,
    pub owner: Handle,
    pub slug: CollectionSlug,
    pub public: bool,
    pub versions: u64,
    /// The versions that commit to a private set that the copy does not hold.
    pub public_only_versions: u64,
    /// In the latest version.
    pub records: u64,
}

/// `POST /api/garbage-collections`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CollectGarbage {
    /// Count the garbage, and remove nothing.
    pub dry_run: bool,
    /// Leave what was written this lately; by default, a day. It spares commits under way from building again.
    pub grace_seconds: u64,
}

impl Default for CollectGarbage {
    fn default() -> Self {
        Self { dry_run: false, grace_seconds: 24 * 3600 }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Amount {
    pub objects: u64,
    pub bytes: u64,
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.objects += other.objects;
        self.bytes += other.bytes;
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Garbage {
    /// What a version reaches, or a collection holds.
    pub live: Amount,
    /// What nothing reaches, but is younger than the grace period.
    pub young: Amount,
    /// What nothing reaches, and is older.
    pub unreachable: Amount,
    /// It is less if a commit took some into use meanwhile.
    pub removed: Amount,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct GarbageCollection {
    #[schema(format = "uuid")]
    pub id: String,
    pub status: TaskState,
    pub result: Option<Garbage>,
    pub error: Option<String>,
}
