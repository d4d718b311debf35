//! A deterministic automaton over groups of characters that the pattern cannot tell apart.

use std::hash::Hash;

use foldhash::HashMap;

use super::{
    program::{Instruction, Pc, Program},
    simulate::{Test, Threads},
    tree::{Atom, Edge},
};
use crate::budget::{Halt, Meter};

/// The most steps that one table takes to build.
const MAX_STEPS: u64 = 250_000;

/// A state is the offset of its row. These two have no row, and end the search.
const MATCHED: u32 = u32::MAX;
const FAILED: u32 = u32::MAX - 1;

pub(super) struct Table {
    ascii: [u16; 128],
    /// The first character of each stretch, and its column.
    stretches: Vec<(char, u16)>,
    /// For each state, whether the text may end there, then its next state for each column.
    rows: Vec<u32>,
    start: u32,
}

impl Table {
    /// None if the program is too large or looks at more than the two ends of the text.
    pub fn build(program: &Program, allowance: &mut u64) -> Option<Self> {
        let looks_around = |instruction: &Instruction| match instruction {
            Instruction::Edge(edge) => !matches!(edge, Edge::Start | Edge::End),
            other => matches!(other, Instruction::Look { .. }),
        };
        if program.instructions.iter().any(looks_around)
            || program.classes.iter().any(|class| class.ignore_case)
        {
            return None;
        }
        let steps = MAX_STEPS.min(*allowance);
        let mut meter = Meter::new(steps);
        let table = Self::determinize(program, &mut meter).ok();
        *allowance -= steps - meter.left();
        table
    }

    fn determinize(program: &Program, meter: &mut Meter) -> Result<Self, Halt> {
        meter.spend(128)?;
        let (stretches, samples) = columns(program, meter)?;
        let width = samples.len() + 1;
        let ascii = std::array::from_fn(|byte| column(&stretches, char::from(byte as u8)));
        let mut table = Self { ascii, stretches, rows: Vec::new(), start: 0 };
        // The first state alone is at the start of the text, so its key is one that no other can have.
        let mut states = Numbering::<Vec<Pc>>::default();
        states.number(vec![0, 0]);
        let mut threads = Threads::default();
        // Takes a state's threads as far as they go without a character.
        let settle = |threads: &mut Threads, state: &[Pc], at_end: bool, meter: &mut Meter| {
            threads.ready.extend(state);
            threads.settle(program, meter, |test, _| {
                Ok(if matches!(test, Test::Edge(Edge::Start)) { state == [0, 0] } else { at_end })
            })
        };
        let mut matched = Vec::new();
        while let Some(state) = states.keys.get(matched.len()).cloned() {
            table.rows.push(settle(&mut threads, &state, true, meter)?.into());
            matched.push(settle(&mut threads, &state, false, meter)?);
            for &sample in &samples {
                meter.spend(2)?;
                threads.take(program, sample, !program.anchored, meter)?;
                let mut next = std::mem::take(&mut threads.ready);
                next.sort_unstable();
                table.rows.push(if next.is_empty() { FAILED } else { states.number(next) as u32 });
            }
        }
        let offset = |state: u32| match state {
            FAILED => FAILED,
            _ if matched[state as usize] => MATCHED,
            _ => state * width as u32,
        };
        table.rows.chunks_mut(width).flat_map(|row| &mut row[1..]).for_each(|next| *next = offset(*next));
        table.start = offset(0);
        Ok(table)
    }

    #[inline]
    pub fn is_match(&self, text: &str, meter: &mut Meter) -> Result<bool, Halt> {
        let (mut state, mut characters) = (self.start, text.chars());
        while state < FAILED {
            let Some(character) = characters.next() else {
                state = if self.rows[state as usize] == 1 { MATCHED } else { FAILED };
                break;
            };
            let ascii = self.ascii.get(character as usize).copied();
            let column = ascii.unwrap_or_else(|| column(&self.stretches, character));
            state = self.rows[state as usize + usize::from(column)];
        }
        meter.spend(1 + (text.len() - characters.as_str().len()) / 2)?;
        Ok(state == MATCHED)
    }
}

fn column(stretches: &[(char, u16)], character: char) -> u16 {
    stretches[stretches.partition_point(|&(first, _)| first <= character) - 1].1
}

type Stretches = Vec<(char, u16)>;

/// Cuts Unicode into stretches and gives those that behave alike one column. Also gives a character of each.
fn columns(program: &Program, meter: &mut Meter) -> Result<(Stretches, Vec<char>), Halt> {
    let takes = program.instructions.iter().filter_map(|instruction| match instruction {
        Instruction::Take(atom) => Some(*atom),
        _ => None,
    });
    let atoms = sorted(takes.collect());
    // No text holds a surrogate, so a cut among them falls just after them.
    let mut cuts = vec!['\0', '\u{e000}'];
    let mut cut = |&(first, last): &(u32, u32)| {
        cuts.extend([first, last + 1].into_iter().filter_map(char::from_u32));
        meter.spend(2)
    };
    for &atom in &atoms {
        match atom {
            Atom::Char(point) => cut(&(point, point))?,
            Atom::Class(index) => program.classes[index as usize].ranges().try_for_each(&mut cut)?,
        }
    }
    let (mut behaviours, mut stretches, mut samples) =
        (Numbering::<Vec<bool>>::default(), Vec::new(), Vec::new());
    for first in sorted(cuts) {
        let behaviour =
            atoms.iter().map(|&atom| program.accepts(atom, first, meter)).collect::<Result<_, _>>()?;
        let number = behaviours.number(behaviour);
        if number == samples.len() {
            samples.push(first);
        }
        stretches.push((first, number as u16 + 1));
    }
    Ok((stretches, samples))
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}

/// Numbers distinct keys in the order they first appear.
#[derive(Default)]
struct Numbering<K> {
    keys: Vec<K>,
    numbers: HashMap<K, usize>,
}

impl<K: Clone + Eq + Hash> Numbering<K> {
    fn number(&mut self, key: K) -> usize {
        *self.numbers.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.keys.len() - 1
        })
    }
}
