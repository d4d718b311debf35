//! Counting what happens during a load test, in memory that does not grow with its length.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use serde::Serialize;
use underlay_client::Error;

/// When the timeline has this many steps, they are joined in pairs.
const MAX_STEPS: usize = 120;
const FIRST_STEP: Duration = Duration::from_millis(250);
const MAX_EXAMPLES: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    /// From opening the session to the version, as are `Update` and `SmallCommit`.
    Push,
    Update,
    Upload,
    Commit,
    SmallCommit,
    Read,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Push => "Whole push",
            Self::Update => "Daily update",
            Self::Upload => "Upload",
            Self::Commit => "Commit",
            Self::SmallCommit => "Small commit",
            Self::Read => "Read",
        }
    }
}

/// What happened in a stretch of time.
#[derive(Clone, Default)]
pub struct Tally {
    pub uploaded: u64,
    pub published: u64,
    /// Answers that said to come back later.
    pub refusals: u64,
    /// Every other failure of a request, whether or not a repeat cured it.
    pub errors: u64,
    /// In microseconds, to within 1%.
    pub latencies: BTreeMap<Operation, Histogram<u64>>,
}

impl Tally {
    fn latency(&mut self, operation: Operation) -> &mut Histogram<u64> {
        self.latencies.entry(operation).or_insert_with(|| Histogram::new(2).expect("a valid precision"))
    }

    pub fn add(mut self, other: &Self) -> Self {
        self.uploaded += other.uploaded;
        self.published += other.published;
        self.refusals += other.refusals;
        self.errors += other.errors;
        for (operation, latency) in &other.latencies {
            self.latency(*operation).add(latency).expect("a histogram that grows takes any value");
        }
        self
    }
}

/// A count, with the first few of the things counted.
#[derive(Clone, Default)]
pub struct Examples {
    pub count: u64,
    pub first: Vec<String>,
}

impl Examples {
    pub fn add(&mut self, example: String) {
        self.count += 1;
        if self.first.len() < MAX_EXAMPLES {
            self.first.push(example);
        }
    }
}

#[derive(Clone)]
pub struct Readings {
    started: Instant,
    pub step: Duration,
    pub timeline: Vec<Tally>,
    /// Refusals and errors, by status.
    pub causes: BTreeMap<String, u64>,
    /// Operations that were given up.
    pub failed: Examples,
    pub wrong: Examples,
}

impl Readings {
    fn at(&mut self, elapsed: Duration) -> &mut Tally {
        while elapsed >= self.step * MAX_STEPS as u32 {
            self.timeline =
                self.timeline.chunks(2).map(|pair| pair.iter().fold(Tally::default(), Tally::add)).collect();
            self.step *= 2;
        }
        let index = elapsed.div_duration_f64(self.step) as usize;
        self.timeline.resize_with(self.timeline.len().max(index + 1), Tally::default);
        &mut self.timeline[index]
    }

    fn now(&mut self) -> &mut Tally {
        self.at(self.started.elapsed())
    }
}

pub struct Meter(Mutex<Readings>);

impl Meter {
    pub fn start() -> Self {
        let (causes, failed, wrong) = Default::default();
        Self(Mutex::new(Readings {
            started: Instant::now(),
            step: FIRST_STEP,
            timeline: Vec::new(),
            causes,
            failed,
            wrong,
        }))
    }

    /// Forgets everything so far.
    pub fn restart(&self) {
        *self.0.lock() = Self::start().0.into_inner();
    }

    /// Notes how long the work takes, with its retries, if it succeeds.
    pub async fn time<T>(
        &self,
        operation: Operation,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let started = Instant::now();
        let value = work.await?;
        let micros = started.elapsed().as_micros() as u64;
        self.0
            .lock()
            .now()
            .latency(operation)
            .record(micros)
            .expect("a histogram that grows takes any value");
        Ok(value)
    }

    pub fn count(&self, change: impl FnOnce(&mut Tally)) {
        change(self.0.lock().now());
    }

    /// A request failed.
    pub fn setback(&self, error: &Error) {
        let mut readings = self.0.lock();
        let cause = match error {
            Error::Refused(body) => body.status_code.to_string(),
            Error::Network { .. } => "no answer".into(),
            _ => "unsound answer".into(),
        };
        *readings.causes.entry(cause).or_default() += 1;
        let now = readings.now();
        *if matches!(error.status(), Some(429 | 503)) { &mut now.refusals } else { &mut now.errors } += 1;
    }

    /// An operation was given up.
    pub fn failure(&self, what: impl std::fmt::Display, error: &Error) {
        self.setback(error);
        self.0.lock().failed.add(format!("{what}: {error}"));
    }

    pub fn wrong(&self, what: String) {
        self.0.lock().wrong.add(what);
    }

    pub fn elapsed(&self) -> Duration {
        self.0.lock().started.elapsed()
    }

    pub fn readings(&self) -> Readings {
        self.0.lock().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_totals_in_a_short_timeline() {
        let mut readings = Meter::start().readings();
        for second in 0..10_000 {
            let tally = readings.at(Duration::from_secs(second));
            tally.uploaded += 1;
            tally.latency(Operation::Read).record(second).unwrap();
        }
        assert!((MAX_STEPS / 2..=MAX_STEPS).contains(&readings.timeline.len()));
        assert_eq!(readings.timeline[0].uploaded, readings.step.as_secs());
        let total = readings.timeline.iter().fold(Tally::default(), Tally::add);
        assert_eq!((total.uploaded, total.latencies[&Operation::Read].len()), (10_000, 10_000));
        assert!(total.latencies[&Operation::Read].value_at_quantile(0.5).abs_diff(5000) < 50);
    }
}
