//! The work that a batch of records may cost, counted in steps rather than time so that verdicts repeat.

use crate::{constants::Spellings, pattern};

const FLOOR: u64 = 20_000_000;
const STEPS_PER_BYTE: u64 = 128;

/// How many subschemas may be in force inside one another. The evaluator recurses once for each.
pub(crate) const MAX_DEPTH: u32 = 640;

/// Why validation stopped without a verdict. No keyword catches it, so `not` cannot turn it into a pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Halt {
    #[error(
        "the work budget for validation is spent; simplify the schema's patterns, or its nested allOf, anyOf, \
         oneOf and $ref"
    )]
    Spent,
    #[error(
        "the schema applies over {MAX_DEPTH} subschemas inside one another; look for a $ref that leads back to \
         itself without moving into the data"
    )]
    TooDeep,
    #[error(
        "a pattern leaves too many choices open on this string; simplify its back-references or repeat counts"
    )]
    TooManyChoices,
}

/// Steps left. One step is about the cost of checking one keyword.
pub(crate) struct Meter(u64);

impl Meter {
    pub fn new(steps: u64) -> Self {
        Self(steps)
    }

    pub fn left(&self) -> u64 {
        self.0
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<(), Halt> {
        self.0 = self.0.saturating_sub(steps as u64);
        if self.0 == 0 { Err(Halt::Spent) } else { Ok(()) }
    }

    /// Pays for one quick pass over `text`.
    #[inline]
    pub fn read(&mut self, text: &str) -> Result<(), Halt> {
        self.spend(1 + text.len() / 8)
    }
}

/// Work allowed for a batch of records. It also holds the batch's scratch space, so that valid records
/// allocate nothing once that has grown.
pub struct Budget {
    pub(crate) meter: Meter,
    pub(crate) spellings: Spellings,
    pub(crate) patterns: pattern::Scratch,
}

impl Budget {
    /// A fixed floor, plus an amount linear in the `bytes` of records about to be validated.
    pub fn for_bytes(bytes: usize) -> Self {
        let steps = STEPS_PER_BYTE.saturating_mul(bytes as u64).saturating_add(FLOOR);
        Self { meter: Meter(steps), spellings: Spellings::default(), patterns: pattern::Scratch::default() }
    }

    /// Once this is true, every validation fails at once.
    pub fn is_spent(&self) -> bool {
        self.meter.0 == 0
    }
}
