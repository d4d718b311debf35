//! HTTP request and response types, shared by server and client.
//!
//! Members marked *extension* are not in protocol v2. They have defaults, so a plain server's answers parse.

mod collection;
mod error;
mod push;
mod version;

pub use collection::{Collection, CreateCollection, CreatedCollection, HeadRef, StoredFile};
pub use error::{ErrorBody, ValidationError};
pub use push::{
    Changes, CommitResult, Committing, FileDeclarations, Limits, Members, OpenSession, Opened, Phase,
    Progress, RangeJob, RangeState, Received, SessionId, SessionState, SessionStatus, Units, Upload, Uploads,
    extension,
};
pub use version::{Log, Summary, Version, VersionRef};

/// Names of headers.
pub mod header {
    pub const COLLECTION: &str = "x-underlay-collection";
    pub const RECORD_COUNT: &str = "x-underlay-record-count";
    pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
}
