//! Delivering job ids through apalis, with every remedy for its defaults in one place.
//!
//! A delivery is only a hint. It can be repeated, late or lost: `claim` decides who runs a job, and
//! `redeliver_jobs` makes up for what is lost.

use std::{
    future::Future,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use apalis::prelude::{BackendExt, TaskBuilder, WorkerBuilder, WorkerBuilderExt};
use apalis_postgres::{PgListener, PostgresStorage};
use apalis_sqlite::SqliteStorage;
use futures::{Stream, StreamExt, stream};
use tokio::sync::{mpsc, watch};

use super::{Job, JobId, JobKind};
use crate::{
    Catalog, Error, Json, Result,
    sql::{Db, Link, Pools},
};

const QUEUE: &str = "underlay";
/// How often an idle worker looks for a job that it was not told of, such as one whose delay has passed.
const TICK: Duration = Duration::from_millis(500);
/// Jobs are served in the order of a virtual start time: now, plus this for each job that their owner already
/// has. So a long line of one owner's jobs lets others' in between, and still moves as it ages.
const TURN_SECONDS: i64 = 10;

impl Db<'_> {
    fn queue_table(&self) -> &'static str {
        if self.is_postgres() { "apalis.jobs" } else { "Jobs" }
    }

    /// Queues one owner's jobs, as part of this transaction.
    pub(super) async fn enqueue(&mut self, jobs: &[Job], delay: Duration) -> Result<()> {
        let Some(first) = jobs.first() else { return Ok(()) };
        let sql = "SELECT COUNT(*) AS value FROM work WHERE owner_id = $1 AND state IN ('queued', 'running')";
        let others = self.one(sql, &[&first.owner]).await?.get::<i64>("value")? - jobs.len() as i64;
        let mut tasks = Vec::new();
        for (place, job) in (others.max(0)..).zip(jobs) {
            // A new key each time, since a repeated one would abort the transaction.
            let delivery = uuid::Uuid::new_v4().to_string();
            self.run("UPDATE work SET delivery = $2 WHERE id = $1", &[&job.id, &delivery]).await?;
            // Someone is waiting on a plan or an assembly, and a job that is tried again has had its wait.
            let turn =
                if job.tries == 0 && matches!(job.kind, JobKind::Range | JobKind::Merge | JobKind::File) {
                    place
                } else {
                    0
                };
            // The highest priority goes first, and it has 31 bits: count down from 2088.
            let priority = (3_750_000_000 - self.catalog.now().millis() / 1000 - turn * TURN_SECONDS)
                .clamp(0, i32::MAX.into());
            let task = TaskBuilder::new(Json::of(&job.id).as_str().as_bytes().to_vec())
                .idempotency_key(delivery)
                .priority(priority as usize);
            // With no time given, it would be this machine's now, which may be the database's future.
            tasks
                .push(if delay.is_zero() { task.run_at_timestamp(1) } else { task.run_after(delay) }.build());
        }
        self.queued = true;
        let push = async {
            match &mut self.link {
                Link::SqliteWrite(transaction) => {
                    apalis_sqlite::queries::push_tasks(&mut **transaction, QUEUE, &tasks)
                        .await
                        .map_err(Error::unavailable)
                }
                Link::PostgresWrite(transaction) => {
                    apalis_postgres::queries::push_tasks(&mut **transaction, QUEUE, tasks)
                        .await
                        .map_err(Error::unavailable)
                }
                Link::SqliteRead(_) | Link::PostgresRead(_) => {
                    Err(Error::corrupt("a job was queued outside a transaction"))
                }
            }
        };
        self.catalog.within_timeout(push).await
    }
}

/// Yields when a job may have been queued.
struct Nudges(mpsc::Receiver<()>);

impl Stream for Nudges {
    type Item = ();

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<()>> {
        let nudge = self.0.poll_recv(context);
        // apalis polls this once and does not come back, so the next item would wake nobody.
        if matches!(nudge, Poll::Ready(Some(()))) {
            context.waker().wake_by_ref();
        }
        nudge
    }
}

async fn nudge(mut queued: watch::Receiver<()>, nudges: mpsc::Sender<()>) {
    while nudges.send(()).await.is_ok() {
        let _ = tokio::time::timeout(TICK, queued.changed()).await;
    }
}

impl Catalog {
    /// Passes job ids to `handle`, one at a time, until dropped. Run one for each job that may run at once:
    /// an apalis worker that takes several hoards them.
    pub async fn deliver_jobs<F: Future<Output = ()> + Send + 'static>(
        &self,
        handle: impl Fn(JobId) -> F + Clone + Send + Sync + 'static,
    ) {
        loop {
            let (sender, nudges) = mpsc::channel(1);
            let handle = handle.clone();
            // The payload is taken as text, because one that does not decode would stop the worker.
            let handler = move |id: String| stream::iter(id.parse().ok()).for_each(handle.clone());
            // A name that was used before would strand the jobs locked under it.
            let worker = WorkerBuilder::new(uuid::Uuid::new_v4().to_string());
            macro_rules! run {
                ($storage:expr, $config:expr) => {{
                    let storage = $storage.with_config($config.queue(QUEUE).batch_size(1).lock_tasks(false));
                    worker
                        .backend(storage.poll_with_stream(Nudges(nudges)))
                        .concurrency(1)
                        .build(handler)
                        .run()
                        .await
                }};
            }
            let run = async {
                match &self.pools {
                    Pools::Sqlite { writer, .. } => {
                        run!(SqliteStorage::<String>::new(writer), apalis_sqlite::Config::default())
                    }
                    Pools::Postgres(pool) => {
                        run!(PostgresStorage::<String>::new(pool), apalis_postgres::Config::default())
                    }
                }
            };
            // A worker ends when a query is cut.
            let (ended, ()) = tokio::join!(run, nudge(self.queued.subscribe(), sender));
            tracing::warn!(error = ?ended.err(), "the job queue was cut off; connecting again");
            tokio::time::sleep(TICK).await;
        }
    }

    /// Wakes this process's idle workers when another process queues a job, until dropped.
    pub async fn listen_for_jobs(&self) {
        let Pools::Postgres(pool) = &self.pools else { return std::future::pending().await };
        loop {
            if let Ok(mut listener) = PgListener::connect_with(pool).await
                && listener.listen("apalis::job::insert").await.is_ok()
            {
                while listener.recv().await.is_ok() {
                    self.queued.send_replace(());
                }
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// Queues again each waiting job whose delivery is gone, and removes the deliveries that are over.
    pub async fn redeliver_jobs(&self) -> Result<()> {
        let mut db = self.read("lost_jobs").await?;
        let queue = db.queue_table();
        let lost = format!(
            "SELECT * FROM work WHERE state IN ('queued', 'running') AND state = 'queued' AND NOT EXISTS (
                 SELECT 1 FROM {queue} q WHERE q.job_type = '{QUEUE}' AND q.idempotency_key = work.delivery AND q.status = 'Pending')"
        );
        let over = format!("FROM {queue} WHERE job_type = '{QUEUE}' AND status IN ('Done', 'Killed')");
        let (lost, any_over) = (
            db.all(&lost, &[]).await?,
            db.optional(&format!("SELECT id {over} LIMIT 1"), &[]).await?.is_some(),
        );
        drop(db);
        for row in lost {
            let mut db = self.write("redeliver_job").await?;
            db.enqueue(&[Job::from_row(&row)?], Duration::ZERO).await?;
            db.commit().await?;
        }
        if any_over {
            self.write_one("prune_queue", &format!("DELETE {over}"), &[]).await?;
        }
        Ok(())
    }
}
