//! Catalog errors, sorted by what the caller does next.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Try again. A transaction that ended this way may still have committed.
    #[error("the database failed: {0}")]
    Unavailable(String),
    /// Try again once the operator has made room.
    #[error("the database's disk is full")]
    Full,
    /// The job is no longer this worker's. Stop.
    #[error("the job was taken over or cancelled")]
    Fenced,
    /// The collector has been at work. Spare the keys that are to be published, then ask again with this.
    #[error("the new objects have not been checked against the garbage collector")]
    Unchecked(crate::Clearance),
    /// Write the objects again.
    #[error("the garbage collector removed {0} before it was published")]
    Collected(String),
    /// Try again, once the deletion is over.
    #[error("the garbage collector is removing {0}, which cannot be published until that is confirmed")]
    BeingDeleted(String),
    /// A row is not what this release writes. Report a bug.
    #[error("the database holds something unexpected: {0}")]
    Corrupt(String),
    #[error("the database is not migrated for this release: run `underlay migrate`")]
    NotMigrated,
}

impl Error {
    pub(crate) fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }

    pub(crate) fn corrupt(cause: impl ToString) -> Self {
        Self::Corrupt(cause.to_string())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        const SQLITE_FULL: &str = "13";
        const POSTGRES_DISK_FULL: &str = "53100";
        match &error {
            sqlx::Error::Database(cause)
                if matches!(cause.code().as_deref(), Some(SQLITE_FULL | POSTGRES_DISK_FULL)) =>
            {
                Self::Full
            }
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::ColumnNotFound(_) => Self::corrupt(error),
            _ => Self::unavailable(error),
        }
    }
}
