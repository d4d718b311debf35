//! HTTP request and response types, shared by server and client.
//!
//! Members marked *extension* are not in protocol v2. They have defaults, so a plain server's answers parse.

mod accounts;
mod collection;
mod error;
mod files;
mod mirrors;
mod operations;
mod push;
mod query;
mod records;
mod recovery;
mod takedown;
mod version;

pub use accounts::*;
pub use collection::*;
pub use error::*;
pub use files::*;
pub use mirrors::*;
pub use operations::*;
pub use push::*;
pub use query::*;
pub use records::*;
pub use recovery::*;
pub use takedown::*;
pub use version::*;

/// Names of headers.
pub mod header {
    pub const COLLECTION: &str = "x-underlay-collection";
    pub const RECORD_COUNT: &str = "x-underlay-record-count";
    pub const VERSION: &str = "x-underlay-version";
    pub const BASE: &str = "x-underlay-base";
    pub const SETS: &str = "x-underlay-sets";
    pub const REQUEST_ID: &str = "x-request-id";
    pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
}
