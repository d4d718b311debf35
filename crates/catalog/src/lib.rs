//! Owners, collections, sessions and jobs, in SQLite or PostgreSQL. One query text serves both.
//!
//! The catalog decides every race. Transactions lock rows in one order: session, job, the
//! collector, collection.

mod accounts;
mod adoption;
mod clock;
mod collections;
mod connect;
mod deletions;
mod error;
mod file_uploads;
mod files;
mod garbage;
mod imports;
mod jobs;
mod mirrors;
mod overview;
mod sessions;
mod sql;
mod takedowns;
mod uploads;
mod versions;
mod workers;

use std::{sync::Arc, time::Duration};

pub use accounts::{Grant, NewToken};
pub use adoption::Adoption;
use async_trait::async_trait;
pub use clock::{Clock, SystemClock};
pub use collections::{Collection, Filter, Forking, Locator, NewCollection, Updated};
pub use error::{Error, Result};
pub use file_uploads::{FileUpload, UploadPlan, UploadRoute};
pub use garbage::{Clearance, Doomed, Tick};
pub use imports::ImportRow;
pub use jobs::{Control, FanIn, Job, JobId, JobKind, JobState, Lane, Lease, Refusal, Retries};
pub use mirrors::{Copied, MirrorLag, MirrorRow, NewMirror};
pub use overview::SessionFilter;
pub use sessions::{NewSession, Session};
pub use sql::Json;
use tokio::sync::watch;
use underlay_protocol::Timestamp;
pub use uploads::{Accepted, NewUpload};
pub use versions::{Logged, NewVersion, Published, Totals, VersionRow, Views};

/// Sees each operation start and end. Tests use it to inject faults.
#[async_trait]
pub trait Interceptor: Send + Sync {
    async fn before(&self, operation: &'static str) -> Result<()>;
    /// Called once a transaction has committed. An error here is a reply that was lost.
    async fn after(&self, operation: &'static str) -> Result<()>;
}

#[derive(Clone)]
pub struct Options {
    pub clock: Arc<dyn Clock>,
    pub interceptor: Option<Arc<dyn Interceptor>>,
    /// The longest wait for a connection or a statement.
    pub timeout: Duration,
    /// The most connections to PostgreSQL.
    pub connections: u32,
    pub retries: Retries,
    pub fan_in: FanIn,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            clock: Arc::new(SystemClock),
            interceptor: None,
            timeout: Duration::from_secs(20),
            connections: 16,
            retries: Retries::default(),
            fan_in: FanIn::default(),
        }
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Catalog {
    pools: sql::Pools,
    options: Arc<Options>,
    /// Fires when this process learns that a job was queued.
    queued: watch::Sender<()>,
    reshaping: sql::Reshaping,
}

impl Catalog {
    pub fn now(&self) -> Timestamp {
        self.options.clock.now()
    }

    pub fn retries(&self) -> Retries {
        self.options.retries
    }
}
