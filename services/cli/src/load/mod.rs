//! A load test: set up the collections, run the publishers and readers, and only then check every version, so that
//! the checking does not disturb the figures.

mod actors;
mod chart;
mod meter;
mod page;
mod report;
mod workload;

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use actors::{Stage, Target};
use anyhow::{Context as _, Result};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use indicatif::HumanCount;
use meter::{Meter, Tally};
pub use page::page;
use rayon::prelude::*;
use report::{Checked, Report};
use underlay_client::{Client, Collection, Event, Note, Observer};
use workload::Role;
pub use workload::Workload;

use crate::{context::Context, serial::version_hashes, terminal::count};

const PROGRESS_EVERY: Duration = Duration::from_secs(10);

async fn create(collection: Collection) -> Result<()> {
    match collection.create(false).await {
        // The name is new, so an earlier try made it and its answer was lost.
        Err(error) if error.status() == Some(409) => Ok(()),
        created => created.map(drop).with_context(|| format!("cannot create {}", collection.url())),
    }
}

fn targets(client: &Client, workload: &Workload, run: &str) -> Vec<Arc<Target>> {
    let target = |(role, name, generator)| {
        let collection = client.collection(workload.owner.as_str(), &format!("{run}-{name}"));
        Arc::new(Target { role, collection, generator, hashes: Default::default() })
    };
    workload.collections().into_iter().map(target).collect()
}

/// Creates the collections, and gives the readers something to read.
async fn set_up(stage: &Stage, targets: &[Arc<Target>]) -> Result<()> {
    let collections = Vec::from_iter(targets.iter().map(|target| target.collection.clone()));
    stream::iter(collections).map(create).buffered(8).try_collect::<()>().await?;
    for target in targets.iter().filter(|target| target.role == Role::Read) {
        stage.publish(target).await.context("cannot publish the readers' collection")?;
    }
    Ok(())
}

/// Returns how long the pushes and their updates took.
async fn play(stage: &Arc<Stage>, targets: &[Arc<Target>]) -> Result<Duration> {
    let (mut pushes, mut alongside) = (Vec::new(), Vec::new());
    for target in targets {
        let (stage, target) = (stage.clone(), target.clone());
        match target.role {
            Role::Push => pushes.push(tokio::spawn(async move { stage.push(&target).await })),
            Role::Small => alongside.push(tokio::spawn(async move {
                stage.commit_often(&target).await;
                Ok(())
            })),
            Role::Read => {}
        }
    }
    for stage in std::iter::repeat_n(stage.clone(), stage.workload.readers as usize) {
        alongside.push(tokio::spawn(async move { stage.read_often().await }));
    }
    try_join_all(pushes).await?;
    let elapsed = stage.meter.elapsed();
    stage.is_over.store(true, Relaxed);
    try_join_all(alongside).await?.into_iter().collect::<Result<()>>().map(|()| elapsed)
}

async fn show_progress(meter: &Meter, context: &Context) -> Infallible {
    loop {
        tokio::time::sleep(PROGRESS_EVERY).await;
        let so_far = meter.readings().timeline.iter().fold(Tally::default(), Tally::add);
        context.progress.note(format_args!(
            "{} s: {} uploaded, {} published, {}, {}",
            meter.elapsed().as_secs(),
            count(so_far.uploaded, "record"),
            HumanCount(so_far.published),
            count(so_far.refusals, "refusal"),
            count(so_far.errors, "error"),
        ));
    }
}

fn check(target: &Target, meter: &Meter) -> Result<Checked> {
    let (hashes, url) = (target.hashes.lock(), target.collection.url());
    let expected =
        if hashes.is_empty() { Vec::new() } else { version_hashes(target.generator, hashes.len() as u32)? };
    for ((hash, expected), number) in hashes.iter().zip(&expected).zip(1u32..).filter(|((a, b), _)| a != b) {
        meter.wrong(format!(
            "{}, version {number}: got {hash}, but a serial build gives {expected}",
            url.slug
        ));
    }
    Ok(Checked {
        url: url.to_string(),
        versions: hashes.len() as u64,
        hash: hashes.last().copied(),
        is_right: *hashes == expected,
    })
}

/// Returns the report, and the collections that were made.
pub async fn run(client: Client, workload: Workload, context: &Context) -> Result<(Report, Vec<Collection>)> {
    let run = format!("load-{:08x}", fastrand::u32(..));
    context.progress.note(format_args!("Pushing into {}/{run}-*", workload.owner));
    let meter = Arc::new(Meter::start());
    let watched = meter.clone();
    let client = client.with_observer(Observer::new(move |event| {
        if let Event::Note(Note::Retrying { error, .. }) = event {
            watched.setback(error);
        }
    }));
    let targets = targets(&client, &workload, &run);
    let stage = Arc::new(Stage::new(workload.clone(), meter.clone()));
    set_up(&stage, &targets).await?;
    meter.restart();
    let elapsed = tokio::select! {
        played = play(&stage, &targets) => played?,
        never = show_progress(&meter, context) => match never {},
    };

    context.progress.note("Checking every version against a serial build");
    let checked = tokio::task::block_in_place(|| {
        targets.par_iter().map(|target| check(target, &meter)).collect::<Result<_>>()
    })?;
    let report = Report::new(client.origin(), workload, elapsed, meter.readings(), checked);
    Ok((report, targets.iter().map(|target| target.collection.clone()).collect()))
}
