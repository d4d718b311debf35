//! `underlay restore`: rebuilding a lost catalog from the repository.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use underlay_engine::{Engine, Parts, Restored, random_bytes};
use underlay_protocol::log::SigningKey;
use underlay_repository::Repository;

use crate::{Settings, data_dir::DataDir, services::Services};

#[derive(Args)]
pub struct Restore {
    /// The data folder of `underlay serve` [default: UNDERLAY_DATA or ./underlay-data, unless a database or a store is given]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    services: Services,
    /// Restore a collection even if its private sets are missing, as they are from a public mirror
    #[arg(long)]
    drop_private: bool,
}

impl Restore {
    pub async fn run(self) -> Result<Restored> {
        let (settings, mut data) = (Settings::default(), None);
        let (catalog, store) = if self.data.is_none() && self.services.is_given() {
            self.services.migrate().await?;
            self.services.connect(&settings).await?
        } else {
            let path = self
                .data
                .or(std::env::var_os("UNDERLAY_DATA").map(PathBuf::from))
                .unwrap_or_else(|| "./underlay-data".into());
            ensure!(
                path.join("repository").is_dir(),
                "there is no folder {}",
                path.join("repository").display()
            );
            let data = data.insert(DataDir::open(&path)?);
            // A folder with a catalog does not start without a key. If that was lost too, it gets a new one now.
            if std::env::var_os("UNDERLAY_SIGNING_KEY").is_none() {
                data.signing_key()?;
            }
            data.connect(&settings).await?
        };
        let engine = Engine::new(Parts {
            catalog,
            repository: Repository::new(store),
            // Nothing is signed.
            signing_key: SigningKey::from_seed(random_bytes()),
            operator_token: None,
            name: "restore".into(),
            settings: settings.engine(),
        });
        let restored = engine.restore(self.drop_private).await;
        engine.catalog().close().await;
        Ok(restored?)
    }
}
