//! The `underlay` binary: the server and the command line.

use std::path::PathBuf;

use anyhow::ensure;
use clap::Parser;
use underlay_repository::{Repository, verify::verify};
use underlay_store::{Folder, Store};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Publish JSON records as immutable, signed versions
#[derive(Parser)]
#[command(version)]
enum Command {
    #[command(flatten)]
    Server(Box<underlay_server::Command>),
    /// Reread a repository and rebuild every version
    Verify { dir: PathBuf },
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Server(command) => command.run().await,
        Command::Verify { dir } => {
            let inner = Some(dir.join("repository")).filter(|inner| inner.is_dir());
            let reports = verify(&Repository::new(Store::new(Folder::new(inner.unwrap_or(dir))))).await?;
            ensure!(!reports.is_empty(), "the folder holds no repository");
            reports.iter().for_each(|report| println!("{report:?}"));
            ensure!(reports.iter().all(|report| report.problem.is_none()), "the repository is damaged");
            Ok(())
        }
    }
}
