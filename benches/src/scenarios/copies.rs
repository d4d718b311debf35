//! `underlay clone`, `verify` and `pull`, against an embedded server.

use std::process::Command;

use anyhow::{Result, ensure};

use super::table;
use crate::{
    Bench,
    process::{Process, TOKEN, Usage, measure},
    push::{Collection, LARGE_BATCHES},
};

pub async fn copies(bench: &Bench) -> Result<()> {
    table(
        "Copies",
        &["Corpus", "G", "Command", "Client CPU", "Server CPU", "By the clock", "Peak", "Received"],
    );
    for (shape, count) in [("small", 1_000_000), ("works", 300_000)] {
        let corpus = bench.corpus(shape, &count.to_string())?;
        let (g, data, clone) = (corpus.gzip_cpu()?, bench.tempdir()?, bench.tempdir()?);
        let host = Process::start(Command::new(bench.binary()).arg("serve").arg("--data").arg(data.path()))?;
        let collection = Collection::create(&[&host.origin], "data").await?;
        let push = async |corpus| collection.stage(&corpus, LARGE_BATCHES).await?.commit().await;
        let run = |name: &str, arguments: &[&str]| {
            let before = host.cpu()?;
            let Usage { cpu, seconds, peak_mb, answer } = measure(
                Command::new(bench.binary())
                    .args(arguments)
                    .arg(clone.path())
                    .args(["--json", "--quiet"])
                    .env("UNDERLAY_TOKEN", TOKEN),
            )?;
            let [client, server] =
                [cpu, host.cpu()? - before].map(|cpu| format!("{:.3} G ({cpu:.2} s)", cpu / g));
            let received = answer["receivedBytes"]
                .as_f64()
                .map(|bytes| format!("{:.2} MB", bytes / 1e6))
                .unwrap_or_default();
            println!(
                "| `{shape}`, {count} | {g:.2} s | {name} | {client} | {server} | {seconds:.2} s | {peak_mb:.0} MB | {received} |"
            );
            anyhow::Ok(answer)
        };
        push(corpus).await?;
        run("`clone`", &["clone", &format!("{}/bench/data", host.origin)])?;
        let verified = run("`verify`", &["verify"])?;
        ensure!(verified["collections"][0]["head"]["records"] == count, "the clone is not whole: {verified}");
        push(bench.corpus(shape, &format!("{count} --every {count} --revision 1"))?).await?;
        ensure!(run("`pull`, one record", &["pull"])?["newVersions"] == 1, "the pull brought no version");
    }
    Ok(())
}
