//! From uploads to a root. No SQL: the caller keeps the list of runs and decides who does each step.
//!
//! [`stage`] turns a request into a sorted [`Run`]. A [`Commit`] then [plans](Commit::plan) key ranges,
//! [builds](Commit::build) each, anywhere and in any order, and [assembles](Commit::assemble) the results.
//! `docs/divided-commits.md` argues why the cuts never show in what is stored.

mod adopt;
mod assemble;
mod batch;
mod commit;
mod error;
mod files;
mod inspect;
mod key;
mod plan;
mod range;
mod run;
mod stage;
mod staging;
mod tree;
mod types;

pub use adopt::Adopter;
pub use assemble::{Assembled, Changed, Outcome};
pub use commit::{Base, Commit, Request};
pub use error::{Error, Result};
pub use files::{Declarations, HeldFiles, Ledger, recount};
pub use key::{Key, KeyRange};
pub use plan::Division;
pub use range::RangeOutput;
pub use run::{Run, compact};
pub use stage::{BadRecord, BadRecords, Limits, Lines, StageError, Staged, stage};
pub use staging::Staging;
pub use types::TypeSet;
