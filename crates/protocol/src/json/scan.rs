//! The one pass over a text that applies the text rules and fills a tape.
//!
//! It only has to refuse a bad text: `faults` then decides which rule the refusal names.

use super::{
    order::{Pending, put_in_order},
    search::{next_non_digit, next_special},
    strings::read_escape,
    tape::{Kind, Node, Rules, Tape},
};
use crate::{Code, InputError, record::MAX_RECORD_BYTES};

/// Every value takes two bytes or more of a canonical record, so no acceptable record has this many.
const MAX_NODES: usize = MAX_RECORD_BYTES / 2 + 4096;
const _: () = assert!(MAX_NODES < Pending::MAX_NODES);
/// Offsets are 32 bits, and the tape holds a string with escapes twice.
const MAX_TEXT_BYTES: usize = u32::MAX as usize / 2;

/// Whether an integer literal's digits are beyond 2^53 − 1.
#[inline]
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
    /// The tape has no room for another node.
    Full,
    /// One of the faults that `faults` describes.
    Ranked,
}

impl Stop {
    #[cold]
    fn explain(self, text: &str, at: usize) -> InputError {
        let what = match self {
            Self::Full => {
                return InputError::new(
                    Code::RecordTooLarge,
                    format!("the text holds over {MAX_NODES} values"),
                );
            }
            _ if at >= text.len() => "the text ends too early",
            Self::Value => "expected a JSON value",
            Self::Name => "expected a member name in double quotes",
            Self::Colon => "expected ':'",
            Self::ArrayEnd => "expected ',' or ']'",
            Self::ObjectEnd => "expected ',' or '}'",
            Self::Digit => "expected a digit",
            Self::Trailing => "more text follows the value",
            Self::Escape => "unknown escape",
            Self::Control => "a control character in a string must be escaped",
            Self::Overflow => "the number is too large for binary64",
            Self::Ranked => "not valid JSON",
        };
        InputError::at(Code::Syntax, at, what)
    }
}

/// Fills `tape` from `text`.
pub(super) fn scan(tape: &mut Tape, text: &str, rules: Rules) -> Result<(), InputError> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(InputError::new(
            Code::RecordTooLarge,
            format!("the text is over {MAX_TEXT_BYTES} bytes"),
        ));
    }
    loop {
        let mut scanner = Scanner::new(tape, text, rules);
        let (scanned, at) = (scanner.document(), scanner.at);
        tape.mentions_file = scanner.mentions_file;
        match scanned {
            Ok(()) => return Ok(()),
            // Starting again, at most once, spares the scanner vectors that can move.
            Err(Stop::Full) if tape.nodes.len() < MAX_NODES => {
                // One of these comes before every node but the first.
                let enough =
                    1 + text.bytes().filter(|byte| matches!(byte, b'{' | b'[' | b',' | b':')).count();
                tape.make_room(enough.max(2 * tape.nodes.len()).min(MAX_NODES));
            }
            Err(stop) => return Err(stop.explain(text, at)),
        }
    }
}

/// Every method is inlined into one loop, and none of this is lent out, so that it can live in registers.
struct Scanner<'a> {
    text: &'a str,
    at: usize,
    rules: Rules,
    copy: &'a mut String,
    nodes: &'a mut [Node],
    node_count: usize,
    children: &'a mut [u32],
    child_count: usize,
    pending: &'a mut [Pending],
    pending_count: usize,
    /// The innermost open container's node, the byte that will close it, and how many are open.
    open: usize,
    closer: u8,
    depth: usize,
    /// Whether that container is in canonical form so far.
    verbatim: bool,
    mentions_file: bool,
}

impl<'a> Scanner<'a> {
    #[inline(always)]
    fn new(tape: &'a mut Tape, text: &'a str, rules: Rules) -> Self {
        let Tape { text: copy, nodes, children, pending, .. } = tape;
        copy.clear();
        copy.push_str(text);
        Self {
            text,
            at: 0,
            rules,
            copy,
            nodes,
            node_count: 0,
            children,
            child_count: 0,
            pending,
            pending_count: 0,
            open: 0,
            closer: 0,
            depth: 0,
            verbatim: true,
            mentions_file: false,
        }
    }

    #[inline(always)]
    fn document(&mut self) -> Result<(), Stop> {
        loop {
            let mut has_ended = true;
            match self.token() {
                b'"' => self.string::<false>()?,
                b'-' | b'0'..=b'9' => self.number()?,
                opener @ (b'{' | b'[') => {
                    self.enter(if opener == b'{' { Kind::Object } else { Kind::Array })?;
                    has_ended = self.token() == self.closer;
                }
                b't' => self.word("true", Kind::Bool)?,
                b'f' => self.word("false", Kind::Bool)?,
                b'n' => self.word("null", Kind::Null)?,
                _ => return Err(Stop::Value),
            }
            while has_ended {
                match self.token() {
                    _ if self.depth == 0 && self.at == self.text.len() => return Ok(()),
                    _ if self.depth == 0 => return Err(Stop::Trailing),
                    b',' => (self.at, has_ended) = (self.at + 1, false),
                    byte if byte == self.closer => self.leave()?,
                    _ => return Err(if self.closer == b'}' { Stop::ObjectEnd } else { Stop::ArrayEnd }),
                }
            }
            if self.closer == b'}' {
                self.name()?;
            } else {
                self.pend(Pending::item(self.node_count));
            }
        }
    }

    /// The byte at the cursor; zero past the end.
    #[inline(always)]
    fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    /// Skips whitespace, then peeks.
    #[inline(always)]
    fn token(&mut self) -> u8 {
        match self.peek() {
            byte if byte > b' ' => byte,
            // Only whitespace passes from here, or the end of the text, which is outside every container.
            _ => {
                (self.at, self.verbatim) = (skip_whitespace(self.text.as_bytes(), self.at), false);
                self.peek()
            }
        }
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, verbatim: bool, start: usize, end: usize) -> Result<(), Stop> {
        let node = Node { kind, verbatim, start: start as u32, end: end as u32, first: 0, len: 0 };
        *self.nodes.get_mut(self.node_count).ok_or(Stop::Full)? = node;
        self.node_count += 1;
        self.verbatim &= verbatim;
        Ok(())
    }

    #[inline(always)]
    fn pend(&mut self, child: Pending) {
        self.pending[self.pending_count] = child;
        self.pending_count += 1;
    }

    #[inline(always)]
    fn word(&mut self, word: &str, kind: Kind) -> Result<(), Stop> {
        if !self.text.as_bytes()[self.at..].starts_with(word.as_bytes()) {
            return Err(Stop::Value);
        }
        self.at += word.len();
        self.push(kind, true, self.at - word.len(), self.at)
    }

    #[inline(always)]
    fn string<const NAME: bool>(&mut self) -> Result<(), Stop> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        self.at = next_special(bytes, start + 1);
        if self.peek() == b'"' {
            self.at += 1;
            if NAME {
                self.pend_member(Pending::member(self.node_count, &bytes[start + 1..], self.at - start - 2));
            }
            return self.push(Kind::String, true, start, self.at);
        }
        let from = self.copy.len();
        let (at, unescaped) = unescape(self.text, start, self.at, self.copy);
        self.at = at;
        unescaped?;
        self.at += 1;
        let quoted = &self.copy.as_bytes()[from..];
        if NAME {
            self.pend_member(Pending::member(self.node_count, &quoted[1..], quoted.len() - 2));
        }
        self.push(Kind::String, false, from, self.copy.len())
    }

    #[inline(always)]
    fn pend_member(&mut self, member: Pending) {
        if member.may_be_file() {
            self.mentions_file = true;
        }
        self.pend(member);
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<&'a [u8], Stop> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        self.at = next_non_digit(bytes, start);
        if self.at == start { Err(Stop::Digit) } else { Ok(&bytes[start..self.at]) }
    }

    #[inline(always)]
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
        self.push(Kind::Number, verbatim, start, self.at)
    }

    /// Reads a member's name and colon.
    #[inline(always)]
    fn name(&mut self) -> Result<(), Stop> {
        if self.token() != b'"' {
            return Err(Stop::Name);
        }
        self.string::<true>()?;
        if self.token() != b':' {
            return Err(Stop::Colon);
        }
        self.at += 1;
        Ok(())
    }

    #[inline(always)]
    fn move_into(&mut self, node: usize, kind: Kind) {
        (self.open, self.closer) = (node, if kind == Kind::Object { b'}' } else { b']' });
    }

    /// Until `leave`, a container's node holds what has to be known then, so there is no other stack.
    #[inline(always)]
    fn enter(&mut self, kind: Kind) -> Result<(), Stop> {
        if self.depth == self.rules.max_depth() {
            return Err(Stop::Ranked);
        }
        self.push(kind, self.verbatim, self.at, 0)?;
        let node = &mut self.nodes[self.node_count - 1];
        (node.first, node.len, self.verbatim) = (self.open as u32, self.pending_count as u32, true);
        self.move_into(self.node_count - 1, kind);
        (self.at, self.depth) = (self.at + 1, self.depth + 1);
        Ok(())
    }

    #[inline(always)]
    fn leave(&mut self) -> Result<(), Stop> {
        let Node { kind, verbatim: outer_verbatim, start, first: parent, len: mark, .. } =
            self.nodes[self.open];
        let children = &mut self.pending[mark as usize..self.pending_count];
        let is_in_order =
            kind == Kind::Array || put_in_order(children, self.nodes, self.copy).map_err(|_| Stop::Ranked)?;
        let places = self.children[self.child_count..].iter_mut();
        places.zip(&*children).for_each(|(place, child)| *place = child.node());
        self.at += 1;
        let (verbatim, first, len) =
            (self.verbatim && is_in_order, self.child_count as u32, children.len() as u32);
        self.nodes[self.open] = Node { kind, verbatim, start, end: self.at as u32, first, len };
        (self.child_count, self.verbatim) = (self.child_count + children.len(), outer_verbatim && verbatim);
        (self.pending_count, self.depth) = (mark as usize, self.depth - 1);
        self.move_into(parent as usize, self.nodes[parent as usize].kind);
        Ok(())
    }
}

#[cold]
#[inline(never)]
fn skip_whitespace(bytes: &[u8], at: usize) -> usize {
    at + bytes[at..].iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count()
}

/// Appends, in quotes, the content of the string that opens at `plain` and has its first special byte at `at`.
/// Returns where the string closes, or where its fault is.
#[cold]
#[inline(never)]
fn unescape(text: &str, mut plain: usize, mut at: usize, out: &mut String) -> (usize, Result<(), Stop>) {
    loop {
        out.push_str(&text[plain..at]);
        match text.as_bytes().get(at) {
            Some(b'"') => {
                out.push('"');
                return (at, Ok(()));
            }
            Some(b'\\') => {
                let Ok((character, length)) = read_escape(&text.as_bytes()[at..]) else {
                    return (at, Err(Stop::Escape));
                };
                out.push(character);
                plain = at + length;
                at = next_special(text.as_bytes(), plain);
            }
            _ => return (at, Err(Stop::Control)),
        }
    }
}
