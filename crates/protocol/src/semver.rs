//! Version numbers, and how a change moves them.

use std::{fmt, str::FromStr};

use crate::{ParseError, text_type};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Semver {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
}

/// The largest kind of change between two versions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bump {
    /// A type was added or removed, or a schema changed.
    Major,
    /// A record was added, removed, changed or moved between sets.
    Minor,
    Patch,
}

impl Semver {
    /// The number of the version that follows `base`.
    pub fn after(base: Option<Self>, bump: Bump) -> Self {
        let Some(Self { major, minor, patch }) = base else {
            return Self { major: 1, minor: 0, patch: 0 };
        };
        match bump {
            Bump::Major => Self { major: major + 1, minor: 0, patch: 0 },
            Bump::Minor => Self { major, minor: minor + 1, patch: 0 },
            Bump::Patch => Self { major, minor, patch: patch + 1 },
        }
    }
}

impl fmt::Display for Semver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}.{}.{}", self.major, self.minor, self.patch)
    }
}

impl FromStr for Semver {
    type Err = ParseError;

    /// The `v` is optional.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let number = |part: &str| part.parse::<u32>().ok().filter(|_| !part.starts_with('+')).map(u64::from);
        let parts: Option<Vec<_>> =
            text.strip_prefix('v').unwrap_or(text).splitn(4, '.').map(number).collect();
        match parts.as_deref() {
            Some(&[major, minor, patch]) => Ok(Self { major, minor, patch }),
            _ => Err(ParseError::new(text, "a version number such as v1.2.0")),
        }
    }
}

text_type!(Semver);
