//! A parsed text as a flat, reusable list of nodes, and the view that reads it.

use super::{
    faults,
    order::{Pending, compare_names},
    scan::scan,
};
use crate::{Code, InputError};

/// Which rules a text is held to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    /// Text from a publisher: all the text rules.
    Pushed,
    /// Text from a repository, where `1e20` has become a long integer and a root wraps its metadata.
    Stored,
}

impl Rules {
    pub(super) fn max_depth(self) -> usize {
        match self {
            Self::Pushed => 65,
            Self::Stored => 100,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub kind: Kind,
    /// `start..end` of the tape's text is already this value's canonical form. When a string is not verbatim,
    /// they point to its unescaped copy instead.
    pub verbatim: bool,
    pub start: u32,
    pub end: u32,
    /// Where a container's children start in `Tape::children`, and how many it has.
    pub first: u32,
    pub len: u32,
}

impl Node {
    /// What is between a string's quotes.
    #[inline(always)]
    pub fn content<'a>(&self, text: &'a str) -> &'a str {
        &text[self.start as usize + 1..self.end as usize - 1]
    }
}

/// Scratch space for parsing. Keep one and reuse it: parsing then allocates nothing.
#[derive(Default)]
pub struct Tape {
    /// The text, then each string that has escapes, unescaped. With this copy a `Value` is just two pointers.
    pub(super) text: String,
    /// These three have one length. Past what the latest text needed, they hold leftovers.
    pub(super) nodes: Vec<Node>,
    /// Each array's items, and each object's name nodes in canonical order. A value follows its name.
    pub(super) children: Vec<u32>,
    pub(super) pending: Vec<Pending>,
    pub(super) mentions_file: bool,
}

impl Tape {
    #[inline]
    pub fn parse(&mut self, bytes: &[u8], rules: Rules) -> Result<Value<'_>, InputError> {
        let scanned = match simdutf8::basic::from_utf8(bytes) {
            Ok(text) => scan(self, text, rules),
            Err(_) => {
                let at = str::from_utf8(bytes).err().map_or(0, |error| error.valid_up_to());
                Err(InputError::at(Code::Syntax, at, "the text is not UTF-8"))
            }
        };
        match scanned {
            Ok(()) => Ok(self.value(0)),
            Err(error) => Err(faults::earliest(bytes, rules).unwrap_or(error)),
        }
    }

    pub(super) fn make_room(&mut self, nodes: usize) {
        self.nodes =
            vec![Node { kind: Kind::Null, verbatim: false, start: 0, end: 0, first: 0, len: 0 }; nodes];
        (self.children, self.pending) = (vec![0; nodes], vec![Pending::default(); nodes]);
    }

    #[inline(always)]
    fn value(&self, node: u32) -> Value<'_> {
        Value { tape: self, node: &self.nodes[node as usize] }
    }
}

/// One value of a parsed text.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    tape: &'a Tape,
    node: &'a Node,
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub(super) fn is_verbatim(self) -> bool {
        self.node.verbatim
    }

    #[inline(always)]
    pub(super) fn source(self) -> &'a str {
        &self.tape.text[self.node.start as usize..self.node.end as usize]
    }

    /// The text from this name through its value, if that is already canonical.
    #[inline(always)]
    pub(super) fn source_through(self, value: Self) -> Option<&'a str> {
        (self.node.verbatim && value.node.verbatim && self.node.end + 1 == value.node.start)
            .then(|| &self.tape.text[self.node.start as usize..value.node.end as usize])
    }

    #[inline(always)]
    fn children(self, kind: Kind) -> std::slice::Iter<'a, u32> {
        let Node { first, len, .. } = *self.node;
        if self.node.kind == kind {
            self.tape.children[first as usize..][..len as usize].iter()
        } else {
            [].iter()
        }
    }

    /// False if no object in the whole text has a `$file` member.
    pub(crate) fn text_mentions_file(self) -> bool {
        self.tape.mentions_file
    }

    /// Tells this value from the others of the same text.
    #[inline]
    pub fn position(self) -> usize {
        (std::ptr::from_ref(self.node).addr() - self.tape.nodes.as_ptr().addr()) / size_of::<Node>()
    }

    /// The bytes that this value takes in the text; for a string with escapes, those that it takes unescaped.
    #[inline]
    pub fn text_len(self) -> usize {
        (self.node.end - self.node.start) as usize
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.node.kind
    }

    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.source().len() == "true".len())
    }

    /// A number as it was written.
    #[inline]
    pub fn as_literal(self) -> Option<&'a str> {
        (self.kind() == Kind::Number).then(|| self.source())
    }

    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        let literal = self.as_literal()?;
        // Most numbers are short and whole, and those need none of the work of rounding.
        literal.parse::<u32>().map(f64::from).or_else(|_| literal.parse()).ok()
    }

    #[inline(always)]
    pub fn as_str(self) -> Option<&'a str> {
        (self.kind() == Kind::String).then(|| self.node.content(&self.tape.text))
    }

    /// An array's items; none for any other kind.
    #[inline]
    pub fn items(self) -> Items<'a> {
        Items { tape: self.tape, nodes: self.children(Kind::Array) }
    }

    /// An object's members in canonical order; none for any other kind.
    #[inline]
    pub fn members(self) -> Members<'a> {
        Members { tape: self.tape, names: self.children(Kind::Object) }
    }

    /// Like `members`, with each name as a string value.
    #[inline]
    pub fn named_members(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let mut members = self.members();
        std::iter::from_fn(move || members.next_pair())
    }

    /// An object's member by name, in logarithmic time.
    #[inline]
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        let names = self.children(Kind::Object).as_slice();
        let name_of = |node: &u32| self.tape.nodes[*node as usize].content(&self.tape.text);
        let found = if names.len() <= 16 {
            names.iter().position(|node| name_of(node) == name)
        } else {
            names.binary_search_by(|node| compare_names(name_of(node), name)).ok()
        };
        found.map(|index| self.tape.value(names[index] + 1))
    }
}

#[derive(Clone)]
pub struct Items<'a> {
    tape: &'a Tape,
    nodes: std::slice::Iter<'a, u32>,
}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        self.nodes.next().map(|&node| self.tape.value(node))
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<Value<'a>> {
        self.nodes.nth(skipped).map(|&node| self.tape.value(node))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.nodes.size_hint()
    }
}

impl ExactSizeIterator for Items<'_> {}

#[derive(Clone)]
pub struct Members<'a> {
    tape: &'a Tape,
    names: std::slice::Iter<'a, u32>,
}

impl<'a> Members<'a> {
    /// The next member, with its name as a value.
    #[inline(always)]
    pub(super) fn next_pair(&mut self) -> Option<(Value<'a>, Value<'a>)> {
        self.names.next().map(|&node| (self.tape.value(node), self.tape.value(node + 1)))
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = (&'a str, Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.next_pair().map(|(name, value)| (name.node.content(&name.tape.text), value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.names.size_hint()
    }
}

impl ExactSizeIterator for Members<'_> {}
