//! Checks a repository that nobody vouches for against sections 4 to 6 of the protocol, in bounded memory.
//!
//! A version is checked beside the one before it, and what they share in the same place is not read again.
//! None of this uses the commit's builder, so it is a second opinion on what that writes.

mod checker;
mod files;
mod leaf;
mod log;
mod repair;
mod report;
mod sets;
mod trees;
mod version;

use std::collections::BTreeSet;

pub use checker::Checker;
pub(crate) use checker::{Loaded, check_schema};
pub use files::{WITHHELD, hashed};
pub(crate) use leaf::Checked;
pub use log::check_successor;
pub use repair::repair;
pub(crate) use report::Problems;
pub use report::{Problem, Report, Verified};
use underlay_protocol::{CollectionId, FileHash, Semver, log::PublicKey};
pub(crate) use version::Version;

use crate::{Repository, Result};

/// Which private sets must be here. Once one version's is, those of the later ones always must.
#[derive(Debug, Clone, Copy, Default)]
pub enum PrivateSets {
    #[default]
    Optional,
    /// Those of the versions after this many.
    After(u64),
    /// Those that a server has not marked as imported without.
    Unmarked,
}

/// The default checks every version of every collection.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub collection: Option<CollectionId>,
    /// Only this version. The whole log is checked all the same.
    pub version: Option<Semver>,
    /// The keys that may sign, in place of those that `collection.json` lists.
    pub keys: Option<Vec<PublicKey>>,
    pub private_sets: PrivateSets,
    /// Files that are known not to be here.
    pub absent_files: BTreeSet<FileHash>,
}

/// Checks every version of every collection.
pub async fn verify(repository: &Repository) -> Result<Vec<Report>> {
    verify_with(repository, &Options::default()).await
}

/// An error is a failure to read. What is wrong with the repository is in the reports.
pub async fn verify_with(repository: &Repository, options: &Options) -> Result<Vec<Report>> {
    let (checker, mut reports) = (Checker::new(repository.clone()), Vec::new());
    let ids = match options.collection {
        Some(id) => [id].into(),
        None => repository.collections().await?,
    };
    for id in ids {
        reports.push(checker.collection(id, options).await?);
    }
    Ok(reports)
}
