//! Reads for people rather than programs: sizes, numbered pages, and both sides of a change.

mod comparison;
mod outline;
mod rows;

pub use comparison::{Comparison, Content, Revision};
pub use outline::{FileFacts, Outline, TypeOutline};
pub use rows::{Row, Rows, Start};
