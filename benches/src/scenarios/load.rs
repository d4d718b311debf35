//! Many pushes at once, made by `underlay load`.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::table;
use crate::{Bench, cluster::Cluster, process::TOKEN};

/// Pushes, and the records in each. The first is what the others are compared with.
const LOADS: [(u32, u32); 3] = [(1, 2_500_000), (8, 2_500_000), (200, 10_000)];

/// Its report. It fails on a wrong hash or a failed push.
fn run(bench: &Bench, origin: &str, (pushes, records): (u32, u32)) -> Result<Value> {
    let output = Command::new(bench.binary())
        .args([
            "load",
            origin,
            "--json",
            "--quiet",
            "--pushes",
            &pushes.to_string(),
            "--records",
            &records.to_string(),
        ])
        .env("UNDERLAY_TOKEN", TOKEN)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "the load failed: {}", String::from_utf8_lossy(&output.stdout));
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub fn load(bench: &Bench) -> Result<()> {
    table(
        "Concurrent pushes through one API and one worker, on MinIO; every hash is right",
        &[
            "Pushes × records",
            "By the clock",
            "CPU a million (API + worker)",
            "API peak",
            "Worker peak",
            "Refusals",
            "Errors",
        ],
    );
    let mut single = None;
    for (pushes, records) in LOADS {
        let cluster = Cluster::start(bench, None)?;
        let (api, worker) = (cluster.spawn("api")?, cluster.spawn("worker")?);
        let report = run(bench, &api.origin, (pushes, records))?;
        let millions = f64::from(pushes) * f64::from(records) / 1e6;
        let [api_cpu, worker_cpu] = [api.cpu()?, worker.cpu()?].map(|seconds| seconds / millions);
        println!(
            "| {pushes} × {records} | {:.1} s | {api_cpu:.2} + {worker_cpu:.2} s ({:.2}×) | {:.0} MB | {:.0} MB | {} | {} |",
            report["seconds"].as_f64().context("the report has no time")?,
            (api_cpu + worker_cpu) / *single.get_or_insert(api_cpu + worker_cpu),
            api.peak_mb()?,
            worker.peak_mb()?,
            report["refusals"],
            report["errors"],
        );
    }
    Ok(())
}
