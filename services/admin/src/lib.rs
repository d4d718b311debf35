//! The `underlay admin` commands. They call a running server, so they work the same in both modes.

mod collections;
mod garbage;
mod jobs;
mod listing;
mod mirrors;
mod owners;
mod sessions;
mod takedowns;
mod tokens;

use anyhow::Result;
use clap::Subcommand;
use serde::Serialize;
use underlay_client::{Client, Origin};

#[derive(Subcommand)]
pub enum Command {
    /// Create and list the owners of collections
    #[command(subcommand)]
    Owner(owners::Command),
    /// Create, list and revoke tokens
    #[command(subcommand)]
    Token(tokens::Command),
    /// Create, describe, change and delete collections
    #[command(subcommand)]
    Collection(collections::Command),
    /// List, retry and cancel push sessions
    #[command(subcommand)]
    Session(sessions::Command),
    /// List, retry and cancel jobs
    #[command(subcommand)]
    Job(jobs::Command),
    /// Show the jobs that wait and the workers that run them
    Queue {
        /// https://HOST
        server: Origin,
    },
    /// Copy a collection's versions to an S3 location
    #[command(subcommand)]
    Mirror(mirrors::Command),
    /// Remove what failed commits and deleted collections left in the repository
    Gc(garbage::Command),
    /// Withhold files and records
    #[command(subcommand)]
    Takedown(takedowns::Command),
}

/// Gives a client that has the caller's token for a server.
type Connect<'a> = &'a dyn Fn(&Origin) -> Result<Client>;

const COLUMNS: usize = 7;

/// What to print: one object for programs, or a table for people.
pub struct Answer {
    pub json: serde_json::Value,
    pub rows: Vec<[String; COLUMNS]>,
}

impl Answer {
    fn new<const N: usize>(
        json: impl Serialize,
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<Self> {
        let widen =
            |row: [String; N]| std::array::from_fn(|column| row.get(column).cloned().unwrap_or_default());
        Ok(Self { json: serde_json::to_value(json)?, rows: rows.into_iter().map(widen).collect() })
    }
}

impl Command {
    pub async fn run(self, connect: Connect<'_>) -> Result<Answer> {
        match self {
            Self::Owner(command) => command.run(connect).await,
            Self::Token(command) => command.run(connect).await,
            Self::Collection(command) => command.run(connect).await,
            Self::Session(command) => command.run(connect).await,
            Self::Job(command) => command.run(connect).await,
            Self::Queue { server } => jobs::queue(&server, connect).await,
            Self::Mirror(command) => command.run(connect).await,
            Self::Gc(command) => command.run(connect).await,
            Self::Takedown(command) => command.run(connect).await,
        }
    }
}
