//! `/metrics`, on a port of its own.

use std::{sync::Arc, time::Duration};

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use tokio::{net::TcpListener, sync::Mutex};
use underlay_catalog::{Catalog, JobKind, Json};
use underlay_repository::task::Task;
use underlay_telemetry::METRICS;
use underlay_wire::SessionState;

/// Well within Prometheus's own limit, so that a database that hangs does not hide the other metrics.
const PATIENCE: Duration = Duration::from_secs(3);

fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

async fn read_gauges(catalog: &Catalog) -> underlay_catalog::Result<()> {
    let (depths, sessions, workers, lag) = (
        catalog.queue_depths().await?,
        catalog.live_sessions().await?,
        catalog.workers().await?,
        catalog.mirror_lag().await?,
    );

    let set_queue = |kind: &str, queued, running, age| {
        METRICS.queue_jobs.with_label_values(&[kind, "queued"]).set(signed(queued));
        METRICS.queue_jobs.with_label_values(&[kind, "running"]).set(signed(running));
        METRICS.queue_age.with_label_values(&[kind]).set(signed(age));
    };
    METRICS.queue_jobs.reset();
    METRICS.queue_age.reset();
    // So that an idle queue reads as zero rather than as no data.
    [JobKind::Plan, JobKind::Range, JobKind::Assemble]
        .iter()
        .for_each(|kind| set_queue(&kind.name(), 0, 0, 0));
    depths.iter().for_each(|depth| set_queue(&depth.kind, depth.queued, depth.running, depth.oldest_seconds));

    for state in [SessionState::Open, SessionState::Committing, SessionState::Failed] {
        let number = sessions.iter().find(|(counted, _)| *counted == state).map_or(0, |(_, number)| *number);
        METRICS.sessions.with_label_values(&[Json::of(&state).parse::<String>()?]).set(signed(number));
    }
    METRICS.mirrors.set(signed(lag.mirrors));
    METRICS.mirrors_failing.set(signed(lag.failing));
    METRICS.mirror_lag_versions.set(signed(lag.versions_behind));
    METRICS.mirror_lag_seconds.set(signed(lag.oldest.as_secs()));
    METRICS.workers.set(signed(workers.len() as u64));
    METRICS.worker_slots.set(signed(workers.iter().map(|worker| worker.slots).sum()));
    Ok(())
}

async fn scrape(catalog: &Catalog) -> String {
    let is_up = matches!(tokio::time::timeout(PATIENCE, read_gauges(catalog)).await, Ok(Ok(())));
    METRICS.database_up.set(is_up.into());
    METRICS
        .store_retries
        .inc_by(underlay_store::retries_so_far().saturating_sub(METRICS.store_retries.get()));
    METRICS.render()
}

/// Serves until it is dropped.
pub(crate) fn serve(listener: TcpListener, catalog: Catalog) -> Task<()> {
    // One scrape at a time, since each resets gauges that another could be reading.
    let catalog = Arc::new(Mutex::new(catalog));
    let answer =
        async move || ([(CONTENT_TYPE, "text/plain; version=0.0.4")], scrape(&*catalog.lock().await).await);
    Task::spawn(async { drop(axum::serve(listener, Router::new().route("/metrics", get(answer))).await) })
}
