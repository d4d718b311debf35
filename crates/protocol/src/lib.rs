//! Underlay protocol v2: everything that decides a hash or a signature. No I/O.

mod collection;
mod hash;
mod input;
pub mod json;
pub mod log;
mod names;
#[cfg(feature = "openapi")]
mod openapi;
pub mod record;
mod root;
mod semver;
mod text_type;
mod timestamp;
pub mod tree;

pub use collection::{CollectionInfo, Owner, Visibility};
pub use hash::{
    Commitment, EntryHash, FileHash, FileHasher, NodeHash, RecordHash, Salt, SchemaHash, VersionHash,
};
pub use input::{Code, InputError};
pub use names::{CollectionId, CollectionSlug, Handle, MAX_ID_BYTES, TypeSlug};
pub use root::{Metadata, PerSet, PrivateSet, Root, Set, SetKind, TypeTree};
pub use semver::{Bump, Semver};
pub use text_type::ParseError;
pub use timestamp::Timestamp;
