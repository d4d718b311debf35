//! ECMAScript regular expressions with the `u` flag, matched at a cost that the budget counts.
//!
//! A pattern gets the first engine that can take it:
//! 1. `table`, a deterministic automaton, if it stays small;
//! 2. `simulate`, which follows every choice at once, and so is linear in the text between lookarounds;
//! 3. `backtrack`, for back-references and for repeat counts too large to unroll.

mod backtrack;
mod class;
mod escape;
mod program;
mod property;
mod simulate;
mod syntax;
mod table;
mod tree;

pub(crate) use self::class::{LINE_ENDS, SPACES};
use self::{program::Program, table::Table, tree::Tree};
use crate::budget::{Halt, Meter};

const MAX_UNITS: usize = 256;

/// The most instructions that one pattern unrolls to.
const MAX_UNROLLED: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PatternError {
    #[error("a pattern is at most {MAX_UNITS} UTF-16 units long")]
    TooLong,
    #[error("not an ECMAScript regular expression with the u flag: {0}")]
    Syntax(&'static str),
}

/// Whether a schema may hold this pattern.
pub(crate) fn check(source: &str) -> Result<(), PatternError> {
    if source.encode_utf16().nth(MAX_UNITS).is_some() {
        return Err(PatternError::TooLong);
    }
    syntax::scan(source, true, drop).map_err(PatternError::Syntax)
}

pub(crate) fn compiles_without_unicode(source: &str) -> bool {
    syntax::scan(source, false, drop).is_ok()
}

/// What the patterns of one schema may spend on being fast. Past it they take a slower engine.
pub(crate) struct Allowance {
    unrolled: usize,
    /// Steps for building tables. A table takes at most eight bytes for each.
    table_steps: u64,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { unrolled: 500_000, table_steps: 4_000_000 }
    }
}

#[derive(Default)]
pub(crate) struct Scratch {
    simulate: simulate::Scratch,
    backtrack: backtrack::Scratch,
}

pub(crate) struct Pattern {
    pub source: Box<str>,
    engine: Engine,
}

enum Engine {
    Table(Box<Table>),
    Simulate(Program),
    Backtrack(Program),
}

impl Pattern {
    pub fn new(source: &str, allowance: &mut Allowance) -> Result<Self, PatternError> {
        check(source)?;
        let tree = Tree::parse(source).map_err(PatternError::Syntax)?;
        // What the source's own length pays for is free, so a pattern without counts is always unrolled.
        let size = tree.root.unrolled_size().saturating_sub(3 * source.len());
        let engine = if tree.has_back_references || size > MAX_UNROLLED.min(allowance.unrolled) {
            Engine::Backtrack(Program::new(tree, false))
        } else {
            allowance.unrolled -= size;
            let program = Program::new(tree, true);
            Table::build(&program, &mut allowance.table_steps)
                .map_or(Engine::Simulate(program), |table| Engine::Table(table.into()))
        };
        Ok(Self { source: source.into(), engine })
    }

    /// Whether the pattern matches anywhere in `text`.
    #[inline]
    pub fn is_match(&self, text: &str, scratch: &mut Scratch, meter: &mut Meter) -> Result<bool, Halt> {
        match &self.engine {
            Engine::Table(table) => table.is_match(text, meter),
            Engine::Simulate(program) => simulate::is_match(program, text, &mut scratch.simulate, meter),
            Engine::Backtrack(program) => backtrack::is_match(program, text, &mut scratch.backtrack, meter),
        }
    }
}
