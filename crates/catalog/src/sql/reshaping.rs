//! Living through a newer release's migration.
//!
//! Once a table has gained a column, PostgreSQL refuses each `SELECT *` that was prepared before. sqlx prepares it again,
//! but a transaction is lost: one for each statement on each connection, which could use up all of a job's tries. So the
//! first such refusal retires every connection that is older.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::watch;

/// "cached plan must not change result type".
const FEATURE_NOT_SUPPORTED: &str = "0A000";

/// When this process last learned that a table changed shape.
#[derive(Clone, Default)]
pub(crate) struct Reshaping(Arc<watch::Sender<Option<Instant>>>);

impl Reshaping {
    pub fn watch_for(&self, error: &sqlx::Error) {
        if error.as_database_error().and_then(|cause| cause.code()).as_deref() == Some(FEATURE_NOT_SUPPORTED)
        {
            self.0.send_replace(Some(Instant::now()));
        }
    }

    /// Whether a connection of this age was made since.
    pub fn spares(&self, age: Duration) -> bool {
        self.0.borrow().is_none_or(|noticed| age < noticed.elapsed())
    }
}
