//! The use cases: push, publish and read. An engine keeps no state that another could not do without, so any
//! process can serve any request or run any job.

mod access;
mod accounts;
mod adoption;
mod collections;
mod deletion;
mod error;
mod files;
mod fork;
mod garbage;
mod jobs;
mod mirrors;
mod operations;
mod push;
mod read;
mod schemas;
mod settings;
mod sign_in;
mod sweep;
mod takedowns;
mod write_out;

use std::sync::Arc;

pub use access::{Access, Caller, Manager, Operator, Publisher, TokenDigest};
pub use adoption::Restored;
pub use collections::RESERVED_HANDLES;
pub use error::{Error, Result};
pub use files::File;
pub use mirrors::{Connector, CredentialsKey, Mirroring};
pub use operations::Overseer;
pub use push::{BodySize, Committed, UploadKind};
pub use read::{Export, Lines, Pack, browse};
pub use settings::{Http, Settings};
pub use sign_in::SIGN_IN_LIFE;
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use underlay_catalog::Catalog;
pub use underlay_catalog::{Lane, Locator};
use underlay_protocol::log::SigningKey;
use underlay_repository::{Repository, read::Reader};
pub use underlay_store::ByteStream;

/// What an engine is made from.
pub struct Parts {
    pub catalog: Catalog,
    pub repository: Repository,
    pub signing_key: SigningKey,
    pub operator_token: Option<TokenDigest>,
    /// How this process is named in job timelines.
    pub name: String,
    pub settings: Settings,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

pub struct Shared {
    catalog: Catalog,
    repository: Repository,
    reader: Reader,
    takedowns: takedowns::Caches,
    signing_key: SigningKey,
    operator_token: Option<TokenDigest>,
    name: String,
    settings: Settings,
    schemas: schemas::Cache,
    specs: push::SpecCache,
    admission: push::Admission,
    under_way: push::UnderWay,
    /// One permit for each commit that may run inside a request.
    inline_commits: Arc<Semaphore>,
    /// Jobs and clean-ups, which outlive whatever started them.
    background: TaskTracker,
    /// Tells requests that wait on a commit to answer 202, and new commits to go to the queue.
    draining: CancellationToken,
    /// Tells running jobs to hand themselves back.
    stopping: CancellationToken,
}

impl std::ops::Deref for Engine {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Engine {
    pub fn new(Parts { catalog, repository, signing_key, operator_token, name, settings }: Parts) -> Self {
        Self(Arc::new(Shared {
            catalog,
            reader: Reader::new(repository.clone(), settings.cache_bytes),
            takedowns: takedowns::Caches::default(),
            repository,
            signing_key,
            operator_token,
            name,
            schemas: schemas::cache(),
            specs: push::spec_cache(),
            admission: push::Admission::new(&settings),
            under_way: push::UnderWay::default(),
            inline_commits: Arc::new(Semaphore::new(4 * rayon::current_num_threads())),
            background: TaskTracker::new(),
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
            settings,
        }))
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Whether the database and the store both answer.
    pub async fn check_ready(&self) -> Result<()> {
        let probe = format!("{}ready", underlay_store::INTERNAL);
        let (catalog, store) = tokio::join!(self.catalog.ping(), self.repository.store().get_tagged(&probe));
        catalog?;
        Ok(store.map(drop)?)
    }

    /// Stops taking on commits, and stops waiting for them.
    pub fn begin_stopping(&self) {
        self.draining.cancel();
    }

    /// Lets the jobs in this process finish for up to `grace`, then hands back the rest.
    pub async fn stop(&self, grace: std::time::Duration) {
        self.background.close();
        let _ = tokio::time::timeout(grace, self.background.wait()).await;
        self.stopping.cancel();
        self.background.wait().await;
    }
}

/// Bytes from the operating system's generator.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system has a random number generator");
    bytes
}
