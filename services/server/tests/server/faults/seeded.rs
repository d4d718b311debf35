//! An error, a lost reply, a hang or a crash at each step of an undivided and a divided commit.
//!
//! A run with no faults lists the steps. Each seed then takes one step and one fault, so a few hundred seeds
//! take every pair once. Later seeds strike other occurrences of the step, and add faults at random anywhere,
//! the recovery included. `UNDERLAY_FAULT_SEEDS` is a count, or a range such as `17..18`.

use std::{collections::BTreeMap, ops::Range, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::json;
use underlay_commit::Division;
use underlay_engine::Settings;
use underlay_protocol::tree::Shape;
use underlay_repository::Repository;
use underlay_store::{Memory, Store};
use underlay_testkit::{
    audit::staged,
    faults::{Fault, Faults},
    records::{TYPE, id, lines},
    services::Services,
    wait::until,
};

use super::{
    process::{Database, Process, Setup},
    scenario::{Upload, check, create, push},
};
use crate::host::ndjson;

const FAULTS: [Fault; 3] = [Fault::Error, Fault::Hang, Fault::Crash];
/// A few dozen records make a tree of several levels.
const SHAPE: Shape = Shape { leaf_bits: 3, level_bits: 2, max_entries: 32, max_children: 16 };
/// The steps that a timer starts. A commit need not meet any, so only the random faults go there.
const HOUSEKEEPING: &[&str] = &[
    "note_worker",
    "committing_sessions",
    "heartbeat",
    "mirrors_due",
    "imports_to_forget",
    "silent_jobs",
    "lost_jobs",
    "redeliver_job",
    "prune_queue",
    "forget_workers",
    "lapsed_sessions",
    "sessions_to_clear",
    "unwritten_collections",
    "file_uploads_to_forget",
];

#[derive(Debug, Clone)]
struct Strike {
    divided: bool,
    step: String,
    /// Which occurrence of the step, from zero.
    occurrence: usize,
    fault: Fault,
}

#[derive(Default)]
struct Script {
    is_armed: bool,
    strike: Option<Strike>,
    /// How many random faults are still to come.
    extra: usize,
    random: fastrand::Rng,
    seen: BTreeMap<String, usize>,
    injected: Vec<(Fault, String)>,
}

impl Script {
    fn at(&mut self, step: &str) -> Option<Fault> {
        let seen = self.is_armed.then(|| self.seen.entry(step.to_owned()).or_default())?;
        let occurrence = std::mem::replace(seen, *seen + 1);
        let fault = match self.strike.take_if(|strike| strike.step == step && strike.occurrence == occurrence)
        {
            Some(strike) => strike.fault,
            None if self.extra > 0 && !self.injected.is_empty() && self.random.u8(..8) == 0 => {
                self.extra -= 1;
                self.random.choice(FAULTS)?
            }
            None => return None,
        };
        self.injected.push((fault, step.to_owned()));
        Some(fault)
    }
}

/// They overlap, so their order matters and the first three are merged.
fn uploads() -> [Upload; 4] {
    let deletes = ndjson((5..25).step_by(2).map(|number| json!({ "type": TYPE, "id": id(number) })));
    [
        ("records", lines(20..50, 1)),
        ("records", lines(35..60, 2)),
        ("deletes", deletes),
        ("records", lines(21..24, 3)),
    ]
}

/// Pushes a base, then the commit that meets the faults, then one more. Returns the three hashes.
async fn run(
    services: Option<&Services>,
    divided: bool,
    script: &Arc<Mutex<Script>>,
) -> Result<Vec<String>, String> {
    let dir = tempfile::tempdir().unwrap();
    let (database, store) = match services {
        Some(services) => (Database::Postgres(services.database().await), services.store().await),
        None => (Database::Sqlite(dir.path().join("catalog")), Store::new(Memory::default())),
    };
    let division = if divided { Division { above: 45, per_range: 35 } } else { Division::default() };
    let (timeout, store_tries) = match &mut *script.lock() {
        Script { strike: None, .. } => (Duration::from_secs(60), 1),
        Script { random, extra, .. } => {
            (Duration::from_secs(2), if *extra > 0 { random.u32(1..=2) } else { 1 })
        }
    };
    let settings = Settings { division, ..Settings::default() };
    let (plan, repository) = (script.clone(), Repository::with_shape(store.clone(), SHAPE));
    let faults = Faults::new(move |step| plan.lock().at(step));
    let setup = Setup { database, settings, shape: SHAPE, timeout, store_tries };
    let process = Process::start(setup, faults.clone(), move || store.clone());
    let client = &process.client;
    let cleared =
        async || until("staged data is removed", async || staged(repository.store()).await == 0).await;

    create(client).await;
    let mut hashes = vec![push(client, &[("records", lines((0..40).chain(100..170), 0))]).await?];
    script.lock().is_armed = true;
    hashes.push(push(client, &uploads()).await?);
    check(client, &repository, &hashes).await?;
    cleared().await;
    hashes.push(push(client, &[("deletes", ndjson([json!({ "type": TYPE, "id": id(0) })]))]).await?);
    cleared().await;
    script.lock().is_armed = false;
    faults.land_late_writes().await;
    check(client, &repository, &hashes).await.map(|()| hashes)
}

/// The hashes of the serial build, and each strike with how often its step comes up in a commit.
async fn rehearse(services: Option<&Services>) -> (Vec<String>, Vec<Strike>) {
    let (mut hashes, mut strikes) = (Vec::new(), Vec::new());
    for divided in [false, true] {
        let script = Arc::default();
        hashes.push(run(services, divided, &script).await.unwrap());
        let mut seen = std::mem::take(&mut script.lock().seen);
        seen.retain(|step, _| !HOUSEKEEPING.iter().any(|chore| step.ends_with(chore)));
        assert!(
            seen.contains_key("catalog finish_merge") && seen.contains_key("catalog finish_range") == divided,
            "{seen:?}"
        );
        for (step, count) in seen {
            strikes.extend(FAULTS.map(|fault| Strike {
                divided,
                step: step.clone(),
                occurrence: count,
                fault,
            }));
        }
    }
    assert_eq!(hashes[0], hashes[1]);
    fastrand::Rng::with_seed(1).shuffle(&mut strikes);
    (hashes.remove(0), strikes)
}

/// Returns the faults that were injected.
async fn run_seed(
    services: Option<&Services>,
    seed: usize,
    wanted: &[String],
    strikes: &[Strike],
) -> Result<usize, String> {
    let (pass, strike) = (seed / strikes.len(), &strikes[seed % strikes.len()]);
    let mut random = fastrand::Rng::with_seed(seed as u64);
    // How often a step comes up can depend on timing, but it always comes up once.
    for occurrence in [random.usize(..strike.occurrence), 0] {
        let script = Arc::new(Mutex::new(Script {
            strike: Some(Strike { occurrence, ..strike.clone() }),
            extra: pass.min(4),
            random: random.fork(),
            ..Script::default()
        }));
        let outcome = futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(run(
            services,
            strike.divided,
            &script,
        )))
        .await;
        let injected = std::mem::take(&mut script.lock().injected);
        match outcome.unwrap_or_else(|_| Err("it panicked".into())) {
            Ok(hashes) if hashes == wanted && injected.is_empty() => {}
            Ok(hashes) if hashes == wanted => return Ok(injected.len()),
            other => {
                return Err(format!(
                    "seed {seed}, divided: {}, after {injected:?}: {other:?}",
                    strike.divided
                ));
            }
        }
    }
    Err(format!("seed {seed} never met {strike:?}"))
}

async fn run_seeds(services: Option<&Services>, quick: Range<usize>, at_once: usize) {
    let seeds = std::env::var("UNDERLAY_FAULT_SEEDS").map_or(quick, |seeds| {
        let (start, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
        start.parse().unwrap()..end.parse().unwrap()
    });
    let (wanted, strikes) = rehearse(services).await;
    let runs = stream::iter(seeds.clone()).map(|seed| run_seed(services, seed, &wanted, &strikes));
    let outcomes: Vec<_> = runs.buffer_unordered(at_once).collect().await;
    let failures: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    let injected: usize = outcomes.iter().flatten().sum();
    println!("seeds {seeds:?}: {injected} faults; {} seeds strike each step with each fault", strikes.len());
    assert!(failures.is_empty(), "{failures:#?}");
}

#[tokio::test]
async fn on_sqlite_and_memory() {
    run_seeds(None, 0..24, 12).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn on_postgres_and_s3() {
    run_seeds(Some(&Services::shared()), 1000..1008, 4).await;
}
