//! Every metric. Each label takes its values from a short list in the code, never from a request.

use std::sync::LazyLock;

use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder, core::Collector,
};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

/// Bucket bounds, in seconds.
const QUICK: &[f64] = &[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const SLOW: &[f64] =
    &[0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 180.0, 600.0, 1800.0, 7200.0];

pub struct Metrics {
    registry: Registry,
    pub requests: HistogramVec,
    pub records_received: IntCounter,
    pub bytes_received: IntCounter,
    pub commits: Histogram,
    pub changes_committed: IntCounter,
    pub jobs: HistogramVec,
    pub job_retries: IntCounter,
    pub store_requests: HistogramVec,
    pub store_failures: IntCounter,
    pub store_retries: IntCounter,
    pub store_bytes: IntCounterVec,
    // The rest are read from the database for each scrape, so every process reports the same.
    pub database_up: IntGauge,
    pub sessions: IntGaugeVec,
    pub queue_jobs: IntGaugeVec,
    pub queue_age: IntGaugeVec,
    pub workers: IntGauge,
    pub worker_slots: IntGauge,
    pub mirrors: IntGauge,
    pub mirrors_failing: IntGauge,
    pub mirror_lag_versions: IntGauge,
    pub mirror_lag_seconds: IntGauge,
}

struct Builder(Registry);

impl Builder {
    fn add<M: Collector + Clone + 'static>(&self, metric: prometheus::Result<M>) -> M {
        let metric = metric.expect("a valid name");
        self.0.register(Box::new(metric.clone())).expect("a name that is not taken");
        metric
    }

    fn counter(&self, name: &str, help: &str) -> IntCounter {
        self.add(IntCounter::new(name, help))
    }

    fn gauge(&self, name: &str, help: &str) -> IntGauge {
        self.add(IntGauge::new(name, help))
    }

    fn gauges(&self, name: &str, labels: &[&str], help: &str) -> IntGaugeVec {
        self.add(IntGaugeVec::new(Opts::new(name, help), labels))
    }

    fn timers(&self, name: &str, labels: &[&str], buckets: &[f64], help: &str) -> HistogramVec {
        self.add(HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.into()), labels))
    }
}

impl Metrics {
    #[rustfmt::skip]
    fn new() -> Self {
        let new = Builder(Registry::new());
        new.gauges("underlay_build_info", &["release"], "Always 1").with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        let commits = HistogramOpts::new("underlay_commit_duration_seconds", "From asking for a commit to its version");
        let store_bytes = Opts::new("underlay_store_bytes_total", "Bytes read from and written to the store");
        Self {
            requests: new.timers("underlay_http_request_duration_seconds", &["method", "route", "status"], QUICK, "Until an answer's headers"),
            records_received: new.counter("underlay_received_records_total", "Lines of records and deletes accepted"),
            bytes_received: new.counter("underlay_received_bytes_total", "Their bytes, once inflated"),
            commits: new.add(Histogram::with_opts(commits.buckets(SLOW.into()))),
            changes_committed: new.counter("underlay_committed_changes_total", "Records added, updated or removed by new versions"),
            jobs: new.timers("underlay_job_duration_seconds", &["kind", "outcome"], SLOW, "Each try of a job"),
            job_retries: new.counter("underlay_job_retries_total", "Tries of jobs after their first"),
            store_requests: new.timers("underlay_store_request_duration_seconds", &["operation"], QUICK, "Calls to the store, with their retries"),
            store_failures: new.counter("underlay_store_failures_total", "Calls to the store that failed for good"),
            store_retries: new.counter("underlay_store_retries_total", "Requests to the store that were repeated"),
            store_bytes: new.add(IntCounterVec::new(store_bytes, &["direction"])),
            database_up: new.gauge("underlay_database_up", "Whether the database answered this scrape"),
            sessions: new.gauges("underlay_sessions", &["state"], "Sessions that are open, committing, or failed but can be retried"),
            queue_jobs: new.gauges("underlay_queue_jobs", &["kind", "state"], "Jobs that are queued or running"),
            queue_age: new.gauges("underlay_queue_oldest_seconds", &["kind"], "The longest wait of a queued job"),
            workers: new.gauge("underlay_workers", "Workers heard from in the last minute"),
            worker_slots: new.gauge("underlay_worker_slots", "Jobs that they can run at once"),
            mirrors: new.gauge("underlay_mirrors", "Mirrors that are set up"),
            mirrors_failing: new.gauge("underlay_mirrors_failing", "Mirrors whose last copy failed"),
            mirror_lag_versions: new.gauge("underlay_mirror_lag_versions", "Versions that mirrors still lack"),
            mirror_lag_seconds: new.gauge("underlay_mirror_lag_seconds", "The age of the oldest version that a mirror lacks"),
            registry: new.0,
        }
    }

    /// In Prometheus's text format.
    pub fn render(&self) -> String {
        TextEncoder::new()
            .encode_to_string(&self.registry.gather())
            .expect("gathering leaves out empty families")
    }
}
