//! Measures the release binary as users call it. Linux only: CPU time and peak memory come from `/proc`.

mod cluster;
mod corpus;
mod folder;
mod process;
mod proxy;
mod push;
mod report;
mod scenarios;
mod shapes;
mod suite;

use std::{cell::OnceCell, path::PathBuf};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use folder::{Folder, Folders};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scenario {
    /// Every figure in the tables of docs/performance.md. It takes most of an hour
    All,
    /// What the stated targets need, each figure beside its target
    Targets,
    /// Every operation that the flags select, beside the peers
    Suite,
    /// Print the tables of all saved results, measuring nothing
    Report,
    /// 5,500,000 records through two APIs and two workers on PostgreSQL and MinIO
    Cluster,
    /// One one-core worker against two
    Workers,
    /// A commit with 30 ms added to each store request
    Latency,
    /// From 5,500,000 to 55,000,000 records in 10,000-line batches
    Scale,
    /// Eight concurrent pushes of 2,500,000 records, and 200 of 10,000, against a single push
    Load,
    /// One-record commits, idle and beside a large commit
    Fairness,
    /// The first and last web pages of 5,500,000 records, and the pages of 8 MB records
    Pages,
}

#[derive(Parser)]
pub struct Bench {
    #[arg(required = true)]
    scenarios: Vec<Scenario>,
    /// The generator of the standard corpora, which node runs
    #[arg(long, default_value = "../shared/tools/corpus.mjs")]
    generator: PathBuf,
    /// Where corpora are kept between runs, and where servers keep their data
    #[arg(long, default_value = "target/bench")]
    scratch: PathBuf,
    /// The server to measure [default: a fresh release build]
    #[arg(long)]
    binary: Option<PathBuf>,
    /// The Crossref sample, from which `nested` records are made
    #[arg(long, default_value = "../shared/data/crossref-works.jsonl")]
    crossref: PathBuf,
    #[command(flatten)]
    selection: suite::Selection,
    #[command(flatten)]
    output: report::Output,
    #[arg(skip)]
    folders: OnceCell<Folders>,
}

impl Bench {
    fn binary(&self) -> PathBuf {
        self.binary.clone().unwrap_or("target/release/underlay".into())
    }

    fn folder(&self) -> Result<Folder> {
        let new = Folders::new(&self.scratch)?;
        Ok(self.folders.get_or_init(|| new).add()?)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let bench = Bench::parse();
    std::fs::create_dir_all(&bench.scratch)?;
    if bench.binary.is_none() && bench.scenarios != [Scenario::Report] {
        ensure!(
            std::process::Command::new("cargo")
                .args(["build", "--release", "--bin", "underlay"])
                .status()?
                .success(),
            "the build failed"
        );
    }
    for scenario in &bench.scenarios {
        match scenario {
            Scenario::All => suite::run(&bench, suite::plan::for_page()).await?,
            Scenario::Targets => suite::run(&bench, suite::plan::for_targets()).await?,
            Scenario::Suite => suite::run(&bench, bench.selection.plan()).await?,
            Scenario::Report => bench.output.report()?,
            Scenario::Cluster => scenarios::scaled::cluster(&bench).await?,
            Scenario::Workers => scenarios::scaled::workers(&bench).await?,
            Scenario::Latency => scenarios::scaled::latency(&bench).await?,
            Scenario::Scale => scenarios::scaled::scale(&bench).await?,
            Scenario::Load => scenarios::load::load(&bench)?,
            Scenario::Pages => scenarios::pages::pages(&bench).await?,
            Scenario::Fairness => scenarios::scaled::fairness(&bench).await?,
        }
    }
    Ok(())
}
