//! The JSON Schema dialect of Underlay protocol v2: compiles a type's schema and validates records.
//!
//! Schemas come from publishers, so every loop here pays a [`Budget`] and every recursion is bounded.

mod budget;
mod compile;
mod constants;
mod document;
mod error;
mod evaluate;
mod format;
mod names;
mod node;
mod pattern;
mod place;
mod schema;

pub use budget::Budget;
pub use error::SchemaError;
pub use schema::Schema;
