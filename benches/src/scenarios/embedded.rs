//! `underlay serve`: one process, SQLite and a folder.

use std::{fs, process::Command, time::Duration};

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::table;
use crate::{
    Bench,
    corpus::{Corpus, SMALL_5_500_000},
    process::Process,
    push::{Collection, LARGE_BATCHES},
    suite::host::size_under,
};

pub struct Embedded {
    pub server: Process,
    data: TempDir,
    collection: Collection,
}

pub struct Pushed {
    cpu: f64,
    seconds: f64,
    /// CPU seconds for each second of the commit.
    cores: f64,
    status: Value,
}

impl Embedded {
    pub async fn start(bench: &Bench) -> Result<Self> {
        let data = bench.tempdir()?;
        let server =
            Process::start(Command::new(bench.binary()).arg("serve").arg("--data").arg(data.path()))?;
        Ok(Self { collection: Collection::create(&[&server.origin], "data").await?, server, data })
    }

    /// Everything from opening the session to removing its staged data.
    pub async fn push(&self, corpus: &Corpus) -> Result<Pushed> {
        let (at_start, started) = (self.server.cpu()?, std::time::Instant::now());
        let session = self.collection.stage(corpus, LARGE_BATCHES).await?;
        let staged = self.server.cpu()?;
        let (commit_seconds, status) = session.commit().await?;
        let (cores, seconds) =
            ((self.server.cpu()? - staged) / commit_seconds, started.elapsed().as_secs_f64());
        while fs::read_dir(self.data.path().join("repository/_underlay/staging"))?.next().is_some() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(Pushed { cpu: self.server.cpu()? - at_start, seconds, cores, status })
    }
}

pub async fn push(bench: &Bench) -> Result<()> {
    table(
        "Server CPU for a whole push",
        &[
            "Corpus",
            "G",
            "First push",
            "By the clock",
            "Cores busy in the commit",
            "Stored",
            "Every 500th updated",
        ],
    );
    for (shape, count) in [("small", "1000000"), ("works", "300000")] {
        let (corpus, update) =
            (bench.corpus(shape, count)?, bench.corpus(shape, &format!("{count} --every 500 --revision 1"))?);
        let g = corpus.gzip_cpu()?;
        let host = Embedded::start(bench).await?;
        let Pushed { cpu, seconds, cores, .. } = host.push(&corpus).await?;
        let stored = size_under(&host.data.path().join("repository"))? as f64 / 1e6;
        let updated = host.push(&update).await?.cpu;
        let [first, updated] = [cpu, updated].map(|cpu| format!("{:.3} G ({cpu:.2} s)", cpu / g));
        println!(
            "| `{shape}`, {count} | {g:.2} s | {first} | {seconds:.2} s | {cores:.2} | {stored:.1} MB | {updated} |"
        );
    }
    let idle = Embedded::start(bench).await?;
    let before = idle.server.cpu()?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    println!("\nAn idle server uses {:.1}% of a core.", (idle.server.cpu()? - before) / 3.0 * 100.0);
    Ok(())
}

pub async fn memory(bench: &Bench) -> Result<()> {
    table("Peak memory of the server", &["Push", "Range jobs", "CPU", "By the clock", "Peak"]);
    for (name, corpus, hash) in [
        ("`small`, 5,500,000", bench.corpus("small", "5500000")?, Some(SMALL_5_500_000)),
        ("60 KB records, 20,000", bench.large_records(20_000)?, None),
    ] {
        let host = Embedded::start(bench).await?;
        let Pushed { cpu, seconds, status, .. } = host.push(&corpus).await?;
        ensure!(hash.is_none_or(|hash| status["result"]["hash"] == hash), "the hash is wrong: {status}");
        println!(
            "| {name} | {} | {cpu:.1} s | {seconds:.1} s | {:.0} MB |",
            status["progress"]["units"]["total"],
            host.server.peak_mb()?
        );
    }
    Ok(())
}
