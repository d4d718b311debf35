//! `underlay api` and `underlay worker`, on PostgreSQL.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::table;
use crate::{
    Bench,
    cluster::Cluster,
    corpus::{Corpus, SMALL_5_500_000},
    process::Process,
    push::{Collection, LARGE_BATCHES, Session},
};

/// What underlay.org's clients send.
const SMALL_BATCHES: usize = 10_000;

/// Commits the 5,500,000 records and checks their hash. Returns the seconds, and each worker's number of ranges.
async fn commit_known(session: &Session<'_>) -> Result<(f64, Vec<usize>)> {
    let (seconds, status) = session.commit().await?;
    ensure!(status["result"]["hash"] == SMALL_5_500_000, "the hash is wrong: {status}");
    let mut built = BTreeMap::new();
    for range in status["progress"]["ranges"].as_array().into_iter().flatten() {
        *built.entry(range["worker"].to_string()).or_default() += 1;
    }
    Ok((seconds, built.into_values().collect()))
}

pub async fn cluster(bench: &Bench) -> Result<()> {
    let (corpus, cluster) = (bench.corpus("small", "5500000")?, Cluster::start(bench, None)?);
    let processes = ["api", "api", "worker", "worker"]
        .into_iter()
        .map(|role| cluster.spawn(role))
        .collect::<Result<Vec<_>>>()?;
    let collection = Collection::create(&[&processes[0].origin, &processes[1].origin], "data").await?;
    let started = Instant::now();
    let session = collection.stage(&corpus, LARGE_BATCHES).await?;
    let upload = started.elapsed().as_secs_f64();
    let (commit, built) = commit_known(&session).await?;
    ensure!(built.len() == 2, "one worker built every range");
    let peak = processes
        .iter()
        .map(Process::peak_mb)
        .try_fold(0.0, |most: f64, peak| peak.map(|peak| most.max(peak)))?;
    table(
        "5,500,000 records through two APIs and two workers; the hash is right",
        &["Upload", "Commit", "Ranges by worker", "Largest process"],
    );
    println!("| {upload:.1} s | {commit:.1} s | {built:?} | {peak:.0} MB |");
    Ok(())
}

pub async fn workers(bench: &Bench) -> Result<()> {
    table(
        "Committing 5,500,000 records, on a folder in memory",
        &["One-core workers", "Commit", "Ranges by worker", "Speed-up"],
    );
    let (corpus, mut alone) = (bench.corpus("small", "5500000")?, None);
    for count in [1, 2] {
        let folder = tempfile::tempdir_in("/dev/shm")?;
        let cluster = Cluster::start(bench, Some(folder.path()))?;
        let api = cluster.spawn("api")?;
        let _workers =
            (0..count).map(|core| cluster.spawn_worker_on_core(core)).collect::<Result<Vec<_>>>()?;
        let collection = Collection::create(&[&api.origin], "data").await?;
        let (seconds, built) = commit_known(&collection.stage(&corpus, LARGE_BATCHES).await?).await?;
        println!(
            "| {count} | {seconds:.2} s | {built:?} | {:.2}× |",
            *alone.get_or_insert(seconds) / seconds
        );
    }
    Ok(())
}

pub async fn latency(bench: &Bench) -> Result<()> {
    table("Committing 5,500,000 records, on MinIO", &["Added to each store request", "Commit", "Ratio"]);
    let (corpus, mut direct) = (bench.corpus("small", "5500000")?, None);
    for delay_ms in [0, 30] {
        let cluster = Cluster::start(bench, None)?;
        let (api, _worker) = (cluster.spawn("api")?, cluster.spawn("worker")?);
        let collection = Collection::create(&[&api.origin], "data").await?;
        let session = collection.stage(&corpus, LARGE_BATCHES).await?;
        cluster.proxy.delay_ms.store(delay_ms, Relaxed);
        let (seconds, _) = commit_known(&session).await?;
        println!("| {delay_ms} ms | {seconds:.1} s | {:.2}× |", seconds / *direct.get_or_insert(seconds));
    }
    Ok(())
}

pub async fn scale(bench: &Bench) -> Result<()> {
    let columns = [
        "Records",
        "Range jobs",
        "CPU a million (API + worker)",
        "Store requests a million",
        "API peak",
        "Worker peak",
    ];
    table("Scattered records in 10,000-line batches, on MinIO", &columns);
    let mut smaller = None;
    for copies in [1, 10] {
        let (corpus, cluster) =
            (Corpus { copies, ..bench.corpus("small", "5500000")? }, Cluster::start(bench, None)?);
        let (api, worker) = (cluster.spawn("api")?, cluster.spawn("worker")?);
        let collection = Collection::create(&[&api.origin], "data").await?;
        let (_, status) = collection.stage(&corpus, SMALL_BATCHES).await?.commit().await?;
        let (records, millions) = (5_500_000 * u64::from(copies), 5.5 * f64::from(copies));
        ensure!(status["result"]["recordCount"] == records, "records are missing: {status}");
        let [api_cpu, worker_cpu, requests] =
            [api.cpu()?, worker.cpu()?, cluster.proxy.requests.load(Relaxed) as f64]
                .map(|used| used / millions);
        let (first_cpu, first_requests) = *smaller.get_or_insert((api_cpu + worker_cpu, requests));
        println!(
            "| {records} | {} | {api_cpu:.2} + {worker_cpu:.2} s ({:.2}×) | {requests:.0} ({:.2}×) | {:.0} MB | {:.0} MB |",
            status["progress"]["units"]["total"],
            (api_cpu + worker_cpu) / first_cpu,
            requests / first_requests,
            api.peak_mb()?,
            worker.peak_mb()?,
        );
    }
    Ok(())
}

/// Milliseconds for whole one-record pushes, one after another while `go_on` holds, sorted.
async fn small_pushes(
    collection: &Collection,
    schemas: &Value,
    round: &str,
    go_on: impl Fn(usize) -> bool,
) -> Result<Vec<f64>> {
    let mut times = Vec::new();
    while go_on(times.len()) {
        let started = Instant::now();
        let session = collection.open(schemas).await?;
        session
            .upload(
                0,
                json!({ "id": "one", "type": "Note", "data": [round, times.len()] }).to_string().into(),
            )
            .await?;
        times.push((started.elapsed().as_secs_f64() + session.commit().await?.0) * 1e3);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

pub async fn fairness(bench: &Bench) -> Result<()> {
    let (corpus, cluster) = (bench.corpus("small", "5500000")?, Cluster::start(bench, None)?);
    let (api, _worker) = (cluster.spawn("api")?, cluster.spawn("worker")?);
    let (large, small) = (
        Collection::create(&[&api.origin], "large").await?,
        Collection::create(&[&api.origin], "small").await?,
    );
    let schemas = json!({ "Note": {} });
    let idle = small_pushes(&small, &schemas, "idle", |done| done < 200).await?;
    let (session, is_building) = (large.stage(&corpus, LARGE_BATCHES).await?, Cell::new(true));
    let commit = async { commit_known(&session).await.inspect(|_| is_building.set(false)) };
    let (_, busy) = tokio::try_join!(commit, small_pushes(&small, &schemas, "busy", |_| is_building.get()))?;

    table(
        "One-record pushes, from opening to the 201, on MinIO",
        &["When", "Pushes", "p50", "p99", "p99 against idle"],
    );
    let percentile = |times: &[f64], part: f64| times[(times.len() as f64 * part).ceil() as usize - 1];
    for (name, times) in [("Idle", &idle), ("Beside a commit of 5,500,000", &busy)] {
        let p99 = percentile(times, 0.99);
        println!(
            "| {name} | {} | {:.0} ms | {p99:.0} ms | {:.1}× |",
            times.len(),
            percentile(times, 0.5),
            p99 / percentile(&idle, 0.99)
        );
    }
    Ok(())
}
