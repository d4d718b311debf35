//! How the protocol's values appear in an OpenAPI document.

use serde_json::{Value, json};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{RefOr, Schema},
};

use crate::{
    CollectionId, CollectionInfo, CollectionSlug, FileHash, Handle, Metadata, NodeHash, Owner, RecordHash,
    SchemaHash, Semver, Timestamp, TypeSlug, VersionHash, Visibility,
    log::{Entry, Head},
};

macro_rules! describe {
    ($($($type:ty),+ => $schema:expr;)*) => {$($(
        impl PartialSchema for $type {
            fn schema() -> RefOr<Schema> {
                serde_json::from_value($schema).expect("a valid schema")
            }
        }

        impl ToSchema for $type {}
    )+)*};
}

fn text(pattern: &str) -> Value {
    json!({ "type": "string", "pattern": pattern })
}

fn object(description: &str, required: &[&str]) -> Value {
    json!({ "type": "object", "description": description, "required": required })
}

describe! {
    FileHash, NodeHash, RecordHash, SchemaHash => text("^[0-9a-f]{64}$");
    VersionHash => text("^ulv2:[0-9a-f]{64}$");
    Semver => text(r"^v?[0-9]+\.[0-9]+\.[0-9]+$");
    Handle => text("^[a-z0-9]+(-[a-z0-9]+)*$");
    CollectionSlug => text("^[A-Za-z0-9_-]{1,128}$");
    TypeSlug => json!({ "type": "string", "minLength": 1, "maxLength": 128 });
    CollectionId => json!({ "type": "string", "format": "uuid" });
    Timestamp => json!({ "type": "string", "format": "date-time" });
    Visibility => json!({ "type": "string", "enum": ["public", "private"] });
    Metadata => object("A version's metadata", &[]);
    Owner => object("The owner, as in collection.json", &["id", "did", "handle", "name"]);
    CollectionInfo => object("collection.json", &["id", "owner", "slug", "name", "visibility", "keys"]);
    Head => object("head.json", &["entryHash", "seq", "versionHash"]);
    Entry => object("A signed log entry", &["collectionId", "seq", "prev", "semver", "versionHash", "keyId", "sig"]);
}
