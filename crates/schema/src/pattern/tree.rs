//! A pattern's structure. Its source is at most 256 units long, which bounds every recursion over it.

use std::{iter::Peekable, ops::Range, vec::IntoIter};

use super::{
    class::{Class, LINE_ENDS, word},
    property::holds,
    syntax::{DOT_ALL, Flags, Group, IGNORE_CASE, MULTILINE, Parsed, Token, UNBOUNDED, scan},
};

/// One character of the text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Atom {
    Char(u32),
    /// An index into the pattern's classes.
    Class(u32),
}

/// A test of the place between two characters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edge {
    Start,
    End,
    LineStart,
    LineEnd,
    Word { inverted: bool, ignore_case: bool },
}

impl Edge {
    pub fn holds(self, text: &str, at: usize) -> bool {
        let (before, after) = (text[..at].chars().next_back(), text[at..].chars().next());
        match self {
            Self::Start => before.is_none(),
            Self::End => after.is_none(),
            Self::LineStart => before.is_none_or(|c| LINE_ENDS.contains(&c)),
            Self::LineEnd => after.is_none_or(|c| LINE_ENDS.contains(&c)),
            Self::Word { inverted, ignore_case } => {
                let is_word = |side: Option<char>| side.is_some_and(|c| holds(word(ignore_case), c.into()));
                (is_word(before) != is_word(after)) != inverted
            }
        }
    }
}

pub(super) enum Expr {
    Atom(Atom),
    Edge(Edge),
    Sequence(Vec<Expr>),
    Choice(Vec<Expr>),
    /// Groups count from zero.
    Capture(u16, Box<Expr>),
    Look {
        behind: bool,
        inverted: bool,
        body: Box<Expr>,
    },
    Repeat {
        min: u32,
        max: u32,
        greedy: bool,
        groups: Range<u16>,
        body: Box<Expr>,
    },
    Reference {
        group: u16,
        ignore_case: bool,
    },
}

impl Expr {
    /// No fewer than the instructions that this takes with its counts unrolled.
    pub fn unrolled_size(&self) -> usize {
        let sum = |parts: &[Self]| parts.iter().map(Self::unrolled_size).fold(0, usize::saturating_add);
        match self {
            Self::Atom(_) | Self::Edge(_) | Self::Reference { .. } => 1,
            Self::Sequence(parts) => sum(parts),
            Self::Choice(parts) => sum(parts).saturating_add(2 * (parts.len() - 1)),
            Self::Capture(_, body) | Self::Look { body, .. } => body.unrolled_size().saturating_add(2),
            Self::Repeat { min, max, body, .. } => {
                let copies = if *max == UNBOUNDED { *min.max(&1) } else { *max };
                body.unrolled_size().saturating_add(1).saturating_mul(copies as usize).saturating_add(1)
            }
        }
    }

    /// Whether a match can only begin at the start of the text.
    pub fn is_anchored(&self) -> bool {
        match self {
            Self::Edge(edge) => *edge == Edge::Start,
            Self::Sequence(parts) => parts.first().is_some_and(Self::is_anchored),
            Self::Choice(parts) => parts.iter().all(Self::is_anchored),
            Self::Capture(_, body) => body.is_anchored(),
            _ => false,
        }
    }
}

pub(super) struct Tree {
    pub root: Expr,
    pub classes: Vec<Class>,
    pub groups: u16,
    pub has_back_references: bool,
}

impl Tree {
    pub fn parse(source: &str) -> Parsed<Self> {
        let (mut tokens, mut names, mut has_back_references) = (Vec::new(), Vec::new(), false);
        scan(source, true, |token| {
            if let Token::Open(Group::Capture(name)) = &token {
                names.push(name.clone());
            }
            has_back_references |= matches!(token, Token::Reference(_) | Token::NamedReference(_));
            tokens.push(token);
        })?;
        let mut builder =
            Builder { tokens: tokens.into_iter().peekable(), names, classes: Vec::new(), groups: 0 };
        let root = builder.choice(0);
        Ok(Self { root, classes: builder.classes, groups: builder.groups, has_back_references })
    }
}

/// Reads tokens that the grammar has accepted.
struct Builder {
    tokens: Peekable<IntoIter<Token>>,
    names: Vec<Option<String>>,
    classes: Vec<Class>,
    groups: u16,
}

impl Builder {
    /// Everything up to the end of the group.
    fn choice(&mut self, flags: Flags) -> Expr {
        let (mut alternatives, mut parts) = (Vec::new(), Vec::new());
        loop {
            let first_group = self.groups;
            let mut part = match self.tokens.next() {
                Some(Token::Open(group)) => self.group(group, flags),
                Some(Token::Or) => {
                    alternatives.push(Expr::Sequence(std::mem::take(&mut parts)));
                    continue;
                }
                Some(Token::Close) | None => break,
                Some(token) => self.leaf(token, flags),
            };
            if let Some(Token::Repeat { min, max, greedy }) =
                self.tokens.next_if(|token| matches!(token, Token::Repeat { .. }))
            {
                part = Expr::Repeat { min, max, greedy, groups: first_group..self.groups, body: part.into() };
            }
            parts.push(part);
        }
        alternatives.push(Expr::Sequence(parts));
        Expr::Choice(alternatives)
    }

    fn group(&mut self, group: Group, flags: Flags) -> Expr {
        match group {
            Group::Capture(_) => {
                self.groups += 1;
                Expr::Capture(self.groups - 1, self.choice(flags).into())
            }
            Group::Plain { set, cleared } => self.choice((flags | set) & !cleared),
            Group::Look { behind, inverted } => {
                Expr::Look { behind, inverted, body: self.choice(flags).into() }
            }
        }
    }

    fn leaf(&mut self, token: Token, flags: Flags) -> Expr {
        let (ignore_case, multiline) = (flags & IGNORE_CASE != 0, flags & MULTILINE != 0);
        let reference = |group: usize| Expr::Reference { group: group as u16, ignore_case };
        let (inverted, members): (bool, Vec<Token>) = match token {
            Token::Start => return Expr::Edge(if multiline { Edge::LineStart } else { Edge::Start }),
            Token::End => return Expr::Edge(if multiline { Edge::LineEnd } else { Edge::End }),
            Token::Boundary { inverted } => return Expr::Edge(Edge::Word { inverted, ignore_case }),
            Token::Reference(number) => return reference(number as usize - 1),
            // At most one of the groups that share a name has matched, and the others match the empty string.
            Token::NamedReference(name) => {
                let groups = (0..self.names.len()).filter(|&group| self.names[group].as_ref() == Some(&name));
                return Expr::Sequence(groups.map(reference).collect());
            }
            Token::Char(point) if !ignore_case => return Expr::Atom(Atom::Char(point)),
            Token::Dot if flags & DOT_ALL != 0 => (true, Vec::new()),
            Token::Dot => (true, LINE_ENDS.map(|end| Token::Char(end.into())).into()),
            Token::ClassStart { inverted } => (
                inverted,
                self.tokens.by_ref().take_while(|token| !matches!(token, Token::ClassEnd)).collect(),
            ),
            single => (false, vec![single]),
        };
        let mut class = Class::new(inverted, ignore_case);
        for member in members {
            match member {
                Token::Char(point) => class.add_range(point, point),
                Token::Range(first, last) => class.add_range(first, last),
                Token::Named(named, inverted) => class.add_named(named, inverted),
                _ => {}
            }
        }
        self.classes.push(class);
        Expr::Atom(Atom::Class(self.classes.len() as u32 - 1))
    }
}
