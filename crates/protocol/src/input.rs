//! The verdicts of the input rules.

use std::fmt;

/// Which input rule a text broke.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Syntax,
    DuplicateKey,
    UnsafeInteger,
    LoneSurrogate,
    TooDeep,
    BadEnvelope,
    BadId,
    BadType,
    RecordTooLarge,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Syntax => "syntax",
            Self::DuplicateKey => "duplicate_key",
            Self::UnsafeInteger => "unsafe_integer",
            Self::LoneSurrogate => "lone_surrogate",
            Self::TooDeep => "too_deep",
            Self::BadEnvelope => "bad_envelope",
            Self::BadId => "bad_id",
            Self::BadType => "bad_type",
            Self::RecordTooLarge => "record_too_large",
        })
    }
}

/// A broken input rule. It displays as the protocol's `<code>: <explanation>`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {explanation}")]
pub struct InputError {
    pub code: Code,
    pub explanation: String,
}

impl InputError {
    pub fn new(code: Code, explanation: impl Into<String>) -> Self {
        Self { code, explanation: explanation.into() }
    }

    pub(crate) fn at(code: Code, offset: usize, what: impl fmt::Display) -> Self {
        Self::new(code, format!("{what} (at byte {})", offset + 1))
    }
}
