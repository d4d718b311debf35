//! A writer and the garbage collector, with no grace period, each paused at every step while the other runs.
//!
//! Everything that the writer writes is lying in the repository already, as the garbage of a deleted collection.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use futures::{StreamExt, stream};
use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use underlay_catalog::{Catalog, JobKind, Lane, Locator, Options, Retries};
use underlay_commit::Division;
use underlay_engine::{Caller, Engine, Settings};
use underlay_protocol::{FileHash, tree::Shape};
use underlay_repository::{Repository, task::Task, verify::verify};
use underlay_server::{Roles, Server};
use underlay_store::{Memory, Store};
use underlay_testkit::{
    clock::ManualClock,
    counting::Counting,
    faults::{Fault, Faults},
    services::Services,
};
use underlay_wire::{CollectGarbage, TaskState};

use crate::{
    host::{C, Client, OPERATOR, engine, ndjson},
    hosting::{
        samples::{Objects, doc, ended, hashed, stage},
        site::{reference, send},
    },
};

const SHAPE: Shape = Shape { leaf_bits: 2, level_bits: 1, max_entries: 4, max_children: 4 };
const NEVER: usize = usize::MAX / 2;
const SOURCE: &str = "/api/collections/lab/source";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Work {
    Commit,
    DividedCommit,
    /// Of a collection that is deleted just before the collector runs.
    Fork,
    Import,
}

/// One process's steps. From a chosen one on, all wait.
struct Brake {
    faults: Faults,
    steps_left: Arc<AtomicUsize>,
    reached: CancellationToken,
}

impl Brake {
    /// Only steps whose name has `part` are counted.
    fn new(part: &'static str) -> Self {
        let (steps_left, reached) = (Arc::new(AtomicUsize::new(NEVER)), CancellationToken::new());
        let (left, signal) = (steps_left.clone(), reached.clone());
        let faults = Faults::new(move |step| {
            if step.contains(part) && left.fetch_sub(1, SeqCst) == 0 {
                signal.cancel();
            }
            signal.is_cancelled().then_some(Fault::Pause)
        });
        Self { faults, steps_left, reached }
    }
}

struct World {
    /// The writer's API, and one that never pauses.
    writer: Client,
    bystander: Client,
    collector: Engine,
    /// The bystander's engine.
    steady: Engine,
    writer_brake: Brake,
    collector_brake: Brake,
    clock: Arc<ManualClock>,
    store: Counting,
    _running: (Vec<Server>, Vec<Task<()>>, TempDir),
}

async fn push(client: &Client, collection: &str) -> u16 {
    let file = FileHash::of(b"file");
    match client.put_file(collection, file, "file").await.status {
        201 => {}
        refused => return refused,
    }
    let lines = (0..6).map(|n| doc(n, json!(n), n == 5));
    let lines = lines.chain([doc("large", json!([reference(&file.to_string()), "x".repeat(66_000)]), false)]);
    client.push(collection, json!({ "schemas": { "Doc": {} } }), &ndjson(lines)).await.status
}

impl World {
    async fn new(services: Option<&Services>, work: Work, part: &'static str) -> Self {
        let (dir, clock) = (tempfile::tempdir().unwrap(), ManualClock::new());
        let (store, mut servers) = (Counting::new(Store::new(Memory::default())), Vec::new());
        let url = futures::future::OptionFuture::from(services.map(Services::database)).await;
        let division = if work == Work::DividedCommit {
            Division { above: 4, per_range: 4 }
        } else {
            Division::default()
        };
        let process = async |faults: &Faults| {
            // With one try, a writer that must wait for the collector is told so at once.
            let retries = Retries { max_tries: 1, lease: Duration::from_secs(600), ..Retries::default() };
            let (interceptor, timeout) = (Some(Arc::new(faults.clone()) as _), Duration::from_secs(300));
            let options = Options {
                clock: clock.clone(),
                interceptor,
                timeout,
                connections: 3,
                retries,
                ..Options::default()
            };
            let catalog = match &url {
                Some(url) => Catalog::connect_postgres(url, options).await,
                None => Catalog::open_sqlite(&dir.path().join("catalog"), options).await,
            };
            let repository = Repository::with_shape(Store::new(faults.store(store.store())), SHAPE);
            engine(catalog.unwrap(), repository, Settings { division, ..Settings::default() })
        };
        let (writer_brake, collector_brake) = (Brake::new(""), Brake::new(part));
        let (writer, bystander) =
            (process(&writer_brake.faults).await, process(&Faults::new(|_| None)).await);
        let collector = process(&collector_brake.faults).await;
        let mut clients = Vec::new();
        for engine in [&writer, &bystander] {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let server = Server::start(
                engine.clone(),
                listener,
                Roles { api: true, job_slots: 0 },
                &Default::default(),
            )
            .unwrap();
            clients.push(Client::new(server.addr(), OPERATOR));
            servers.push(server);
        }
        // The writer is the only worker, but it leaves the collector's jobs alone.
        let slots = [Lane::Commits, Lane::Background].map(|lane| {
            let (writer, catalog) = (writer.clone(), bystander.catalog().clone());
            let queue = writer.catalog().clone();
            let handle = move |id| {
                let (writer, catalog) = (writer.clone(), catalog.clone());
                async move {
                    if catalog.job(id).await.unwrap().is_some_and(|job| job.kind != JobKind::Collect) {
                        writer.run_job(id).await;
                    }
                }
            };
            Task::spawn(async move { queue.deliver_jobs(lane, handle).await })
        });
        let (steady, writer, bystander) = (bystander, clients.remove(0), clients.remove(0));
        Self {
            writer,
            bystander,
            collector,
            steady,
            writer_brake,
            collector_brake,
            clock,
            store,
            _running: (servers, slots.into(), dir),
        }
    }

    /// Makes the source and, but for a fork, deletes it. Returns its objects.
    async fn prepare(&self, work: Work) -> Objects {
        let client = &self.writer;
        assert_eq!(push(client, &client.create("source", true).await).await, 201);
        let copy = self.store.contents().await;
        if work != Work::Fork {
            send(client, Method::DELETE, SOURCE, "").await;
        }
        if matches!(work, Work::Commit | Work::DividedCommit) {
            client.create("data", true).await;
        }
        self.store.store().put(&format!("files/{}", FileHash::of(b"orphan")), "orphan".into()).await.unwrap();
        copy
    }

    /// Returns whether a version was acknowledged.
    async fn write(&self, work: Work, import: Option<&str>) -> bool {
        let status = match (work, import) {
            (Work::Fork, _) => {
                self.writer
                    .post(&format!("{SOURCE}/fork"), json!({ "targetOrg": "lab", "slug": "data" }))
                    .await
                    .status
            }
            (_, None) => push(&self.writer, C).await,
            (_, Some(path)) => {
                self.writer.post(&format!("{path}/complete"), "").await.expect(202);
                let import = ended(&self.bystander, path).await;
                assert!(
                    import["status"] == "done" || import["error"].as_str().unwrap().contains("garbage"),
                    "{import}"
                );
                return import["status"] == "done";
            }
        };
        assert!(status == 201 || status == 503 || status == 404 && work == Work::Fork, "{status}");
        status == 201
    }

    async fn collect(&self, collector: &Engine) -> TaskState {
        send(&self.bystander, Method::DELETE, SOURCE, "").await;
        let operator = Caller::Operator.operator().unwrap();
        let run = collector
            .collect_garbage(operator, CollectGarbage { dry_run: false, grace_seconds: 0 })
            .await
            .unwrap();
        collector.run_job(run.id.parse().unwrap()).await;
        collector.garbage_collection(operator, &run.id).await.unwrap().status
    }

    async fn staged(&self, work: Work, copy: &Objects) -> Option<String> {
        let layout = copy.clone().into_iter().filter(|(key, _)| !key.starts_with("_underlay/")).collect();
        if work == Work::Import { Some(stage(&self.bystander, "data", &layout).await) } else { None }
    }

    /// The repository verifies, and after one more run holds what the source did, or nothing.
    async fn check(&self, copy: &Objects, has_version: bool, case: &str) {
        // The salt is the collection's own.
        let unsalted = |objects: &Objects| -> Vec<String> {
            let unsalt = |key: String| {
                ["private/", "roots/"]
                    .into_iter()
                    .find(|folder| key.starts_with(folder))
                    .map_or(key, String::from)
            };
            hashed(objects).into_iter().map(unsalt).collect()
        };
        let before: BTreeSet<_> = hashed(&self.store.contents().await);
        let reports = verify(&Repository::with_shape(self.store.store(), SHAPE)).await.unwrap();
        assert!(reports.iter().all(|report| report.problem.is_none()), "{case}: {reports:?}");
        assert_eq!(
            reports.iter().map(|report| report.versions).sum::<u64>(),
            u64::from(has_version),
            "{case}"
        );
        assert!(!before.contains(&format!("files/{}", FileHash::of(b"orphan"))), "{case}");
        assert_eq!(self.collect(&self.steady).await, TaskState::Done, "{case}");
        let wanted = if has_version { unsalted(copy) } else { Vec::new() };
        assert_eq!(unsalted(&self.store.contents().await), wanted, "{case}");
    }
}

/// Returns none if the paused side has no such step, and otherwise whether the writer's first try was acknowledged.
async fn interleave(
    services: Option<&Services>,
    work: Work,
    pause_writer: bool,
    step: usize,
) -> Option<bool> {
    let (world, case) = (
        World::new(services, work, "").await,
        format!("{work:?}, writer paused: {pause_writer}, step {step}"),
    );
    let copy = world.prepare(work).await;
    let import = world.staged(work, &copy).await;
    let brake = if pause_writer { &world.writer_brake } else { &world.collector_brake };
    brake.steps_left.store(step, SeqCst);
    let (mut acknowledged, mut state) = (false, TaskState::Running);
    let write = Box::pin(async { acknowledged = world.write(work, import.as_deref()).await })
        as futures::future::LocalBoxFuture<()>;
    let collect = Box::pin(async { state = world.collect(&world.collector).await })
        as futures::future::LocalBoxFuture<()>;
    let (paused, other) = if pause_writer { (write, collect) } else { (collect, write) };
    let (finished, mut was_paused) = (CancellationToken::new(), false);
    let meanwhile = async {
        was_paused = finished.run_until_cancelled(brake.reached.cancelled()).await.is_some();
        // A writer's clean-up must not stop halfway through a test that has ended.
        if !was_paused {
            brake.faults.resume();
        }
        other.await;
        brake.faults.resume();
    };
    tokio::join!(async { (paused.await, finished.cancel()) }, meanwhile);
    assert_eq!(state, TaskState::Done, "{case}");

    // Whoever was told to try again gets through now.
    if !acknowledged && work != Work::Fork {
        assert!(world.write(work, world.staged(work, &copy).await.as_deref()).await, "{case}");
    }
    world.check(&copy, acknowledged || work != Work::Fork, &case).await;
    was_paused.then_some(acknowledged)
}

async fn every_step(services: Option<&Services>, work: Work, pause_writer: bool, stride: usize) {
    let cases = stream::iter((0..).step_by(stride))
        .map(|step| interleave(services, work, pause_writer, step))
        .buffered(6);
    let outcomes: Vec<_> = cases.take_while(|outcome| std::future::ready(outcome.is_some())).collect().await;
    let refused = outcomes.iter().filter(|outcome| **outcome == Some(false)).count();
    println!(
        "{work:?}, writer paused: {pause_writer}: {} steps, {refused} told to try again",
        outcomes.len()
    );
    assert!(outcomes.len() * stride > 8);
}

#[tokio::test]
async fn a_commit_at_some_steps() {
    every_step(None, Work::Commit, true, 5).await;
    every_step(None, Work::Commit, false, 3).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn every_writer_at_every_step() {
    for work in [Work::Fork, Work::Import, Work::Commit, Work::DividedCommit] {
        every_step(None, work, true, 1).await;
        // The collector deletes a fork's source first, so with it paused there is nothing to fork.
        if work != Work::Fork {
            every_step(None, work, false, 1).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_on_postgres() {
    every_step(Some(&Services::shared()), Work::Commit, true, 9).await;
    every_step(Some(&Services::shared()), Work::Commit, false, 3).await;
}

#[tokio::test]
async fn a_deletion_that_may_still_land_keeps_its_keys_unpublishable() {
    for comes_back in [true, false] {
        let world = World::new(None, Work::Commit, "delete ").await;
        let copy = world.prepare(Work::Commit).await;
        world.collector_brake.steps_left.store(0, SeqCst);
        let mut stalled = Box::pin(world.collect(&world.collector));
        tokio::select! { () = world.collector_brake.reached.cancelled() => {}, state = &mut stalled => panic!("{state:?}") }

        // Its lease ends and another run finishes, but neither can recall its request.
        let running = world.bystander.get("/api/jobs?state=running").await.expect(200);
        world.bystander.post(&format!("/api/jobs/{}/cancel", running[0]["id"].as_str().unwrap()), "").await;
        assert_eq!(world.collect(&world.steady).await, TaskState::Done);
        assert!(!world.write(Work::Commit, None).await);
        if comes_back {
            world.collector_brake.faults.resume();
            stalled.await;
        } else {
            world.clock.advance(Duration::from_secs(3600));
            assert_eq!(world.collect(&world.steady).await, TaskState::Done);
        }
        assert!(world.write(Work::Commit, None).await);
        world.check(&copy, true, "").await;
    }
}

#[tokio::test]
async fn a_copy_that_is_imported_again_with_its_private_set_is_marked_again() {
    let world = World::new(None, Work::Import, "catalog collections_after").await;
    let copy = world.prepare(Work::Import).await;
    let mut public = copy.clone();
    public.retain(|key, _| !key.starts_with("private/"));
    assert!(world.write(Work::Import, world.staged(Work::Import, &public).await.as_deref()).await);
    // Past the first page of collections, which is all of them.
    world.collector_brake.steps_left.store(1, SeqCst);
    let meanwhile = async {
        world.collector_brake.reached.cancelled().await;
        send(&world.bystander, Method::DELETE, C, "").await;
        assert!(world.write(Work::Import, world.staged(Work::Import, &copy).await.as_deref()).await);
        world.collector_brake.faults.resume();
    };
    assert_eq!(tokio::join!(world.collect(&world.collector), meanwhile).0, TaskState::Done);
    world.check(&copy, true, "").await;
}

#[tokio::test]
async fn a_deletion_that_lands_after_the_import_is_undone() {
    let world = World::new(None, Work::Import, "put deleted").await;
    let copy = world.prepare(Work::Fork).await;
    let access = world
        .collector
        .access(Caller::Operator, &Locator::Name("lab".parse().unwrap(), "source".parse().unwrap()))
        .await;
    world.collector_brake.steps_left.store(0, SeqCst);
    let sweep = async || {
        world.clock.advance(Duration::from_secs(300));
        world.steady.sweep_publications().await.unwrap();
    };
    let meanwhile = async {
        world.collector_brake.reached.cancelled().await;
        sweep().await;
        assert!(world.write(Work::Import, world.staged(Work::Import, &copy).await.as_deref()).await);
        world.collector_brake.faults.resume();
    };
    tokio::join!(world.collector.delete_collection(access.unwrap().manager().unwrap()), meanwhile).0.unwrap();
    sweep().await;
    assert!(!world.store.contents().await.keys().any(|key| key.starts_with("_underlay/deleted/")));
    world.collect(&world.steady).await;
    world.check(&copy, true, "").await;
}
