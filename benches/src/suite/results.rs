//! The figures, and the JSON file that gathers those of several runs.

use std::{fs, io::ErrorKind, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::axes::{Case, Operation};

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// For one call: the median of the times, the highest of the peaks, and the mean of the rest.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Figures {
    pub seconds: f64,
    pub server_cpu: f64,
    /// Of the command or the peer. The benchmark's own, as an HTTP client, is left out.
    pub client_cpu: f64,
    pub server_peak_mb: f64,
    pub client_peak_mb: f64,
    pub requests: f64,
    /// Bytes sent to the store, staged ones included.
    pub written: f64,
    /// Bytes that the store grew by.
    pub stored: f64,
}

impl Figures {
    pub fn median(rounds: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(rounds.iter().map(figure).collect());
        Self {
            seconds: of(|round| round.seconds),
            server_cpu: of(|round| round.server_cpu),
            client_cpu: of(|round| round.client_cpu),
            server_peak_mb: of(|round| round.server_peak_mb),
            client_peak_mb: of(|round| round.client_peak_mb),
            requests: of(|round| round.requests),
            written: of(|round| round.written),
            stored: of(|round| round.stored),
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub case: Case,
    pub operation: Operation,
    /// The CPU seconds of `gzip -6` over the corpus, in the run that made this row.
    pub g: f64,
    /// The bytes of the lines that one call changes.
    pub changed: f64,
    #[serde(flatten)]
    pub figures: Figures,
}

impl Row {
    /// Server and client together.
    pub fn cpu_in_g(&self) -> f64 {
        (self.figures.server_cpu + self.figures.client_cpu) / self.g
    }
}

/// In order, with one row for each case and operation.
#[derive(Default)]
pub struct Results(pub Vec<Row>);

impl Results {
    /// A file that does not exist is empty.
    pub fn load(path: &Path) -> Result<Self> {
        let mut results = Self::default();
        match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            read => serde_json::from_slice::<Vec<Row>>(&read?)
                .with_context(|| format!("{} does not hold results", path.display()))?
                .into_iter()
                .for_each(|row| results.put(row)),
        }
        Ok(results)
    }

    /// A row on each line, so that a diff of the file can be read.
    pub fn save(&self, path: &Path) -> Result<()> {
        let lines = self.0.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        fs::write(path, format!("[\n{}\n]\n", lines.join(",\n")))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn find(&self, case: Case, operation: Operation) -> Result<usize, usize> {
        self.0.binary_search_by_key(&(case, operation), |row| (row.case, row.operation))
    }

    pub fn put(&mut self, row: Row) {
        match self.find(row.case, row.operation) {
            Ok(at) => self.0[at] = row,
            Err(at) => self.0.insert(at, row),
        }
    }

    pub fn get(&self, case: Case, operation: Operation) -> Option<&Row> {
        self.find(case, operation).ok().map(|at| &self.0[at])
    }
}
