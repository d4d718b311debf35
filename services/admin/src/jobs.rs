//! `underlay admin job` and `underlay admin queue`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;
use underlay_client::Origin;
use underlay_wire::{JobId, JobState, JobSummary, JobsQuery, QueueDepth, SessionId, Worker};

use crate::{
    Answer, Connect,
    listing::{Page, headed, state, state_name},
};

#[derive(Subcommand)]
pub enum Command {
    /// List jobs
    List {
        /// https://HOST
        server: Origin,
        #[arg(long, value_parser = state::<JobState>(&["queued", "running", "done", "cancelled"]))]
        state: Option<JobState>,
        /// Such as plan, range, assemble or merge
        #[arg(long)]
        kind: Option<String>,
        /// Only this session's
        #[arg(long, value_name = "ID")]
        session: Option<SessionId>,
        #[command(flatten)]
        page: Page,
    },
    /// Queue a job now, taking it from any worker that has it; if its commit failed, start that again
    Retry { server: Origin, id: JobId },
    /// Stop a job; its commit fails, but can be retried
    Cancel { server: Origin, id: JobId },
}

fn title(job: &JobSummary) -> String {
    if job.kind == "range" || job.kind == "merge" {
        format!("{} {}", job.kind, job.ordinal)
    } else {
        job.kind.clone()
    }
}

pub(crate) fn table(jobs: &[JobSummary]) -> impl Iterator<Item = [String; 7]> {
    let row = |job: &JobSummary| {
        [
            job.id.to_string(),
            title(job),
            state_name(job.state),
            job.tries.to_string(),
            job.worker.clone().unwrap_or_default(),
            job.started_at.map(|at| at.to_string()).unwrap_or_default(),
            job.error.clone().unwrap_or_default(),
        ]
    };
    headed(["Job", "Kind", "State", "Tries", "Worker", "Started", "Last error"], jobs.iter().map(row))
}

impl Command {
    pub(crate) async fn run(self, connect: Connect<'_>) -> Result<Answer> {
        let jobs = match self {
            Self::List { server, state, kind, session, page } => {
                let query =
                    JobsQuery { state, kind, session, limit: Some(page.limit), offset: Some(page.offset) };
                connect(&server)?.jobs(&query).await?
            }
            Self::Retry { server, id } => vec![connect(&server)?.retry_job(id).await?],
            Self::Cancel { server, id } => vec![connect(&server)?.cancel_job(id).await?],
        };
        Answer::new(json!({ "jobs": jobs }), table(&jobs))
    }
}

pub(crate) async fn queue(server: &Origin, connect: Connect<'_>) -> Result<Answer> {
    let queue = connect(server)?.queue().await?;
    let kind = |depth: &QueueDepth| {
        [
            depth.kind.clone(),
            depth.queued.to_string(),
            depth.running.to_string(),
            format!("{} s", depth.oldest_seconds),
            String::new(),
        ]
    };
    let worker = |worker: &Worker| {
        let jobs = Vec::from_iter(worker.running.iter().map(title)).join(", ");
        [
            worker.name.clone(),
            worker.release.clone(),
            format!("{} s ago", queue.now.since(worker.seen_at).as_secs()),
            worker.slots.to_string(),
            jobs,
        ]
    };
    let rows = headed(["Kind", "Queued", "Running", "Longest wait", ""], queue.kinds.iter().map(kind))
        .chain([Default::default()])
        .chain(headed(
            ["Worker", "Release", "Heard from", "Slots", "Running"],
            queue.workers.iter().map(worker),
        ));
    Answer::new(&queue, rows)
}
