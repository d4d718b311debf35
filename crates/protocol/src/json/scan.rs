//! The one pass over a text that applies the text rules and fills a tape.
//!
//! It only has to refuse a bad text: `faults` then decides which rule the refusal names.

use super::{
    canonical::{compare_names, name_prefix},
    strings::{next_special, read_escape},
    tape::{Kind, Node, Pending, Rules, Tape},
};
use crate::{Code, InputError, record::MAX_RECORD_BYTES};

/// Every value takes two bytes or more of a canonical record, so no acceptable record has this many.
const MAX_NODES: usize = MAX_RECORD_BYTES / 2 + 4096;

/// Whether an integer literal's digits are beyond 2^53 − 1.
pub(super) fn is_unsafe_integer(digits: &[u8]) -> bool {
    const LIMIT: &[u8] = b"9007199254740991";
    digits.len() >= LIMIT.len() && {
        let digits = &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..];
        (digits.len(), digits) > (LIMIT.len(), LIMIT)
    }
}

/// Why the scan stopped at `Scanner::at`. It is small so that the hot path returns in registers.
#[derive(Clone, Copy)]
enum Stop {
    Value,
    Name,
    Colon,
    ArrayEnd,
    ObjectEnd,
    Digit,
    Trailing,
    Escape,
    Control,
    Overflow,
    TooLarge,
    /// One of the faults that `faults` describes.
    Ranked,
}

pub(super) struct Scanner<'a> {
    tape: &'a mut Tape,
    text: &'a str,
    at: usize,
    rules: Rules,
    /// Counts departures from canonical form. A container is verbatim if this stood still across it.
    departures: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(tape: &'a mut Tape, text: &'a str, rules: Rules) -> Self {
        Self { tape, text, at: 0, rules, departures: 0 }
    }

    pub fn run(mut self) -> Result<(), InputError> {
        let what = match self.document() {
            Ok(()) => return Ok(()),
            Err(Stop::TooLarge) => {
                return Err(InputError::new(
                    Code::RecordTooLarge,
                    format!("the text holds over {MAX_NODES} values"),
                ));
            }
            Err(_) if self.at >= self.text.len() => "the text ends too early",
            Err(Stop::Value) => "expected a JSON value",
            Err(Stop::Name) => "expected a member name in double quotes",
            Err(Stop::Colon) => "expected ':'",
            Err(Stop::ArrayEnd) => "expected ',' or ']'",
            Err(Stop::ObjectEnd) => "expected ',' or '}'",
            Err(Stop::Digit) => "expected a digit",
            Err(Stop::Trailing) => "more text follows the value",
            Err(Stop::Escape) => "unknown escape",
            Err(Stop::Control) => "a control character in a string must be escaped",
            Err(Stop::Overflow) => "the number is too large for binary64",
            Err(Stop::Ranked) => "not valid JSON",
        };
        Err(InputError::at(Code::Syntax, self.at, what))
    }

    fn document(&mut self) -> Result<(), Stop> {
        if u32::try_from(self.text.len()).is_err() {
            return Err(Stop::TooLarge);
        }
        self.value(0)?;
        self.token();
        if self.at == self.text.len() { Ok(()) } else { Err(Stop::Trailing) }
    }

    /// The byte at the cursor; zero past the end.
    #[inline(always)]
    fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    /// Skips whitespace, then peeks.
    #[inline(always)]
    fn token(&mut self) -> u8 {
        loop {
            let byte = self.peek();
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\n' | b'\r') {
                return byte;
            }
            self.at += 1;
            self.departures += 1;
        }
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, verbatim: bool, start: usize, end: usize) {
        self.departures += usize::from(!verbatim);
        self.tape.nodes.push(Node { kind, verbatim, start: start as u32, end: end as u32, first: 0, len: 0 });
    }

    #[inline(always)]
    fn value(&mut self, depth: usize) -> Result<(), Stop> {
        match self.token() {
            b'"' => self.string(),
            b'{' => self.container::<true>(depth + 1),
            b'[' => self.container::<false>(depth + 1),
            b'-' | b'0'..=b'9' => self.number(),
            b't' => self.word("true", Kind::Bool),
            b'f' => self.word("false", Kind::Bool),
            b'n' => self.word("null", Kind::Null),
            _ => Err(Stop::Value),
        }
    }

    #[inline(always)]
    fn word(&mut self, word: &str, kind: Kind) -> Result<(), Stop> {
        if !self.text.as_bytes()[self.at..].starts_with(word.as_bytes()) {
            return Err(Stop::Value);
        }
        self.push(kind, true, self.at, self.at + word.len());
        self.at += word.len();
        Ok(())
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(), Stop> {
        let start = self.at;
        self.at = next_special(self.text.as_bytes(), start + 1);
        if self.peek() != b'"' {
            return self.escaped_string(start + 1);
        }
        self.at += 1;
        self.push(Kind::String, true, start, self.at);
        Ok(())
    }

    fn escaped_string(&mut self, mut plain: usize) -> Result<(), Stop> {
        let start = self.tape.unescaped.len();
        loop {
            self.tape.unescaped.push_str(&self.text[plain..self.at]);
            match self.peek() {
                b'"' => break,
                b'\\' => {
                    let (character, length) =
                        read_escape(&self.text.as_bytes()[self.at..]).map_err(|_| Stop::Escape)?;
                    self.tape.unescaped.push(character);
                    plain = self.at + length;
                    self.at = next_special(self.text.as_bytes(), plain);
                }
                _ => return Err(Stop::Control),
            }
        }
        self.at += 1;
        self.push(Kind::String, false, start, self.tape.unescaped.len());
        Ok(())
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<&'a [u8], Stop> {
        let rest = &self.text.as_bytes()[self.at..];
        let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(Stop::Digit) } else { Ok(&rest[..count]) }
    }

    fn number(&mut self) -> Result<(), Stop> {
        let start = self.at;
        let negative = self.peek() == b'-';
        self.at += usize::from(negative);
        let below_one = self.peek() == b'0';
        let whole = if below_one {
            self.at += 1;
            b"0"
        } else {
            self.digits()?
        };
        let mut fraction: &[u8] = &[];
        if self.peek() == b'.' {
            self.at += 1;
            fraction = self.digits()?;
        }
        let exponent = matches!(self.peek(), b'e' | b'E');
        if exponent {
            self.at += 1;
            self.at += usize::from(matches!(self.peek(), b'+' | b'-'));
            self.digits()?;
        }
        let verbatim = if exponent {
            false
        } else if fraction.is_empty() {
            let is_unsafe = is_unsafe_integer(whole);
            if is_unsafe && self.rules == Rules::Pushed {
                return Err(Stop::Ranked);
            }
            !(is_unsafe || negative && below_one)
        } else {
            // Fifteen digits always survive binary64, so they are already the shortest form; ECMAScript
            // moves to an exponent below 1e-6.
            whole.len() + fraction.len() <= 15
                && !fraction.ends_with(b"0")
                && !(below_one && fraction.starts_with(b"000000"))
        };
        if (exponent || whole.len() > 308) && !self.text[start..self.at].parse().is_ok_and(f64::is_finite) {
            self.at = start;
            return Err(Stop::Overflow);
        }
        self.push(Kind::Number, verbatim, start, self.at);
        Ok(())
    }

    fn container<const OBJECT: bool>(&mut self, depth: usize) -> Result<(), Stop> {
        if depth > self.rules.max_depth() {
            return Err(Stop::Ranked);
        }
        let (kind, close) = if OBJECT { (Kind::Object, b'}') } else { (Kind::Array, b']') };
        let (index, mark, departures) = (self.tape.nodes.len(), self.tape.pending.len(), self.departures);
        self.push(kind, true, self.at, 0);
        self.at += 1;
        if self.token() != close {
            loop {
                let node = self.tape.nodes.len();
                if node > MAX_NODES {
                    return Err(Stop::TooLarge);
                }
                let prefix = if OBJECT { self.name()? } else { 0 };
                self.value(depth)?;
                self.tape.pending.push(Pending { prefix, node: node as u32 });
                match self.token() {
                    b',' => self.at += 1,
                    byte if byte == close => break,
                    _ => return Err(if OBJECT { Stop::ObjectEnd } else { Stop::ArrayEnd }),
                }
            }
        }
        if OBJECT {
            self.sort_members(mark)?;
        }
        self.at += 1;
        let Tape { nodes, children, pending, .. } = &mut *self.tape;
        let node = &mut nodes[index];
        node.verbatim = departures == self.departures;
        node.end = self.at as u32;
        node.first = children.len() as u32;
        node.len = (pending.len() - mark) as u32;
        children.extend(pending[mark..].iter().map(|child| child.node));
        pending.truncate(mark);
        Ok(())
    }

    /// Reads a member's name and colon, and returns the name's sort prefix.
    #[inline(always)]
    fn name(&mut self) -> Result<u64, Stop> {
        if self.token() != b'"' {
            return Err(Stop::Name);
        }
        let start = self.at + 1;
        self.string()?;
        let node = self.tape.nodes.len() - 1;
        let prefix = if self.tape.nodes[node].verbatim {
            name_prefix(&self.text.as_bytes()[start..], self.at - 1 - start)
        } else {
            let name = self.tape.string(self.text, node as u32);
            name_prefix(name.as_bytes(), name.len())
        };
        self.tape.mentions_file |= prefix == u64::from_be_bytes(*b"$file\0\0\0");
        if self.token() != b':' {
            return Err(Stop::Colon);
        }
        self.at += 1;
        Ok(prefix)
    }

    /// Puts the members from `mark` on in canonical order, which also brings duplicates together.
    fn sort_members(&mut self, mark: usize) -> Result<(), Stop> {
        if self.tape.pending[mark..].is_sorted_by(|a, b| a.prefix < b.prefix) {
            return Ok(());
        }
        let mut pending = std::mem::take(&mut self.tape.pending);
        let members = &mut pending[mark..];
        let name = |member: &Pending| self.tape.string(self.text, member.node);
        members.sort_unstable_by_key(|member| member.prefix);
        let mut distinct = true;
        for tied in members.chunk_by_mut(|a, b| a.prefix == b.prefix).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by(|a, b| compare_names(name(a), name(b)));
            distinct &= tied.windows(2).all(|pair| name(&pair[0]) != name(&pair[1]));
        }
        self.departures += usize::from(!members.is_sorted_by_key(|member| member.node));
        self.tape.pending = pending;
        if distinct { Ok(()) } else { Err(Stop::Ranked) }
    }
}
