//! Runs a program one choice at a time, in the order that ECMAScript defines. Only the budget bounds it.

use super::{
    class::FOLD_COST,
    program::{Instruction, Pc, Program, step},
    property::in_any_case,
    tree::Atom,
};
use crate::budget::{Halt, Meter};

/// The most entries on the trail: 32 MiB.
const MAX_TRAIL: usize = 1 << 21;

/// A register that holds nothing.
const UNSET: u32 = u32::MAX;

/// Something to go back to, or to undo on the way.
#[derive(Clone, Copy)]
enum Entry {
    Resume {
        pc: Pc,
        at: u32,
    },
    /// A run that ended at `at`, and can give characters back as far as `floor`.
    Shorten {
        pc: Pc,
        at: u32,
        floor: u32,
    },
    Restore {
        register: u16,
        value: u32,
    },
}

#[derive(Default)]
pub(super) struct Scratch {
    trail: Vec<Entry>,
    registers: Vec<u32>,
}

pub(super) fn is_match(
    program: &Program,
    text: &str,
    scratch: &mut Scratch,
    meter: &mut Meter,
) -> Result<bool, Halt> {
    let Scratch { trail, registers } = scratch;
    trail.clear();
    registers.clear();
    registers.resize(program.registers.into(), UNSET);
    meter.spend(1 + registers.len() / 16)?;
    let mut search = Search { program, text, trail, registers, meter };
    let starts = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    for start in starts.take(if program.anchored { 1 } else { usize::MAX }) {
        if search.run(0, start, false)? {
            return Ok(true);
        }
    }
    Ok(false)
}

struct Search<'a> {
    program: &'a Program,
    text: &'a str,
    trail: &'a mut Vec<Entry>,
    registers: &'a mut [u32],
    meter: &'a mut Meter,
}

impl Search<'_> {
    /// A failure leaves the trail and the registers as they were.
    fn run(&mut self, mut pc: Pc, mut at: usize, backward: bool) -> Result<bool, Halt> {
        let base = self.trail.len();
        loop {
            self.meter.spend(1)?;
            if self.trail.len() > MAX_TRAIL {
                return Err(Halt::TooManyChoices);
            }
            let instruction = self.program.instructions[pc as usize];
            pc += 1;
            let reached = match instruction {
                Instruction::Match => return Ok(true),
                Instruction::Take(atom) => self.take(atom, at, backward)?,
                Instruction::Edge(edge) => edge.holds(self.text, at).then_some(at),
                Instruction::Reference { group, ignore_case } => {
                    self.reference(group, ignore_case, at, backward)?
                }
                Instruction::Run { atom, min, max } => self.repeat(atom, min, max, pc, at, backward)?,
                Instruction::Look { behind, inverted, next } => {
                    let found = self.look(std::mem::replace(&mut pc, next), at, behind)?;
                    (found != inverted).then_some(at)
                }
                control => self.control(control, &mut pc, at as u32)?.then_some(at),
            };
            match reached.map(|at| (pc, at)).or_else(|| self.go_back(base, backward)) {
                Some(next) => (pc, at) = next,
                None => return Ok(false),
            }
        }
    }

    /// Follows an instruction that reads no text. False if it fails.
    fn control(&mut self, instruction: Instruction, pc: &mut Pc, at: u32) -> Result<bool, Halt> {
        match instruction {
            Instruction::Jump(target) => *pc = target,
            Instruction::Split(first, second) => *pc = self.prefer(first, second, at),
            Instruction::Save(register) => self.set(register, at),
            Instruction::Forget(first, end) => {
                self.meter.spend(usize::from(end - first))?;
                (first..end).for_each(|register| self.set(register, UNSET));
            }
            Instruction::Loop { counter, min, max, greedy, exit } => match self.rounds(counter) {
                rounds if rounds < min => {}
                rounds if rounds >= max => *pc = exit,
                _ if greedy => *pc = self.prefer(*pc, exit, at),
                _ => *pc = self.prefer(exit, *pc, at),
            },
            Instruction::Again { counter, min, head } => {
                let rounds = self.rounds(counter);
                // A round that was not required has to take some text.
                if rounds >= min && self.registers[usize::from(counter) + 1] == at {
                    return Ok(false);
                }
                self.set(counter, rounds + 1);
                *pc = head;
            }
            _ => {}
        }
        Ok(true)
    }

    fn rounds(&self, counter: u16) -> u32 {
        Some(self.registers[usize::from(counter)]).filter(|&rounds| rounds != UNSET).unwrap_or(0)
    }

    fn prefer(&mut self, first: Pc, second: Pc, at: u32) -> Pc {
        self.trail.push(Entry::Resume { pc: second, at });
        first
    }

    fn set(&mut self, register: u16, value: u32) {
        let value = std::mem::replace(&mut self.registers[usize::from(register)], value);
        self.trail.push(Entry::Restore { register, value });
    }

    /// The latest open choice above `base`.
    fn go_back(&mut self, base: usize, backward: bool) -> Option<(Pc, usize)> {
        while self.trail.len() > base {
            match self.trail.pop()? {
                Entry::Resume { pc, at } => return Some((pc, at as usize)),
                Entry::Restore { register, value } => self.registers[usize::from(register)] = value,
                Entry::Shorten { at, floor, .. } if at == floor => {}
                Entry::Shorten { pc, at, floor } => {
                    let (_, at) = step(self.text, at as usize, !backward)?;
                    self.trail.push(Entry::Shorten { pc, at: at as u32, floor });
                    return Some((pc, at));
                }
            }
        }
        None
    }

    fn take(&mut self, atom: Atom, at: usize, backward: bool) -> Result<Option<usize>, Halt> {
        let Some((character, next)) = step(self.text, at, backward) else { return Ok(None) };
        Ok(self.program.accepts(atom, character, self.meter)?.then_some(next))
    }

    fn repeat(
        &mut self,
        atom: Atom,
        min: u32,
        max: u32,
        pc: Pc,
        mut at: usize,
        backward: bool,
    ) -> Result<Option<usize>, Halt> {
        let (mut count, mut floor) = (0, at);
        while count < max
            && let Some(next) = self.take(atom, at, backward)?
        {
            (count, at) = (count + 1, next);
            if count == min {
                floor = at;
            }
        }
        if count > min {
            self.trail.push(Entry::Shorten { pc, at: at as u32, floor: floor as u32 });
        }
        Ok((count >= min).then_some(at))
    }

    /// A lookaround keeps what it captured, but none of its open choices.
    fn look(&mut self, body: Pc, at: usize, behind: bool) -> Result<bool, Halt> {
        let base = self.trail.len();
        let found = self.run(body, at, behind)?;
        self.meter.spend(self.trail.len() - base)?;
        self.trail.extract_if(base.., |entry| !matches!(entry, Entry::Restore { .. })).for_each(drop);
        Ok(found)
    }

    fn reference(
        &mut self,
        group: u16,
        ignore_case: bool,
        mut at: usize,
        backward: bool,
    ) -> Result<Option<usize>, Halt> {
        let [start, end] = [0, 1].map(|side| self.registers[usize::from(2 * group + side)] as usize);
        // A group that has not matched, or is still matching, stands for the empty string.
        let mut captured = self.text.get(start..end).unwrap_or_default().chars();
        while let Some(wanted) = if backward { captured.next_back() } else { captured.next() } {
            self.meter.spend(if ignore_case { FOLD_COST } else { 1 })?;
            let is_same = |found| found == wanted || ignore_case && in_any_case(found, |case| case == wanted);
            match step(self.text, at, backward) {
                Some((found, next)) if is_same(found) => at = next,
                _ => return Ok(None),
            }
        }
        Ok(Some(at))
    }
}
