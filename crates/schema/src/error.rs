//! Why a schema is refused.

use underlay_protocol::InputError;

use crate::schema::MAX_SCHEMA_BYTES;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SchemaError {
    #[error(transparent)]
    Text(#[from] InputError),
    #[error("the canonical schema is {0} bytes, over the limit of {MAX_SCHEMA_BYTES}")]
    TooLarge(usize),
    /// Each text names a place in the schema and a cause.
    #[error("not a draft-07 schema: {}", .0.join("; "))]
    NotDraft7(Vec<String>),
    /// `place` is a JSON pointer into the schema, or `(root)`.
    #[error("{place}: {cause}")]
    Rule { place: String, cause: String },
}
