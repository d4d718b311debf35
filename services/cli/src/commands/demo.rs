//! `underlay demo`: the main job from start to finish, checked against a serial build.

use std::{
    fs::File,
    io::Write,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, bail};
use indicatif::HumanCount;
use rayon::prelude::*;
use serde_json::json;
use underlay_client::{Client, Outcome, Push, Schemas, Transfer};
use underlay_server::{Server, Settings, stop_signal};
use underlay_wire::{CommitResult, RangeJob};

use crate::{
    context::Context,
    failure::Failure,
    generate::{Generator, Order, SCHEMA, TYPE},
    serial::version_hashes,
    terminal::{count, say, table},
};

const OWNER: &str = "demo";
const SLUG: &str = "readings";
const BLOCK: usize = 4096;

#[derive(clap::Args)]
pub struct Demo {
    /// How many records to push
    #[arg(long, value_name = "N", default_value_t = 3_000_000, value_parser = clap::value_parser!(u32).range(1..))]
    records: u32,
    /// Keep the service up afterwards, to browse the result, until Ctrl-C
    #[arg(long)]
    serve: bool,
    /// The address to serve on [default: a free port on 127.0.0.1]
    #[arg(long, value_name = "ADDR", requires = "serve")]
    listen: Option<SocketAddr>,
}

impl Demo {
    pub async fn run(self, context: &Context) -> Result<()> {
        let folder = tempfile::Builder::new()
            .prefix("underlay-demo-")
            .tempdir()
            .context("cannot make a temporary folder")?;
        // A signal must unwind, or the folder would stay.
        let mut stop = std::pin::pin!(stop_signal()?);
        let server = tokio::select! {
            server = self.start(folder.path()) => server?,
            () = &mut stop => return Err(Failure::Interrupted.into()),
        };
        let (pages, token) = (format!("http://{}/{OWNER}/{SLUG}", server.addr()), server.admin_token());
        if self.serve {
            say(format_args!("To watch the push, sign in at {pages}/pushes with the token {token}"));
        }
        let ran = tokio::select! {
            ran = self.run_in(folder.path(), &server, context) => ran,
            () = &mut stop => return Err(Failure::Interrupted.into()),
        };
        if self.serve && ran.is_ok() {
            say(format_args!("Browse the result at {pages} (Ctrl-C removes it)"));
            stop.await;
        }
        server.shutdown().await;
        ran
    }

    async fn start(&self, folder: &Path) -> Result<Server> {
        let mut settings = Settings::default();
        // A small demonstration is divided too.
        settings.range_changes = settings.range_changes.min(u64::from(self.records).div_ceil(3));
        settings.divide_above = settings.divide_above.min(2 * settings.range_changes);
        let listen = self.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
        Server::embedded(&folder.join("data"), listen, settings).await
    }

    async fn run_in(&self, folder: &Path, server: &Server, context: &Context) -> Result<()> {
        let (records, input) = (self.records, folder.join("records.ndjson"));
        context.progress.note(format_args!("Generating {}", count(records.into(), "record")));
        let generator = Generator { seed: 1, records, line_bytes: 0, revise_every: 1 };
        let file = File::create(&input)?;
        tokio::task::spawn_blocking(move || write_records(generator, file))
            .await?
            .context("cannot write the records")?;

        let (result, elapsed) = push(server, &input, context).await?;
        context.progress.finish();

        context.progress.note("Building the same records serially");
        let serial = tokio::task::spawn_blocking(move || version_hashes(generator, 1)).await??[0];
        let ranges = context.progress.commit().map(|commit| commit.ranges).unwrap_or_default();
        let (seconds, is_equal) = (elapsed.as_secs_f64(), serial == result.hash);
        let rate = (f64::from(records) / seconds) as u64;
        let summary = json!({
            "records": records, "seconds": seconds, "recordsPerSecond": rate,
            "ranges": ranges, "parallelRoot": result.hash, "serialRoot": serial,
        });
        let lines = range_table(&ranges).into_iter().chain([
            format!("Parallel root  {}", result.hash),
            format!("Serial root    {serial}"),
            format!(
                "Published {} as {} in {seconds:.1} s: {} a second, from the file to a signed version",
                count(result.record_count, "record"),
                result.semver,
                HumanCount(rate)
            ),
        ]);
        context.answer(&summary, lines.chain(is_equal.then(|| "The roots are equal".into())))?;
        if is_equal { Ok(()) } else { Err(Failure::Unsound("the roots differ".into()).into()) }
    }
}

async fn push(server: &Server, input: &Path, context: &Context) -> Result<(CommitResult, Duration)> {
    let client = Client::new(format!("http://{}", server.addr()).parse()?)?;
    let collection =
        client.with_token(server.admin_token())?.with_observer(context.observer()).collection(OWNER, SLUG);
    context.progress.note(format_args!("Pushing to {}", collection.url()));
    let schemas =
        Schemas::parse(&format!(r#"{{"{TYPE}": {SCHEMA}}}"#)).map_err(underlay_client::Error::from)?;
    // Only a commit that is polled shows its range jobs.
    let transfer = Transfer { background_above: 0, ..Transfer::default() };
    let started = Instant::now();
    match collection
        .push(Push {
            inputs: vec![input.to_owned()],
            schemas,
            transfer,
            create_public: true,
            ..Push::default()
        })
        .await?
        .outcome
    {
        Outcome::Published(result) => Ok((result, started.elapsed())),
        _ => bail!("the push made no version"),
    }
}

fn write_records(generator: Generator, mut file: File) -> std::io::Result<()> {
    let block = |&start: &u32| {
        generator.lines(0, generator.numbers(0, Order::Scattered, (start..generator.records).take(BLOCK)))
    };
    let starts: Vec<u32> = (0..generator.records).step_by(BLOCK).collect();
    for round in starts.chunks(64) {
        let blocks: Vec<_> = round.par_iter().map(block).collect();
        blocks.iter().try_for_each(|block| file.write_all(block.as_bytes()))?;
    }
    Ok(())
}

fn range_table(ranges: &[RangeJob]) -> Vec<String> {
    let Some(first) = ranges.iter().filter_map(|range| range.started_at).min() else { return Vec::new() };
    let since = |time: Option<underlay_protocol::Timestamp>| {
        time.map(|time| format!("{:.2} s", (time.millis() - first.millis()) as f64 / 1000.0))
            .unwrap_or_default()
    };
    let rows = ranges.iter().zip(1..).map(|(range, number): (_, u32)| {
        [number.to_string(), since(range.started_at), since(range.finished_at), range.tries.to_string()]
    });
    table([["Range job", "Started", "Finished", "Tries"].map(String::from)].into_iter().chain(rows))
}
