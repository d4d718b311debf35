//! The grammar of ECMAScript regular expressions, with the `u` flag or without it.
//!
//! It reads in one pass and without recursion, since `format: regex` gives it megabytes of a record's text.

use foldhash::HashMap;

use super::class::Named;

/// The limit of V8, whose verdicts `format: regex` follows.
const MAX_CAPTURES: u32 = 32_767;

/// A repeat count this large has no bound.
pub(super) const UNBOUNDED: u32 = i32::MAX as u32;

pub(super) type Parsed<T> = Result<T, &'static str>;

pub(super) enum Token {
    Char(u32),
    /// An escape such as `\d`, and whether it is inverted.
    Named(Named, bool),
    Dot,
    /// `Char`, `Range` and `Named` follow, up to `ClassEnd`.
    ClassStart {
        inverted: bool,
    },
    Range(u32, u32),
    ClassEnd,
    Start,
    End,
    Boundary {
        inverted: bool,
    },
    Open(Group),
    Or,
    Close,
    Repeat {
        min: u32,
        max: u32,
        greedy: bool,
    },
    Reference(u32),
    NamedReference(String),
}

pub(super) enum Group {
    Capture(Option<String>),
    Plain { set: Flags, cleared: Flags },
    Look { behind: bool, inverted: bool },
}

/// The modifiers of `(?ims-ims:…)`, as bits.
pub(super) type Flags = u8;
pub(super) const IGNORE_CASE: Flags = 1;
pub(super) const MULTILINE: Flags = 2;
pub(super) const DOT_ALL: Flags = 4;

/// A group that is still open. Places count the bytes left, so they fall as reading goes on.
struct Open {
    opened: u32,
    alternative: u32,
    repeatable: bool,
}

pub(super) struct Reader<'a> {
    pub rest: &'a str,
    pub unicode: bool,
    /// Without `u`, a class reads a character beyond U+FFFF as two halves. This is the second.
    pub low_surrogate: Option<u32>,
    /// Without `u`, a `\k` that names nothing is a letter, unless the pattern has named groups.
    pub stray_k: bool,
}

/// Checks `source`, and gives its tokens to `emit`.
pub(super) fn scan(source: &str, unicode: bool, mut emit: impl FnMut(Token)) -> Parsed<()> {
    let mut reader = Reader { rest: source, unicode, low_surrogate: None, stray_k: false };
    let mut open = vec![Open { opened: u32::MAX, alternative: u32::MAX, repeatable: false }];
    let (mut names, mut wanted) = (HashMap::<String, u32>::default(), Vec::new());
    let (mut captures, mut highest, mut repeatable) = (0, 0, false);
    while !reader.rest.is_empty() {
        let token = reader.token(&mut emit)?;
        let place = reader.rest.len() as u32;
        repeatable = match &token {
            Token::Repeat { .. } if !repeatable => return Err("nothing to repeat"),
            Token::Repeat { .. } | Token::Start | Token::End | Token::Boundary { .. } => false,
            Token::Open(group) => {
                captures += u32::from(matches!(group, Group::Capture(_)));
                if captures > MAX_CAPTURES {
                    return Err("too many groups");
                }
                if let Group::Capture(Some(name)) = group
                    && let Some(earlier) = names.insert(name.clone(), place)
                    // Two groups may share a name only if a `|` of a group around both lies between them.
                    && open[open.partition_point(|group| group.opened > earlier) - 1].alternative > earlier
                {
                    return Err("two groups have one name");
                }
                let repeatable = !matches!(group, Group::Look { behind, .. } if *behind || unicode);
                open.push(Open { opened: place, alternative: place, repeatable });
                false
            }
            Token::Or => {
                let innermost = open.len() - 1;
                open[innermost].alternative = place;
                false
            }
            Token::Close => open.pop().filter(|_| !open.is_empty()).ok_or("unmatched )")?.repeatable,
            Token::Reference(number) => {
                highest = highest.max(*number);
                true
            }
            Token::NamedReference(name) => {
                wanted.push(name.clone());
                true
            }
            _ => true,
        };
        emit(token);
    }
    if open.len() > 1 {
        return Err("a group is never closed");
    }
    let dangling = reader.stray_k || wanted.iter().any(|name| !names.contains_key(name));
    if highest > captures || dangling && (unicode || !names.is_empty()) {
        return Err("a back-reference names no group");
    }
    Ok(())
}

impl Reader<'_> {
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn next_if(&mut self, accept: impl Fn(char) -> bool) -> Option<char> {
        let next = self.rest.chars().next().filter(|&next| accept(next))?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    pub fn next(&mut self) -> Parsed<char> {
        self.next_if(|_| true).ok_or("the pattern ends too early")
    }

    /// Reads with `read`, and goes back if it finds nothing.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.rest;
        read(self).or_else(|| {
            self.rest = start;
            None
        })
    }

    /// One to `most` digits.
    pub fn number(&mut self, radix: u32, most: usize) -> Option<u32> {
        let digits = std::iter::from_fn(|| self.next_if(|c| c.is_digit(radix))?.to_digit(radix));
        digits
            .take(most)
            .reduce(|value, digit| value.saturating_mul(radix).saturating_add(digit).min(UNBOUNDED))
    }

    /// The next token. A class gives all but its last to `emit`.
    fn token(&mut self, emit: &mut impl FnMut(Token)) -> Parsed<Token> {
        Ok(match self.next()? {
            '^' => Token::Start,
            '$' => Token::End,
            '.' => Token::Dot,
            '|' => Token::Or,
            '(' => Token::Open(self.group()?),
            ')' => Token::Close,
            '[' => self.class(emit)?,
            '\\' => self.escape()?,
            '*' => self.repeat(0, UNBOUNDED),
            '+' => self.repeat(1, UNBOUNDED),
            '?' => self.repeat(0, 1),
            '{' => match self.attempt(Self::counts) {
                Some((min, max)) if min > max => return Err("repeat counts are out of order"),
                Some((min, max)) => self.repeat(min, max),
                None if self.unicode => return Err("a { must be escaped"),
                None => Token::Char('{'.into()),
            },
            '}' | ']' if self.unicode => return Err("a } or ] must be escaped"),
            literal => Token::Char(literal.into()),
        })
    }

    fn repeat(&mut self, min: u32, max: u32) -> Token {
        Token::Repeat { min, max, greedy: !self.eat("?") }
    }

    fn counts(&mut self) -> Option<(u32, u32)> {
        let min = self.number(10, usize::MAX)?;
        let max = if self.eat(",") { self.number(10, usize::MAX).unwrap_or(UNBOUNDED) } else { min };
        self.eat("}").then_some((min, max))
    }

    fn group(&mut self) -> Parsed<Group> {
        if !self.eat("?") {
            return Ok(Group::Capture(None));
        }
        let behind = self.eat("<");
        if let Some(sign) = self.next_if(|c| c == '=' || c == '!') {
            return Ok(Group::Look { behind, inverted: sign == '!' });
        }
        if behind {
            return Ok(Group::Capture(Some(self.name().ok_or("invalid group name")?)));
        }
        let set = self.flags()?;
        let has_dash = self.eat("-");
        let cleared = self.flags()?;
        let valid = self.eat(":") && set & cleared == 0 && !(has_dash && set | cleared == 0);
        valid.then_some(Group::Plain { set, cleared }).ok_or("invalid group")
    }

    fn flags(&mut self) -> Parsed<Flags> {
        let mut flags = 0;
        let letters = [("i", IGNORE_CASE), ("m", MULTILINE), ("s", DOT_ALL)];
        while let Some((_, flag)) = letters.into_iter().find(|(letter, _)| self.eat(letter)) {
            if flags & flag != 0 {
                return Err("a modifier is repeated");
            }
            flags |= flag;
        }
        Ok(flags)
    }

    fn class(&mut self, emit: &mut impl FnMut(Token)) -> Parsed<Token> {
        emit(Token::ClassStart { inverted: self.eat("^") });
        while self.low_surrogate.is_some() || !self.eat("]") {
            let first = self.class_atom()?;
            if self.low_surrogate.is_some() || self.rest.starts_with("-]") || !self.eat("-") {
                emit(first);
                continue;
            }
            match (first, self.class_atom()?) {
                (Token::Char(first), Token::Char(last)) if first <= last => emit(Token::Range(first, last)),
                (Token::Char(_), Token::Char(_)) => return Err("a range is out of order"),
                _ if self.unicode => return Err("a range cannot start or end with a set"),
                (first, last) => [first, Token::Char('-'.into()), last].into_iter().for_each(&mut *emit),
            }
        }
        Ok(Token::ClassEnd)
    }
}
