//! The web pages of a large collection, and of large records.

use std::{path::Path, process::Command, time::Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::table;
use crate::{
    Bench,
    process::Process,
    push::{Collection, LARGE_BATCHES},
    suite::results::median,
};

const ROUNDS: usize = 101;
/// Each starts a new process, which has nothing cached.
const COLD_ROUNDS: usize = 11;

fn serve(bench: &Bench, data: &Path) -> Result<Process> {
    Process::start(Command::new(bench.binary()).arg("serve").arg("--data").arg(data))
}

/// The milliseconds that a page takes, and its size. It must hold `expected`.
async fn load(http: &reqwest::Client, url: String, expected: &str) -> Result<(f64, usize)> {
    let started = Instant::now();
    let page = http.get(&url).send().await?.error_for_status()?.text().await?;
    ensure!(page.contains(expected), "{url} does not show {expected}");
    Ok((started.elapsed().as_secs_f64() * 1000.0, page.len()))
}

async fn publish(bench: &Bench, origin: &str) -> Result<reqwest::Client> {
    let many = Collection::create(&[origin], "many").await?;
    many.stage(&bench.corpus("small", "5500000")?, LARGE_BATCHES).await?.commit().await?;
    let large = Collection::create(&[origin], "large").await?;
    let session = large.open(&json!({ "T": {} })).await?;
    let (text, numbers) = ("lorem ipsum ".repeat(666_667), Vec::from_iter(1_000_000..2_000_000));
    for (id, data) in [("text", json!({ "text": text })), ("numbers", json!({ "numbers": numbers }))] {
        session.upload(0, json!({ "id": id, "type": "T", "data": data }).to_string().into()).await?;
    }
    session.commit().await?;
    Ok(many.http)
}

pub async fn pages(bench: &Bench) -> Result<()> {
    let data = bench.folder()?;
    let http = publish(bench, &serve(bench, data.path())?.origin).await?;
    let pages = [
        ("The first of 5,500,000 records", "many/records", "1–50 of 5,500,000"),
        ("The middle", "many/records?page=55000", "–2,750,000 of"),
        ("The last", "many/records?page=110000", "–5,500,000 of"),
        ("A table of two 8 MB records", "large/records", "A large record"),
        ("8 MB of text", "large/record?type=T&id=text", "characters more"),
        ("8 MB of numbers", "large/record?type=T&id=numbers", "items more"),
    ];
    // Each round takes every page in turn, so that a change in the machine's load falls on all alike.
    let mut times = pages.map(|_| (Vec::new(), Vec::new(), 0));
    for _ in 0..COLD_ROUNDS {
        for ((_, path, expected), (cold, ..)) in pages.iter().zip(&mut times) {
            let server = serve(bench, data.path())?;
            load(&http, format!("{}/", server.origin), "bench/many").await?;
            cold.push(load(&http, format!("{}/bench/{path}", server.origin), expected).await?.0);
        }
    }
    let server = serve(bench, data.path())?;
    for _ in 0..ROUNDS {
        for ((_, path, expected), (_, warm, bytes)) in pages.iter().zip(&mut times) {
            let (time, len) = load(&http, format!("{}/bench/{path}", server.origin), expected).await?;
            warm.push(time);
            *bytes = len;
        }
    }
    table("Median time to serve a page, against the first", &["Page", "In a new process", "Again", "HTML"]);
    let medians = times.map(|(cold, warm, bytes)| ([median(cold), median(warm)], bytes));
    for ((name, ..), (times, bytes)) in pages.iter().zip(medians) {
        let [cold, warm] =
            [0, 1].map(|at| format!("{:.1} ms ({:.2}×)", times[at], times[at] / medians[0].0[at]));
        println!("| {name} | {cold} | {warm} | {} kB |", bytes.div_ceil(1000));
    }
    Ok(())
}
