//! Bodies: a leaf's lines as gzip members, with an index of the members in the first one's header.
//!
//! Under this codec a body's bytes depend only on its records. So an edit can copy the members that it does
//! not touch, and still write what a fresh build would.

mod index;
mod member;
mod plan;
mod raw;
mod read;
mod stored_leaf;

pub use index::Index;
pub use member::{Member, Stretch};
pub use plan::{BodyPlan, Draft, Packed};
pub(crate) use raw::RawBody;
pub use raw::exactly;
pub(crate) use read::{Input, Reader as BodyReader};
pub use stored_leaf::StoredLeaf;

/// Larger records go out of line.
const MAX_INLINE_BYTES: u64 = 64 << 10;
const POINTER_BYTES: usize = "{\"$ref\":\"\"}".len() + 64;

pub fn is_inline(size: u64) -> bool {
    size <= MAX_INLINE_BYTES
}

/// The length of the line for a record of this size, with its newline.
fn line_len(size: u64) -> usize {
    1 + if is_inline(size) { size as usize } else { POINTER_BYTES }
}

fn pointer(hex: &str) -> String {
    format!("{{\"$ref\":\"{hex}\"}}")
}
