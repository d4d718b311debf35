//! `underlay key`: the key that signs a server's logs.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde::Serialize;
use underlay_protocol::log::{PublicKey, SigningKey};

use crate::data_dir::{DataDir, SIGNING_KEY, new_secret};

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Print the public key, for clients to trust
    Show(Current),
    /// Give a data folder a new key. Its server must be stopped
    Rotate(Current),
    /// Print a new secret for UNDERLAY_SIGNING_KEY or UNDERLAY_CREDENTIALS_KEY
    New,
}

#[derive(Args)]
pub struct Current {
    /// The data folder of `underlay serve`
    #[arg(long, env = "UNDERLAY_DATA", value_name = "DIR", default_value = "./underlay-data")]
    data: PathBuf,
    /// The seed, if it is not in a data folder
    #[arg(long, env = "UNDERLAY_SIGNING_KEY", value_name = "SEED", hide_env_values = true)]
    signing_key: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum KeyReport {
    Public(Box<PublicKey>),
    Secret { secret: String },
}

impl Current {
    fn read(&self) -> Result<SigningKey> {
        let path = self.data.join(SIGNING_KEY);
        let read =
            || std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()));
        Ok(self.signing_key.clone().map_or_else(read, Ok)?.parse()?)
    }
}

impl KeyCommand {
    pub fn run(self) -> Result<KeyReport> {
        let key = match self {
            Self::New => return Ok(KeyReport::Secret { secret: new_secret() }),
            Self::Show(current) => current.read()?,
            Self::Rotate(current) => {
                ensure!(
                    current.signing_key.is_none(),
                    "the key comes from UNDERLAY_SIGNING_KEY: set that to the output of `underlay key new`, and restart"
                );
                // Or a mistyped folder would be created.
                current.read()?;
                DataDir::open(&current.data)?.rotate_signing_key()?
            }
        };
        Ok(KeyReport::Public(key.public().into()))
    }
}
