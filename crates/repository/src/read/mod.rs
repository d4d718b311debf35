//! Reading versions: records in order, single records, diffs, files and packs.
//!
//! Everything starts from a [`View`], which holds only the sets that it was opened with.

mod answers;
mod batch;
mod diff;
mod files;
mod gzipped;
mod lookup;
mod nodes;
mod offset;
mod overlap;
mod pack;
mod reach;
mod scan;
mod search;
pub mod tar;
mod view;
mod walk;
mod withheld;

pub use batch::{Batch, Item};
pub use diff::{Change, Moves};
pub use files::FileEntry;
pub use nodes::Reader;
pub use reach::Reached;
pub use scan::{Batches, Fetch};
pub use view::{Extent, Position, Selection, View};
pub use withheld::{Hidden, WithheldRecord};

/// How many objects a read may be fetching at once.
const AHEAD: usize = 8;
