//! Runs an unrolled program by following all its choices at once, so that no work is done twice at one place.

use super::{
    program::{Instruction, Pc, Program, step},
    tree::{Atom, Edge},
};
use crate::budget::{Halt, Meter};

/// One set of threads for each level of lookaround.
#[derive(Default)]
pub(super) struct Scratch(Vec<Threads>);

#[derive(Default)]
pub(super) struct Threads {
    /// Where threads stand, before `settle`.
    pub ready: Vec<Pc>,
    /// The threads that need a character, after `settle`, and where each goes with it.
    pub waiting: Vec<(Atom, Pc)>,
    /// The last round in which each instruction was reached.
    seen: Vec<u64>,
    round: u64,
}

/// A condition on the place where threads stand.
pub(super) enum Test {
    Edge(Edge),
    Look { body: Pc, behind: bool },
}

impl Threads {
    /// Runs the ready threads until each needs a character. True if one of them matches.
    #[inline]
    pub fn settle(
        &mut self,
        program: &Program,
        meter: &mut Meter,
        mut holds: impl FnMut(Test, &mut Meter) -> Result<bool, Halt>,
    ) -> Result<bool, Halt> {
        if self.seen.len() < program.instructions.len() {
            self.seen.resize(program.instructions.len(), 0);
        }
        self.round += 1;
        self.waiting.clear();
        while let Some(pc) = self.ready.pop() {
            if std::mem::replace(&mut self.seen[pc as usize], self.round) == self.round {
                continue;
            }
            meter.spend(1)?;
            match program.instructions[pc as usize] {
                Instruction::Take(atom) => self.waiting.push((atom, pc + 1)),
                Instruction::Split(first, second) => self.ready.extend([first, second]),
                Instruction::Jump(target) => self.ready.push(target),
                Instruction::Edge(edge) => {
                    self.ready.extend(holds(Test::Edge(edge), meter)?.then_some(pc + 1))
                }
                Instruction::Look { behind, inverted, next } => {
                    let found = holds(Test::Look { body: pc + 1, behind }, meter)?;
                    self.ready.extend((found != inverted).then_some(next));
                }
                // An unrolled program has nothing else but `Match`.
                _ => {
                    self.ready.clear();
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Makes ready the waiting threads that accept `character`, and a new one if a match may start anywhere.
    #[inline]
    pub fn take(
        &mut self,
        program: &Program,
        character: char,
        restart: bool,
        meter: &mut Meter,
    ) -> Result<(), Halt> {
        for &(atom, next) in &self.waiting {
            if program.accepts(atom, character, meter)? {
                self.ready.push(next);
            }
        }
        self.ready.extend(restart.then_some(0));
        Ok(())
    }
}

pub(super) fn is_match(
    program: &Program,
    text: &str,
    scratch: &mut Scratch,
    meter: &mut Meter,
) -> Result<bool, Halt> {
    Search { program, text, scratch }.run(0, 0, false, meter)
}

struct Search<'a> {
    program: &'a Program,
    text: &'a str,
    scratch: &'a mut Scratch,
}

impl Search<'_> {
    fn run(&mut self, start: Pc, mut at: usize, backward: bool, meter: &mut Meter) -> Result<bool, Halt> {
        let (program, text) = (self.program, self.text);
        let restart = start == 0 && !program.anchored;
        meter.spend(4)?;
        let mut threads = self.scratch.0.pop().unwrap_or_default();
        threads.ready.push(start);
        let mut matched = false;
        while !threads.ready.is_empty() {
            matched = threads.settle(program, meter, |test, meter| match test {
                Test::Edge(edge) => Ok(edge.holds(text, at)),
                Test::Look { body, behind } => self.run(body, at, behind, meter),
            })?;
            if !matched && let Some((character, next)) = step(text, at, backward) {
                threads.take(program, character, restart, meter)?;
                at = next;
            }
        }
        self.scratch.0.push(threads);
        Ok(matched)
    }
}
