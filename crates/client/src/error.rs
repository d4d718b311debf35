//! What can go wrong, sorted by what the caller does next.

use std::{fmt, io, path::Path};

use underlay_protocol::{FileHash, TypeSlug};
use underlay_wire::ErrorBody;

use crate::Problem;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input must be mended. `first` holds the earliest problems found; the observer saw every one.
    #[error("{}", summarize(*.count, .first))]
    Input { count: u64, first: Vec<Problem> },
    /// The push would do something that its options must allow first.
    #[error(transparent)]
    Guard(#[from] Guard),
    /// The arguments cannot work together.
    #[error("{0}")]
    Usage(String),
    #[error("the server answered {}: {}", .0.status_code, .0.error)]
    Refused(Box<ErrorBody>),
    /// Someone else published between the comparison and the commit. Nothing was published.
    #[error("the collection got a new version during the push")]
    Overtaken,
    #[error("the same push is already running")]
    AlreadyRunning,
    #[error("{0} changed while it was being read")]
    InputChanged(String),
    #[error("no answer from {origin}: {cause}")]
    Network { origin: String, cause: String },
    #[error("{origin} is not trusted: {cause}")]
    Certificate { origin: String, cause: String },
    /// An answer breaks the protocol, or fails its hash or signature.
    #[error("the server's answer is not sound: {0}")]
    Unsound(String),
    /// A clone has no such version or record.
    #[error("{0}")]
    NotFound(String),
    /// An object of a clone is missing, or is not what its key says.
    #[error("{0}")]
    Damaged(String),
    #[error("{what}: {cause}")]
    Io { what: String, cause: io::Error },
}

/// A change that is refused unless asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Guard {
    #[error("this would delete {deleted} of the {held} records of type {slug}")]
    MassDelete { slug: TypeSlug, deleted: u64, held: u64 },
    #[error("the new schema would make the private type {0} public")]
    TypeTurnsPublic(TypeSlug),
    #[error("this would make {count} private record(s) public, such as {example}")]
    RecordsTurnPublic { count: u64, example: String },
    #[error("every record of type {slug} is private, but this would add {count} public one(s)")]
    PublicAmongPrivate { slug: TypeSlug, count: u64 },
    #[error("this would make the private file {0} public")]
    FileTurnsPublic(FileHash),
}

fn summarize(count: u64, first: &[Problem]) -> String {
    match first {
        [only] if count == 1 => only.to_string(),
        _ => format!("the input has {count} problems"),
    }
}

impl Error {
    /// The HTTP status, if the server refused.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused(body) => Some(body.status_code),
            _ => None,
        }
    }

    /// Whether the same call may work later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Network { .. }) || matches!(self.status(), Some(408 | 429 | 500 | 502..=504))
    }

    pub fn unsound(what: impl fmt::Display) -> Self {
        Self::Unsound(what.to_string())
    }

    pub fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { what: path.display().to_string(), cause }
    }

    pub fn scratch(cause: io::Error) -> Self {
        Self::Io { what: format!("a temporary file in {}", std::env::temp_dir().display()), cause }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Input { count: 1, first: vec![problem] }
    }
}

/// Turns the server's 404 into `None`.
pub(crate) fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.status() == Some(404) => Ok(None),
        other => other.map(Some),
    }
}
