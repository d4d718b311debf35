//! The publishers and readers of a load test. They use only the protocol's own routes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use underlay_client::{Batch, Collection, Error, Lines, Result, Session};
use underlay_protocol::{Semver, VersionHash};
use underlay_wire::{CommitResult, Members, OpenSession, VersionRef};

use super::{
    Workload,
    meter::{Meter, Operation},
    workload::Role,
};
use crate::{
    generate::{Generator, SCHEMA, TYPE},
    serial::Entry,
};

const BATCH_BYTES: u64 = 8 << 20;
/// What the uploads of all large pushes may hold together.
const MEMORY_BYTES: usize = 512 << 20;
const UPLOADS_AT_ONCE: usize = 2;
/// A larger commit is polled, so that no proxy has to hold the request open.
const WAITED_FOR: u32 = 100_000;
const AFTER_FAILURE: Duration = Duration::from_millis(250);

/// A collection, and what the server said of each of its versions.
pub struct Target {
    pub role: Role,
    pub collection: Collection,
    pub generator: Generator,
    pub hashes: Mutex<Vec<VersionHash>>,
}

pub struct Stage {
    pub workload: Workload,
    pub meter: Arc<Meter>,
    /// Set once the pushes and their updates have ended.
    pub is_over: AtomicBool,
    memory: Semaphore,
    /// The first versions that readers can choose from.
    readable: Mutex<Vec<(Arc<Target>, Semver)>>,
}

impl Stage {
    pub fn new(workload: Workload, meter: Arc<Meter>) -> Self {
        Self {
            workload,
            meter,
            is_over: false.into(),
            memory: Semaphore::new(MEMORY_BYTES),
            readable: Mutex::default(),
        }
    }

    /// Small commits are timed only as a whole, and count towards no throughput.
    async fn part<T>(
        &self,
        target: &Target,
        operation: Operation,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if target.role == Role::Push { self.meter.time(operation, work).await } else { work.await }
    }

    async fn upload(&self, target: &Target, session: &Session, version: u32) -> Result<()> {
        let (generator, order, limits) = (target.generator, self.workload.ids, session.opened().limits);
        let fit = limits.batch_bytes.min(BATCH_BYTES) / u64::from(generator.line_bytes);
        let lines = fit.min(limits.batch_lines).clamp(1, self.workload.batch_lines.into()) as u32;
        let changes = generator.changes(version);
        let batch = |start: u32| async move {
            let count = lines.min(changes - start);
            let cut =
                move || generator.lines(version, generator.numbers(version, order, start..start + count));
            let (body, _room) = if target.role == Role::Small {
                (cut(), None)
            } else {
                let room = self.memory.acquire_many(count * generator.line_bytes).await.ok();
                let (sender, body) = oneshot::channel();
                rayon::spawn(move || drop(sender.send(cut())));
                (body.await.expect("a panic on rayon ends the process"), room)
            };
            let batch = Batch {
                lines: Lines::Records,
                body: body.into(),
                encoding: None,
                key: Some(start.to_string()),
            };
            self.part(target, Operation::Upload, session.upload(&batch)).await?;
            if target.role == Role::Push {
                self.meter.count(|tally| tally.uploaded += u64::from(count));
            }
            Ok(())
        };
        stream::iter((0..changes).step_by(lines as usize))
            .map(batch)
            .buffer_unordered(UPLOADS_AT_ONCE)
            .try_collect()
            .await
    }

    /// Publishes the target's next version.
    pub async fn publish(&self, target: &Arc<Target>) -> Result<()> {
        let version = target.hashes.lock().len() as u32;
        let schema = serde_json::value::RawValue::from_string(SCHEMA.into()).expect("the schema is JSON");
        let open =
            OpenSession { schemas: Some(Members(vec![(TYPE.into(), schema)])), ..OpenSession::default() };
        let session = target.collection.open_session(&open).await?;
        let pushed = async {
            self.upload(target, &session, version).await?;
            self.part(
                target,
                Operation::Commit,
                session.commit(target.generator.changes(version) > WAITED_FOR),
            )
            .await
        };
        match pushed.await {
            Ok(CommitResult { semver, hash, .. }) => {
                target.hashes.lock().push(hash);
                if version == 0 && target.role != Role::Small {
                    self.readable.lock().push((target.clone(), semver));
                }
                Ok(())
            }
            Err(error) => {
                // Or what it staged would stay until it expires. A server that is gone is not waited for.
                let _ = tokio::time::timeout(Duration::from_secs(5), session.abandon()).await;
                Err(error)
            }
        }
    }

    /// False if it failed. Whether a failed commit landed may be unknown, so nothing more goes into its collection.
    async fn publish_as(&self, operation: Operation, target: &Arc<Target>) -> bool {
        let published = self.meter.time(operation, self.publish(target)).await;
        published.inspect_err(|error| self.meter.failure(&target.collection.url().slug, error)).is_ok()
    }

    pub async fn push(&self, target: &Arc<Target>) {
        for day in 0..=self.workload.days {
            if !self.publish_as(if day == 0 { Operation::Push } else { Operation::Update }, target).await {
                return;
            }
            self.meter.count(|tally| tally.published += u64::from(target.generator.changes(day)));
        }
    }

    pub async fn commit_often(&self, target: &Arc<Target>) {
        while self.publish_as(Operation::SmallCommit, target).await {
            if self.is_over.load(Relaxed) {
                return;
            }
        }
    }

    async fn read_one(&self, entry: &mut Entry) -> anyhow::Result<()> {
        let Some((target, first)) = fastrand::choice(self.readable.lock().iter()).cloned() else {
            return Ok(());
        };
        let expected = entry.generate(target.generator, 0, fastrand::u32(..target.generator.records))?;
        let (slug, place) = (TYPE.parse()?, format!("{}, record {}", target.collection.url().slug, entry.id));
        let read = target.collection.record(VersionRef::Semver(first), &slug, &entry.id);
        match self.meter.time(Operation::Read, read).await {
            Ok(record) if record.hash == expected => {}
            Ok(record) => self.meter.wrong(format!("{place}: got {}, expected {expected}", record.hash)),
            Err(error @ Error::Unsound(_)) => self.meter.wrong(format!("{place}: {error}")),
            Err(error) => {
                self.meter.failure(place, &error);
                tokio::time::sleep(AFTER_FAILURE).await;
            }
        }
        Ok(())
    }

    pub async fn read_often(&self) -> anyhow::Result<()> {
        let mut entry = Entry::default();
        loop {
            self.read_one(&mut entry).await?;
            if self.is_over.load(Relaxed) {
                return Ok(());
            }
        }
    }
}
