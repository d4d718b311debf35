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

use super::{Job, JobId, JobKind, Lane, is_known};
use crate::{
    Catalog, Clock, Error, Json, Result, SystemClock,
    sql::{Db, Link, Pools},
};

/// Both lanes' queues, for SQL.
const QUEUES: &str = "('underlay', 'underlay-background')";
/// How often an idle worker looks for a job that it was not told of, such as one whose delay has passed.
const TICK: Duration = Duration::from_millis(500);
/// apalis forgets a nudge that comes while it is already looking, so each is repeated after this long.
const ECHO: Duration = Duration::from_millis(25);
/// The queue compares this machine's times with the database's. A job that is due is dated this far back.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

impl Lane {
    fn queue(self) -> &'static str {
        match self {
            Self::Commits => "underlay",
            Self::Background => "underlay-background",
        }
    }
}

impl Db<'_> {
    fn queue_table(&self) -> &'static str {
        if self.is_postgres() { "apalis.jobs" } else { "Jobs" }
    }

    /// Queues one owner's jobs, all of one lane, as part of this transaction.
    ///
    /// Priorities are turns, counted down from the turn being served. Each of an owner's jobs takes a turn of
    /// its own, so owners alternate however long their lines are and however slowly they move.
    pub(crate) async fn enqueue(&mut self, jobs: &[Job], delay: Duration) -> Result<()> {
        let Some(first) = jobs.first() else { return Ok(()) };
        let queue = first.kind.lane().queue();
        let sql = format!(
            "SELECT (SELECT COUNT(*) FROM work WHERE owner_id = $1 AND state IN ('queued', 'running')) AS unfinished,
                    (SELECT CAST(MAX(priority) AS BIGINT) FROM {} WHERE job_type = '{queue}' AND status = 'Pending') AS serving",
            self.queue_table()
        );
        let line = self.one(&sql, &[&first.owner]).await?;
        let others = line.get::<i64>("unfinished")? - jobs.len() as i64;
        let serving = line.optional::<i64>("serving")?.unwrap_or(i32::MAX.into());
        // The queue reads the real clock, whichever the catalog was given.
        let now = SystemClock.now().millis() as u64 / 1000;
        let mut tasks = Vec::new();
        for (place, job) in (others.max(0)..).zip(jobs) {
            // A new key each time, since a repeated one would abort the transaction.
            let delivery = uuid::Uuid::new_v4().to_string();
            self.run("UPDATE work SET delivery = $2 WHERE id = $1", &[&job.id, &delivery]).await?;
            // Someone is waiting on a plan or an assembly, and a job that is tried again has had its wait.
            let turn = if job.tries == 0
                && matches!(job.kind, JobKind::Range | JobKind::Merge | JobKind::File | JobKind::Mirror)
            {
                place
            } else {
                0
            };
            let task = TaskBuilder::new(Json::of(&job.id).as_str().as_bytes().to_vec())
                .idempotency_key(delivery)
                .priority((serving - turn).max(0) as usize);
            // Within a turn, the earliest goes first.
            let task = match delay {
                Duration::ZERO => task.run_at_timestamp(now.saturating_sub(CLOCK_SKEW.as_secs())),
                delay => task.run_after(delay),
            };
            tasks.push(task.build());
        }
        self.queued = true;
        let push = async {
            match &mut self.link {
                Link::SqliteWrite(transaction) => {
                    apalis_sqlite::queries::push_tasks(&mut **transaction, queue, &tasks)
                        .await
                        .map_err(Error::unavailable)
                }
                Link::PostgresWrite(transaction) => {
                    apalis_postgres::queries::push_tasks(&mut **transaction, queue, tasks)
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
    let mut wait = TICK;
    while nudges.send(()).await.is_ok() {
        wait = if tokio::time::timeout(wait, queued.changed()).await.is_ok() { ECHO } else { TICK };
    }
}

impl Catalog {
    /// Passes job ids to `handle`, one at a time, until dropped. Run one for each job that may run at once:
    /// an apalis worker that takes several hoards them.
    pub async fn deliver_jobs<F: Future<Output = ()> + Send + 'static>(
        &self,
        lane: Lane,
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
                    let storage =
                        $storage.with_config($config.queue(lane.queue()).batch_size(1).lock_tasks(false));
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
                 SELECT 1 FROM {queue} q WHERE q.job_type IN {QUEUES} AND q.idempotency_key = work.delivery AND q.status = 'Pending')"
        );
        let over = format!("FROM {queue} WHERE job_type IN {QUEUES} AND status IN ('Done', 'Killed')");
        let (lost, any_over) = (
            db.all(&lost, &[]).await?,
            db.optional(&format!("SELECT id {over} LIMIT 1"), &[]).await?.is_some(),
        );
        drop(db);
        for row in lost.into_iter().filter(is_known) {
            let mut db = self.write("redeliver_job").await?;
            db.enqueue(&[Job::from_row(&row)?], Duration::ZERO).await?;
            db.commit().await?;
        }
        if any_over {
            self.write_one("prune_queue", &format!("DELETE {over}"), &[]).await?;
        }
        Ok(())
    }

    /// Removes the queue's rows for workers that have been gone a day. Every start adds some.
    pub async fn forget_workers(&self) -> Result<()> {
        let mut db = self.write("forget_workers").await?;
        let gone = if db.is_postgres() {
            "apalis.workers AS w WHERE last_seen < now() - INTERVAL '1 day'"
        } else {
            "Workers AS w WHERE last_seen < unixepoch() - 86400"
        };
        let queue = db.queue_table();
        db.run(
            &format!("DELETE FROM {gone} AND NOT EXISTS (SELECT 1 FROM {queue} q WHERE q.lock_by = w.id)"),
            &[],
        )
        .await?;
        db.commit().await
    }
}
