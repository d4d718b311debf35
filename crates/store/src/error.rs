//! Storage errors, sorted by what the caller does next.

use std::{fmt, io};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// There is no such object.
    Missing,
    /// The object is not what its key promises. Trying again will not help.
    Damaged,
    /// There is no room. Try again once the operator has made some.
    Full,
    /// Anything else. Try again.
    Unavailable,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{key}: {cause}")]
pub struct Error {
    pub kind: ErrorKind,
    pub key: String,
    pub cause: String,
}

impl Error {
    pub fn new(kind: ErrorKind, key: &str, cause: impl fmt::Display) -> Self {
        Self { kind, key: key.to_owned(), cause: cause.to_string() }
    }

    pub fn missing(key: &str) -> Self {
        Self::new(ErrorKind::Missing, key, "the object is missing")
    }

    pub fn damaged(key: &str, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Damaged, key, cause)
    }

    pub fn from_io(key: &str, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Self::new(ErrorKind::Full, key, "the disk is full")
            }
            _ => Self::new(ErrorKind::Unavailable, key, error),
        }
    }
}

/// None in place of the error that there is no such object.
pub fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::Missing => Ok(None),
        other => other.map(Some),
    }
}
