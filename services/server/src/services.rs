//! The database and store that separate API and worker processes share.

use std::{path::PathBuf, str::FromStr};

use anyhow::{Context, Result, ensure};
use clap::Args;
use underlay_catalog::Catalog;
use underlay_store::{Folder, Patience, Store};
use underlay_store_s3::{Location, S3, client_from_env, presigner};

use crate::Settings;

/// A setting that must be given. Clap's own check would name only the flag, and an empty variable would pass.
pub(crate) fn required<'a>(value: Option<&'a str>, variable: &str, what: &str) -> Result<&'a str> {
    value.filter(|value| !value.is_empty()).with_context(|| format!("{variable} is not set; it is {what}"))
}

#[derive(Args)]
pub struct Database {
    /// The PostgreSQL database: postgres://user:password@host/name
    #[arg(long, env = "UNDERLAY_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
}

impl Database {
    fn url(&self) -> Result<&str> {
        let url = required(
            self.database_url.as_deref(),
            "UNDERLAY_DATABASE_URL",
            "the database, as postgres://user:password@host/name",
        )?;
        ensure!(
            url.starts_with("postgres://") || url.starts_with("postgresql://"),
            "UNDERLAY_DATABASE_URL must start with postgres://"
        );
        Ok(url)
    }

    pub(crate) async fn migrate(&self) -> Result<()> {
        Catalog::migrate_postgres(self.url()?)
            .await
            .context("cannot migrate the database at UNDERLAY_DATABASE_URL")
    }
}

enum StoreUrl {
    S3(Location),
    /// A folder that every process can reach.
    Folder(PathBuf),
}

impl FromStr for StoreUrl {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        url.strip_prefix("file://")
            .map_or_else(|| url.parse().map(Self::S3), |path| Ok(Self::Folder(path.into())))
    }
}

#[derive(Args)]
pub struct Services {
    #[command(flatten)]
    database: Database,

    /// Where the repository is: s3://bucket/prefix, reached through the usual AWS_* variables, or file:///folder
    #[arg(long, env = "UNDERLAY_STORE_URL", value_name = "URL")]
    store_url: Option<String>,

    /// The S3 endpoint as clients reach it, for file uploads and downloads [default: as this process does]
    #[arg(long, env = "UNDERLAY_STORE_PUBLIC_URL", value_name = "URL", value_parser = crate::settings::http_url)]
    store_public_url: Option<String>,

    /// Stream files through the API, for a store that clients cannot reach
    #[arg(long, env = "UNDERLAY_PROXY_FILES", value_parser = clap::builder::BoolishValueParser::new())]
    proxy_files: bool,

    /// The most connections that this process opens to the database
    #[arg(long, env = "UNDERLAY_DATABASE_CONNECTIONS", value_name = "N", default_value_t = underlay_catalog::Options::default().connections,
          value_parser = clap::value_parser!(u32).range(2..))]
    database_connections: u32,
}

impl Services {
    pub(crate) fn is_given(&self) -> bool {
        self.database.database_url.is_some() || self.store_url.is_some()
    }

    pub(crate) async fn migrate(&self) -> Result<()> {
        self.database.migrate().await
    }

    pub(crate) async fn connect(&self, settings: &Settings) -> Result<(Catalog, Store)> {
        let database = self.database.url()?;
        let url = required(
            self.store_url.as_deref(),
            "UNDERLAY_STORE_URL",
            "where the repository is, as s3://bucket/prefix",
        )?;
        let store = match url.parse().map_err(anyhow::Error::msg).context("UNDERLAY_STORE_URL")? {
            StoreUrl::Folder(path) => {
                ensure!(path.is_dir(), "UNDERLAY_STORE_URL names {}, which is not a folder", path.display());
                Store::new(Folder::new(path))
            }
            StoreUrl::S3(location) => {
                let (client, patience) = (client_from_env(|loader| loader).await, Patience::default());
                let direct =
                    presigner(client.clone(), location.clone(), patience, self.store_public_url.as_deref());
                let store = S3::connect(client, location, patience).await.with_context(|| {
                    format!("cannot write to {url}; check UNDERLAY_STORE_URL, AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
                })?;
                store.with_direct((!self.proxy_files).then_some(direct))
            }
        };
        let options =
            underlay_catalog::Options { connections: self.database_connections, ..settings.catalog() };
        Ok((
            Catalog::connect_postgres(database, options)
                .await
                .context("cannot use the database at UNDERLAY_DATABASE_URL")?,
            store,
        ))
    }
}
