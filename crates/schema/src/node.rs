//! A compiled schema: a graph with one node for each subschema.

use std::fmt;

use underlay_protocol::json::Kind;

use crate::{constants::Constants, format::Format, names::Names, pattern::Pattern};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct NodeId(pub u32);

#[derive(Clone, Copy)]
pub(crate) struct PatternId(pub u32);

pub(crate) struct Graph {
    pub root: NodeId,
    pub nodes: Vec<Node>,
    pub patterns: Vec<Pattern>,
}

pub(crate) struct Node {
    pub types: Types,
    pub checks: Vec<Check>,
}

/// One keyword, or a few that only make sense together.
pub(crate) enum Check {
    Scalar(Scalar),
    /// `items` and `additionalItems`.
    Items {
        leading: Box<[NodeId]>,
        rest: Option<NodeId>,
    },
    Contains(NodeId),
    Members(Box<Members>),
    PropertyNames(NodeId),
    /// A member of `dependencies` that is a schema.
    IfPresent(Box<str>, NodeId),
    /// `$ref`, or one item of `allOf`.
    Also(NodeId),
    AnyOf(Box<[NodeId]>),
    OneOf(Box<[NodeId]>),
    Not(NodeId),
    If {
        condition: NodeId,
        then: Option<NodeId>,
        otherwise: Option<NodeId>,
    },
}

/// A check that applies no subschema.
pub(crate) enum Scalar {
    Among(Box<Constants>),
    Bound(Relation, f64),
    MultipleOf(f64),
    /// A bound on the length of a string, an array or an object.
    Size(Kind, Relation, f64),
    Pattern(PatternId),
    Format(Format),
    UniqueItems,
    /// A member of `dependencies` that is a list of names.
    Requires(Box<str>, Box<[Box<str>]>),
}

/// `properties`, `patternProperties`, `additionalProperties` and `required`, checked in one pass.
pub(crate) struct Members {
    pub named: Names<Member>,
    pub patterned: Box<[(PatternId, NodeId)]>,
    pub additional: Option<NodeId>,
    /// Without repeats, so that counting the ones present shows whether any is missing.
    pub required: Box<[Box<str>]>,
}

#[derive(Default)]
pub(crate) struct Member {
    pub schema: Option<NodeId>,
    pub required: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Relation {
    AtLeast,
    AtMost,
    Above,
    Below,
}

impl Relation {
    #[inline]
    pub fn holds(self, value: f64, limit: f64) -> bool {
        match self {
            Self::AtLeast => value >= limit,
            Self::AtMost => value <= limit,
            Self::Above => value > limit,
            Self::Below => value < limit,
        }
    }
}

impl fmt::Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AtLeast => "at least",
            Self::AtMost => "at most",
            Self::Above => "greater than",
            Self::Below => "less than",
        })
    }
}

/// A set of the names that `type` takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub const NONE: Self = Self(0);
    pub const INTEGER: Self = Self(1 << 6);
    pub const ALL: Self = Self(u8::MAX);
    const NAMES: [(&str, Self); 7] = [
        ("string", Self::of(Kind::String)),
        ("number", Self::of(Kind::Number)),
        ("integer", Self::INTEGER),
        ("boolean", Self::of(Kind::Bool)),
        ("array", Self::of(Kind::Array)),
        ("object", Self::of(Kind::Object)),
        ("null", Self::of(Kind::Null)),
    ];

    #[inline]
    pub const fn of(kind: Kind) -> Self {
        Self(1 << kind as u8)
    }

    pub fn named(name: &str) -> Self {
        Self::NAMES.iter().filter(|(known, _)| *known == name).map(|&(_, types)| types).collect()
    }

    #[inline]
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl FromIterator<Types> for Types {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        Self(sets.into_iter().fold(0, |all, set| all | set.0))
    }
}

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Self::NAMES.iter().filter(|(_, types)| self.has(*types)).map(|&(name, _)| name);
        f.write_str(&names.collect::<Vec<_>>().join(" or "))
    }
}
