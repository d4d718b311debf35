//! A pattern as instructions, which all three engines read.

use super::{
    class::Class,
    syntax::UNBOUNDED,
    tree::{Atom, Edge, Expr, Tree},
};
use crate::budget::{Halt, Meter};

/// An index into `Program::instructions`.
pub(super) type Pc = u32;

#[derive(Clone, Copy)]
pub(super) enum Instruction {
    Take(Atom),
    Edge(Edge),
    /// Tries the first, then the second.
    Split(Pc, Pc),
    Jump(Pc),
    /// The body follows, and ends with its own `Match`.
    Look {
        behind: bool,
        inverted: bool,
        next: Pc,
    },
    Match,
    // The rest appear only in programs that are not unrolled.
    /// Notes the place in a register. A group has two, for its start and its end.
    Save(u16),
    /// Forgets the registers from the first up to the second.
    Forget(u16, u16),
    Reference {
        group: u16,
        ignore_case: bool,
    },
    /// A greedy repeat of one character, which leaves one choice open however long it runs.
    Run {
        atom: Atom,
        min: u32,
        max: u32,
    },
    /// Decides whether to go round again. `counter` holds the rounds so far, and is forgotten before the first.
    Loop {
        counter: u16,
        min: u32,
        max: u32,
        greedy: bool,
        exit: Pc,
    },
    /// Ends a round, whose start is in the register after `counter`.
    Again {
        counter: u16,
        min: u32,
        head: Pc,
    },
}

pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    pub classes: Vec<Class>,
    pub registers: u16,
    pub anchored: bool,
    unrolled: bool,
}

impl Program {
    pub fn new(tree: Tree, unrolled: bool) -> Self {
        let Tree { root, classes, groups, .. } = tree;
        let anchored = root.is_anchored();
        let mut program =
            Self { instructions: Vec::new(), classes, registers: 2 * groups, anchored, unrolled };
        program.emit(&root, false);
        program.push(Instruction::Match);
        program.instructions.shrink_to_fit();
        program
    }

    #[inline]
    pub fn accepts(&self, atom: Atom, character: char, meter: &mut Meter) -> Result<bool, Halt> {
        match atom {
            Atom::Char(point) => meter.spend(1).map(|()| point == u32::from(character)),
            Atom::Class(index) => {
                let class = &self.classes[index as usize];
                meter.spend(1 + class.cost(character)).map(|()| class.contains(character))
            }
        }
    }

    fn next(&self) -> Pc {
        self.instructions.len() as Pc
    }

    fn push(&mut self, instruction: Instruction) {
        self.instructions.push(instruction);
    }

    /// Keeps a place for an instruction whose targets are not known yet.
    fn reserve(&mut self) -> Pc {
        self.push(Instruction::Match);
        self.next() - 1
    }

    fn fill(&mut self, at: Pc, instruction: Instruction) {
        self.instructions[at as usize] = instruction;
    }

    /// Inside a lookbehind the text is read `backward`, and so is each sequence.
    fn emit(&mut self, expr: &Expr, backward: bool) {
        match *expr {
            Expr::Atom(atom) => self.push(Instruction::Take(atom)),
            Expr::Edge(edge) => self.push(Instruction::Edge(edge)),
            Expr::Reference { group, ignore_case } => {
                self.push(Instruction::Reference { group, ignore_case })
            }
            Expr::Sequence(ref parts) if backward => {
                parts.iter().rev().for_each(|part| self.emit(part, true))
            }
            Expr::Sequence(ref parts) => parts.iter().for_each(|part| self.emit(part, false)),
            Expr::Choice(ref alternatives) => self.choice(alternatives, backward),
            Expr::Capture(_, ref body) if self.unrolled => self.emit(body, backward),
            Expr::Capture(group, ref body) => {
                self.push(Instruction::Save(2 * group + u16::from(backward)));
                self.emit(body, backward);
                self.push(Instruction::Save(2 * group + u16::from(!backward)));
            }
            Expr::Look { behind, inverted, ref body } => {
                let head = self.reserve();
                self.emit(body, behind);
                self.push(Instruction::Match);
                self.fill(head, Instruction::Look { behind, inverted, next: self.next() });
            }
            Expr::Repeat { min, max, ref body, .. } if self.unrolled => self.unroll(body, min, max, backward),
            Expr::Repeat { min, max, greedy, ref groups, ref body } => {
                if let (Expr::Atom(atom), true) = (&**body, greedy) {
                    self.push(Instruction::Run { atom: *atom, min, max });
                    return;
                }
                let counter = self.registers;
                self.registers += 2;
                self.push(Instruction::Forget(counter, counter + 1));
                let head = self.reserve();
                self.push(Instruction::Save(counter + 1));
                self.push(Instruction::Forget(2 * groups.start, 2 * groups.end));
                self.emit(body, backward);
                self.push(Instruction::Again { counter, min, head });
                self.fill(head, Instruction::Loop { counter, min, max, greedy, exit: self.next() });
            }
        }
    }

    fn choice(&mut self, alternatives: &[Expr], backward: bool) {
        let Some((last, others)) = alternatives.split_last() else { return };
        let mut exits = Vec::new();
        for alternative in others {
            let split = self.reserve();
            self.emit(alternative, backward);
            exits.push(self.reserve());
            self.fill(split, Instruction::Split(split + 1, self.next()));
        }
        self.emit(last, backward);
        exits.into_iter().for_each(|exit| self.fill(exit, Instruction::Jump(self.next())));
    }

    /// Without back-references, neither greed nor empty rounds can change whether there is a match.
    fn unroll(&mut self, body: &Expr, min: u32, max: u32, backward: bool) {
        let (mut skips, mut last) = (Vec::new(), self.next());
        for copy in 0..if max == UNBOUNDED { min.max(1) } else { max } {
            if copy >= min {
                skips.push(self.reserve());
            }
            last = self.next();
            self.emit(body, backward);
        }
        if max == UNBOUNDED {
            self.push(Instruction::Split(last, self.next() + 1));
        }
        skips.into_iter().for_each(|skip| self.fill(skip, Instruction::Split(skip + 1, self.next())));
    }
}

/// The character next to `at`, and the place beyond it.
#[inline]
pub(super) fn step(text: &str, at: usize, backward: bool) -> Option<(char, usize)> {
    if backward {
        text[..at].chars().next_back().map(|character| (character, at - character.len_utf8()))
    } else {
        text[at..].chars().next().map(|character| (character, at + character.len_utf8()))
    }
}
