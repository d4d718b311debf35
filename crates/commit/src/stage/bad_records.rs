//! The report of records that were refused.

use serde::{Deserialize, Serialize};

/// How many are described.
const LISTED: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BadRecord {
    /// Counts the request's non-empty lines from 1. A carried-over record has none.
    pub line: Option<u64>,
    pub id: Option<String>,
    pub slug: Option<String>,
    pub errors: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BadRecords {
    pub total: u64,
    pub first: Vec<BadRecord>,
}

impl BadRecords {
    pub(crate) fn push(&mut self, record: BadRecord) {
        self.total += 1;
        if self.first.len() < LISTED {
            self.first.push(record);
        }
    }

    /// Adds a later report, whose lines come after `lines_before` others.
    pub(crate) fn append(&mut self, later: Self, lines_before: u64) {
        self.total += later.total;
        let renumbered = later
            .first
            .into_iter()
            .map(|record| BadRecord { line: record.line.map(|line| line + lines_before), ..record });
        self.first.extend(renumbered.take(LISTED - self.first.len()));
    }
}
