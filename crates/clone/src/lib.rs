//! Clones: a collection in a local folder, in the protocol's layout, with every part checked as it arrived.
//!
//! [`pull`] makes one or brings it up to date. What the layout cannot say is kept under `_underlay/`.

mod error;
mod files;
mod local;
mod log;
mod packs;
mod pull;
mod served;
mod trust;

pub use error::{Distrust, Error, Result};
pub use local::{Absent, Local};
pub use pull::{PullOptions, Pulled, pull};
pub use served::Served;
pub use trust::TrustedKey;
