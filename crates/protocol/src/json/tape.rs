//! A parsed text as a flat, reusable list of nodes, and the view that reads it.

use super::{faults, scan::Scanner};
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
    /// `start..end` of the text is already this value's canonical form. When a string is not verbatim,
    /// they point into `Tape::unescaped` instead.
    pub verbatim: bool,
    pub start: u32,
    pub end: u32,
    /// Where a container's children start in `Tape::children`, and how many it has.
    pub first: u32,
    pub len: u32,
}

/// A child whose container is still open. Members carry the first bytes of their name, to sort by.
#[derive(Clone, Copy)]
pub(super) struct Pending {
    pub prefix: u64,
    pub node: u32,
}

/// Scratch space for parsing. Keep one and reuse it: parsing then allocates nothing.
#[derive(Default)]
pub struct Tape {
    pub(super) nodes: Vec<Node>,
    /// Each array's items, and each object's name nodes in canonical order. A value follows its name.
    pub(super) children: Vec<u32>,
    pub(super) unescaped: String,
    pub(super) pending: Vec<Pending>,
    pub(super) mentions_file: bool,
}

impl Tape {
    pub fn parse<'a>(&'a mut self, bytes: &'a [u8], rules: Rules) -> Result<Value<'a>, InputError> {
        self.nodes.clear();
        self.children.clear();
        self.unescaped.clear();
        self.pending.clear();
        self.mentions_file = false;
        let scanned = match simdutf8::compat::from_utf8(bytes) {
            Ok(text) => Scanner::new(self, text, rules).run().map(|()| text),
            Err(error) => Err(InputError::at(Code::Syntax, error.valid_up_to(), "the text is not UTF-8")),
        };
        match scanned {
            Ok(text) => Ok(Value { tape: self, text, node: 0 }),
            Err(error) => Err(faults::earliest(bytes, rules).unwrap_or(error)),
        }
    }

    #[inline]
    pub(super) fn string<'a>(&'a self, text: &'a str, node: u32) -> &'a str {
        let Node { verbatim, start, end, .. } = self.nodes[node as usize];
        if verbatim {
            &text[start as usize + 1..end as usize - 1]
        } else {
            &self.unescaped[start as usize..end as usize]
        }
    }
}

/// One value of a parsed text.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    tape: &'a Tape,
    text: &'a str,
    node: u32,
}

impl<'a> Value<'a> {
    #[inline]
    pub(super) fn node(self) -> &'a Node {
        &self.tape.nodes[self.node as usize]
    }

    #[inline]
    pub(super) fn source(self) -> &'a str {
        &self.text[self.node().start as usize..self.node().end as usize]
    }

    #[inline]
    fn children(self, kind: Kind) -> std::slice::Iter<'a, u32> {
        let node = self.node();
        let len = if node.kind == kind { node.len } else { 0 };
        self.tape.children[node.first as usize..][..len as usize].iter()
    }

    /// Whether any object in the whole text has a `$file` member.
    pub(crate) fn text_mentions_file(self) -> bool {
        self.tape.mentions_file
    }

    /// Tells this value from the others of the same text.
    #[inline]
    pub fn position(self) -> usize {
        self.node as usize
    }

    /// The bytes that this value takes in the text; for a string with escapes, those of its content.
    #[inline]
    pub fn text_len(self) -> usize {
        (self.node().end - self.node().start) as usize
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.node().kind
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
        self.as_literal()?.parse().ok()
    }

    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        (self.kind() == Kind::String).then(|| self.tape.string(self.text, self.node))
    }

    /// An array's items; none for any other kind.
    #[inline]
    pub fn items(self) -> Items<'a> {
        Items { array: self, nodes: self.children(Kind::Array) }
    }

    /// An object's members in canonical order; none for any other kind.
    #[inline]
    pub fn members(self) -> Members<'a> {
        Members { object: self, names: self.children(Kind::Object) }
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
        let name_of = |node: &u32| self.tape.string(self.text, *node);
        let found = if names.len() <= 16 {
            names.iter().position(|node| name_of(node) == name)
        } else {
            names.binary_search_by(|node| super::canonical::compare_names(name_of(node), name)).ok()
        };
        found.map(|index| Value { node: names[index] + 1, ..self })
    }
}

#[derive(Clone)]
pub struct Items<'a> {
    array: Value<'a>,
    nodes: std::slice::Iter<'a, u32>,
}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        self.nodes.next().map(|&node| Value { node, ..self.array })
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<Value<'a>> {
        self.nodes.nth(skipped).map(|&node| Value { node, ..self.array })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.nodes.size_hint()
    }
}

impl ExactSizeIterator for Items<'_> {}

#[derive(Clone)]
pub struct Members<'a> {
    object: Value<'a>,
    names: std::slice::Iter<'a, u32>,
}

impl<'a> Members<'a> {
    /// The next member, with its name as a value.
    #[inline]
    pub(super) fn next_pair(&mut self) -> Option<(Value<'a>, Value<'a>)> {
        self.names
            .next()
            .map(|&node| (Value { node, ..self.object }, Value { node: node + 1, ..self.object }))
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = (&'a str, Value<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.next_pair().map(|(name, value)| (name.tape.string(name.text, name.node), value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.names.size_hint()
    }
}

impl ExactSizeIterator for Members<'_> {}
