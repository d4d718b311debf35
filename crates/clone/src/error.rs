//! Why a clone could not be made, pulled, committed to or pushed.

use std::{
    io,
    path::{Path, PathBuf},
};

use underlay_protocol::{CollectionId, Semver, VersionHash, log::PublicKey};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Client(#[from] underlay_client::Error),
    /// The folder's own objects.
    #[error(transparent)]
    Store(#[from] underlay_store::Error),
    #[error(transparent)]
    Log(#[from] Distrust),
    #[error("the server's {version} is refused: {cause}")]
    Pack { version: Semver, cause: underlay_store::Error },
    #[error(
        "the server withholds a record of {0} for legal reasons, and a version cannot be checked without it"
    )]
    RecordWithheld(Semver),
    #[error("{} is not a clone", .0.display())]
    NotAClone(PathBuf),
    #[error("{} is not empty, and is not a clone", .0.display())]
    NotEmpty(PathBuf),
    #[error("another command is changing {}", .0.display())]
    Busy(PathBuf),
    #[error("this clone holds the private set too, which takes a token that may read it")]
    NeedsToken,
    #[error("{0} has a private set that this clone does not hold, and a version built here would drop it")]
    PrivateSetAbsent(Semver),
    #[error("the server holds the private set of {0}, which this clone lacks and its commit would drop")]
    PrivateSetServed(Semver),
    #[error("the server has a new version, {0}, that the unpushed commits here do not build on")]
    Diverged(Semver),
    #[error(
        "the server published {semver} as {theirs}, which is not the version that was committed here, {ours}"
    )]
    Mismatch { semver: Semver, ours: VersionHash, theirs: VersionHash },
    #[error("{semver} is published, but could not be pulled: {cause}")]
    Unconfirmed { semver: Semver, cause: Box<Self> },
    #[error(transparent)]
    Commit(#[from] underlay_commit::Error),
}

/// Why a log is refused.
#[derive(Debug, thiserror::Error)]
pub enum Distrust {
    #[error("the log went back: the server has {theirs} of the {ours} versions that are here")]
    WentBack { ours: u64, theirs: u64 },
    #[error("the log forked: the server's entry {seq} is not the one that is here")]
    Forked { seq: u64 },
    #[error("the log changed keys: entry {seq} is signed by {key} (id {}), which is not trusted", key.id())]
    NewKey { seq: u64, key: Box<PublicKey> },
    #[error("the URL names collection {theirs}, but this is a clone of {ours}")]
    OtherCollection { ours: CollectionId, theirs: CollectionId },
    #[error("the log is not valid: {0}")]
    Invalid(String),
}

impl Error {
    pub fn of_client(&self) -> Option<&underlay_client::Error> {
        if let Self::Client(error) = self { Some(error) } else { None }
    }

    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| underlay_client::Error::at(path)(cause).into()
    }
}
