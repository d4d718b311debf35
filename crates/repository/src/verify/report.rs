//! What verification found.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;
use underlay_protocol::{CollectionId, FileHash, Semver, VersionHash};

use crate::{Error, ErrorKind, Result};

/// The check of a collection ends at this many.
const MAX_PROBLEMS: usize = 100_000;
const MAX_CAUSE_CHARS: usize = 300;

/// What was found for one collection.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub id: CollectionId,
    /// `owner/slug`.
    pub name: Option<String>,
    /// How many versions were found sound before the first problem.
    pub versions: u64,
    /// The last of those.
    pub head: Option<Verified>,
    /// How many of those commit to a private set that is not here.
    pub public_only_versions: u64,
    /// The files that are withheld, or known not to be here.
    pub absent_files: BTreeSet<FileHash>,
    /// The first thing found wrong, with its key.
    pub problem: Option<String>,
    /// One for each object, in the order found.
    pub problems: Vec<Problem>,
    /// There were so many that the check ended early.
    pub problems_truncated: bool,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verified {
    pub semver: Semver,
    pub hash: VersionHash,
    pub records: u64,
    pub files: u64,
    /// It commits to a private set that is not here.
    pub private_set_absent: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub key: String,
    /// If not, it is damaged or breaks a rule.
    pub missing: bool,
    pub cause: String,
}

impl From<Problem> for Error {
    fn from(Problem { key, missing, cause }: Problem) -> Self {
        Self { kind: if missing { ErrorKind::Missing } else { ErrorKind::Damaged }, key, cause }
    }
}

#[derive(Default)]
pub(crate) struct Problems {
    found: Vec<Problem>,
    keys: HashSet<String>,
    /// Counts repeats too.
    met: usize,
}

impl Problems {
    /// Keeps an error that is about an object, and passes on one that is about reaching the store.
    pub fn add(&mut self, Error { kind, key, cause }: Error) -> Result<()> {
        if !matches!(kind, ErrorKind::Missing | ErrorKind::Damaged) {
            return Err(Error { kind, key, cause });
        }
        self.met += 1;
        if !self.is_full() && self.keys.insert(key.clone()) {
            // A cause may quote the object.
            let cause = cause.chars().take(MAX_CAUSE_CHARS).collect();
            self.found.push(Problem { key, missing: kind == ErrorKind::Missing, cause });
        }
        Ok(())
    }

    /// The value, or none once its error is added.
    pub fn sift<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        result.map(Some).or_else(|error| self.add(error).map(|()| None))
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.found.len() == MAX_PROBLEMS || self.met > 10 * MAX_PROBLEMS
    }

    pub fn into_first(self) -> Result<()> {
        self.found.into_iter().next().map_or(Ok(()), |first| Err(first.into()))
    }

    pub fn into_report(self, report: Report) -> Report {
        Report {
            problem: self.found.first().map(|first| format!("{}: {}", first.key, first.cause)),
            problems_truncated: self.is_full(),
            problems: self.found,
            ..report
        }
    }
}
