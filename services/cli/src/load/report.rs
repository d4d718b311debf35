//! A load test's results, which serialize as its JSON and print as its table.

use std::{collections::BTreeMap, time::Duration};

use indicatif::HumanCount;
use serde::Serialize;
use underlay_client::Origin;
use underlay_protocol::VersionHash;

use super::{
    Workload,
    meter::{Operation, Readings, Tally},
};
use crate::terminal::{count, table};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    pub url: String,
    pub versions: u64,
    /// Of the last version, as the server gave it.
    pub hash: Option<VersionHash>,
    /// Whether every version has the hash of a serial build.
    pub is_right: bool,
}

/// In milliseconds.
#[derive(Serialize)]
pub struct Latency {
    pub count: u64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub records_uploaded: u64,
    pub records_published: u64,
    pub refusals: u64,
    pub errors: u64,
    pub latency_ms: BTreeMap<Operation, Latency>,
}

impl From<&Tally> for Figures {
    fn from(tally: &Tally) -> Self {
        let latencies = tally.latencies.iter().map(|(operation, micros)| {
            let [p50, p90, p99, max] =
                [0.5, 0.9, 0.99, 1.0].map(|part| micros.value_at_quantile(part) as f64 / 1e3);
            (*operation, Latency { count: micros.len(), p50, p90, p99, max })
        });
        Self {
            records_uploaded: tally.uploaded,
            records_published: tally.published,
            refusals: tally.refusals,
            errors: tally.errors,
            latency_ms: latencies.collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub origin: String,
    pub workload: Workload,
    pub seconds: f64,
    pub records_per_second: f64,
    pub bytes_per_second: f64,
    #[serde(flatten)]
    pub total: Figures,
    /// Refusals and errors, by status.
    pub causes: BTreeMap<String, u64>,
    /// Operations that were given up, and the first few of them.
    pub failed: u64,
    pub failures: Vec<String>,
    pub wrong_count: u64,
    pub wrong: Vec<String>,
    pub collections: Vec<Checked>,
    pub step_seconds: f64,
    pub timeline: Vec<Figures>,
}

/// A time in milliseconds, to three figures.
pub fn duration(ms: f64) -> String {
    let (value, unit) = if ms < 999.5 { (ms, "ms") } else { (ms / 1e3, "s") };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

impl Report {
    pub fn new(
        origin: &Origin,
        workload: Workload,
        elapsed: Duration,
        readings: Readings,
        collections: Vec<Checked>,
    ) -> Self {
        let total = Figures::from(&readings.timeline.iter().fold(Tally::default(), Tally::add));
        let records_per_second = total.records_published as f64 / elapsed.as_secs_f64();
        Self {
            origin: origin.to_string(),
            seconds: elapsed.as_secs_f64(),
            records_per_second,
            bytes_per_second: records_per_second * f64::from(workload.record_bytes),
            workload,
            total,
            causes: readings.causes,
            failed: readings.failed.count,
            failures: readings.failed.first,
            wrong_count: readings.wrong.count,
            wrong: readings.wrong.first,
            collections,
            step_seconds: readings.step.as_secs_f64(),
            timeline: readings.timeline.iter().map(Figures::from).collect(),
        }
    }

    pub fn is_sound(&self) -> bool {
        self.failed == 0 && self.wrong_count == 0
    }

    pub fn verdict(&self) -> String {
        let versions = count(self.collections.iter().map(|checked| checked.versions).sum(), "version");
        if self.is_sound() {
            format!("Every hash is right: {versions} checked against a serial build")
        } else {
            format!(
                "{} wrong and {} failed; {versions} checked",
                count(self.wrong_count, "answer"),
                count(self.failed, "operation")
            )
        }
    }

    pub fn summary(&self) -> Vec<[String; 2]> {
        let causes = Vec::from_iter(self.causes.iter().map(|(cause, times)| format!("{cause}: {times}")));
        let rows = [
            (
                "Published",
                format!(
                    "{} in {}",
                    count(self.total.records_published, "record"),
                    duration(self.seconds * 1e3)
                ),
            ),
            (
                "Throughput",
                format!(
                    "{} records/s, {:.1} MB/s",
                    HumanCount(self.records_per_second as u64),
                    self.bytes_per_second / 1e6
                ),
            ),
            ("Refusals", self.total.refusals.to_string()),
            ("Errors", self.total.errors.to_string()),
            ("By cause", causes.join(", ")),
        ];
        rows.into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| [name.into(), value])
            .collect()
    }

    /// The first row is the headings.
    pub fn latencies(&self) -> Vec<[String; 6]> {
        let rows = self.total.latency_ms.iter().map(|(operation, latency)| {
            let [p50, p90, p99, max] = [latency.p50, latency.p90, latency.p99, latency.max].map(duration);
            [operation.name().into(), HumanCount(latency.count).to_string(), p50, p90, p99, max]
        });
        [["Operation", "Count", "p50", "p90", "p99", "Max"].map(String::from)]
            .into_iter()
            .chain(rows)
            .collect()
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        let wrong = self.wrong.iter().map(|what| format!("Wrong: {what}"));
        wrong.chain(self.failures.iter().map(|what| format!("Failed: {what}")))
    }

    pub fn lines(&self) -> Vec<String> {
        let ending = self.problems().chain([self.verdict()]).collect();
        [table(self.latencies()), table(self.summary()), ending].join(&String::new())
    }
}
