//! Engine errors, sorted by what the caller does next, and the protocol's status for each.

use std::{fmt::Display, time::Duration};

use underlay_commit::BadRecords;
use underlay_store::ErrorKind;
use underlay_wire::{ErrorBody, ValidationError};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request must change.
    #[error("{}", .0.error)]
    Refused(Box<ErrorBody>),
    /// The same request may pass after a wait.
    #[error("{message}")]
    Busy { status: u16, message: String, retry_after: Duration },
    #[error("storage: {0}")]
    Store(#[from] underlay_store::Error),
    #[error(transparent)]
    Catalog(#[from] underlay_catalog::Error),
    #[error("{0}")]
    Bug(String),
}

/// What kind of failure an error is, when it is the server's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Passing,
    Full,
    Lasting,
}

impl From<underlay_commit::Error> for Error {
    fn from(error: underlay_commit::Error) -> Self {
        match error {
            underlay_commit::Error::Store(error) => Self::Store(error),
            inconsistent => Self::Bug(inconsistent.to_string()),
        }
    }
}

impl Error {
    pub fn refused(status_code: u16, message: impl Display) -> Self {
        Self::with(status_code, message, ErrorBody::default())
    }

    pub(crate) fn with(status_code: u16, message: impl Display, details: ErrorBody) -> Self {
        Self::Refused(Box::new(ErrorBody { error: message.to_string(), status_code, ..details }))
    }

    /// The one answer for what does not exist and for what may not be read.
    pub fn not_found() -> Self {
        Self::refused(404, "Not found")
    }

    pub fn needs_token() -> Self {
        Self::refused(401, "This needs a token: send `Authorization: Bearer <token>`")
    }

    pub(crate) fn bad_records(message: impl Display, bad: BadRecords) -> Self {
        let describe = |record: underlay_commit::BadRecord| ValidationError {
            line: record.line,
            record_id: record.id,
            slug: record.slug,
            errors: record.errors,
        };
        let validation_errors = bad.first.into_iter().map(describe).collect();
        Self::with(
            422,
            message,
            ErrorBody { total_errors: Some(bad.total), validation_errors, ..ErrorBody::default() },
        )
    }

    pub(crate) fn fault(&self) -> Option<Fault> {
        use underlay_catalog::Error as Catalog;
        Some(match self {
            Self::Refused(_) | Self::Busy { .. } => return None,
            Self::Store(error) => match error.kind {
                ErrorKind::Unavailable => Fault::Passing,
                ErrorKind::Full => Fault::Full,
                ErrorKind::Missing | ErrorKind::Damaged => Fault::Lasting,
            },
            Self::Catalog(
                Catalog::Unavailable(_)
                | Catalog::Fenced
                | Catalog::Unchecked(_)
                | Catalog::Collected(_)
                | Catalog::BeingDeleted(_),
            ) => Fault::Passing,
            Self::Catalog(Catalog::Full) => Fault::Full,
            Self::Catalog(Catalog::Corrupt(_) | Catalog::NotMigrated) | Self::Bug(_) => Fault::Lasting,
        })
    }

    /// Whether the fault is the server's, and so worth logging.
    pub fn is_internal(&self) -> bool {
        self.fault().is_some()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match (self, self.fault()) {
            (Self::Busy { retry_after, .. }, _) => Some(*retry_after),
            (_, Some(Fault::Passing)) => Some(Duration::from_secs(1)),
            (_, Some(Fault::Full)) => Some(Duration::from_secs(60)),
            _ => None,
        }
    }

    /// What any caller may be told. The cause of a server fault can name keys and hosts, so it is left out.
    pub fn body(&self) -> ErrorBody {
        use underlay_catalog::Error::{BeingDeleted, Collected};
        let (status_code, error) = match (self, self.fault()) {
            (Self::Refused(body), _) => return (**body).clone(),
            (Self::Busy { status, message, .. }, _) => (*status, message.as_str()),
            (_, Some(Fault::Full)) => {
                (503, "The server's disk is full. Nothing acknowledged is lost; try again once there is room")
            }
            (Self::Catalog(Collected(_) | BeingDeleted(_)), _) => {
                (503, "The server is collecting garbage that this would reuse; try again")
            }
            (Self::Store(_), Some(Fault::Passing)) => (503, "The server's storage is unavailable; try again"),
            (_, Some(Fault::Passing)) => (503, "The server's database is unavailable; try again"),
            _ => (500, "The server failed"),
        };
        ErrorBody { error: error.to_owned(), status_code, ..ErrorBody::default() }
    }

    /// What the publisher of a failed commit is told.
    pub(crate) fn body_with_cause(&self) -> ErrorBody {
        let body = self.body();
        if self.is_internal() {
            ErrorBody { error: format!("{} ({self})", body.error), ..body }
        } else {
            body
        }
    }
}
