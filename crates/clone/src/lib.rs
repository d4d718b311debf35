//! Clones: a collection in a local folder, in the protocol's layout, with every part checked as it arrived.
//!
//! [`pull`] makes one or brings it up to date. [`Offline`] reads one, and [`Local`] commits to it and pushes.
//! What the layout cannot say is kept under `_underlay/`.

mod build;
mod commit;
mod error;
mod files;
mod history;
mod local;
mod log;
mod packs;
mod pull;
mod push;
mod reading;
mod served;
mod trust;

pub use commit::{Committed, Unpushed};
pub use error::{Distrust, Error, Result};
pub use local::{Absent, Local, close_off};
pub use pull::{PullOptions, Pulled, pull};
pub use reading::Offline;
pub use served::Served;
pub use trust::TrustedKey;
