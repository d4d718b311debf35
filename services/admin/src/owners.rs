//! `underlay admin owner`.

use std::str::FromStr;

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;
use underlay_client::{Address, Origin};
use underlay_protocol::{CollectionSlug, Handle, ParseError};
use underlay_wire::{Account, CreateAccount};

use crate::{Answer, Connect};

/// The URL of an owner, or of one of their collections.
#[derive(Clone)]
pub struct Scope {
    pub origin: Origin,
    pub owner: Handle,
    pub collection: Option<CollectionSlug>,
}

impl FromStr for Scope {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (origin, owner, collection) = match text.parse()? {
            Address::Server(_) => {
                return Err(ParseError::new(text, "a URL with an owner, such as https://HOST/OWNER"));
            }
            Address::Owner(origin, owner) => (origin, owner, None),
            Address::Collection(url) => (url.origin, url.owner, Some(url.slug.parse()?)),
        };
        Ok(Self { origin, owner: owner.parse()?, collection })
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Create an owner
    Create {
        /// https://HOST/OWNER
        url: Scope,
        /// The name to show, if not the handle
        #[arg(long)]
        name: Option<String>,
    },
    /// List the owners
    List {
        /// https://HOST
        server: Origin,
    },
}

fn row(owner: &Account) -> [String; 3] {
    [owner.handle.to_string(), owner.created_at.to_string(), owner.name.clone()]
}

impl Command {
    pub(crate) async fn run(self, connect: Connect<'_>) -> Result<Answer> {
        match self {
            Self::Create { url, name } => {
                let owner =
                    connect(&url.origin)?.create_owner(&CreateAccount { handle: url.owner, name }).await?;
                Answer::new(&owner, [row(&owner)])
            }
            Self::List { server } => {
                let owners = connect(&server)?.owners().await?;
                Answer::new(json!({ "owners": owners }), owners.iter().map(row))
            }
        }
    }
}
