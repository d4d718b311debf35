//! What can be wrong with a value, in words. No message quotes a value of the record.

use std::fmt;

use underlay_protocol::json::Kind;

use crate::{
    constants::Constants,
    node::{Relation, Types},
    pattern::Pattern,
    place::excerpt,
};

pub(super) enum Fault<'a> {
    Type(Types, Kind),
    Among(&'a Constants),
    Bound(Relation, f64),
    MultipleOf(f64),
    Size(Kind, Relation, f64),
    Pattern(&'a Pattern),
    Format(&'static str),
    Duplicates,
    Contains,
    Missing { name: &'a str, because: Option<&'a str> },
    Name,
    NoBranch { exclusive: bool },
    ManyBranches,
    Not,
}

impl fmt::Display for Fault<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = |x: f64| underlay_protocol::json::to_canonical(&x);
        match *self {
            Self::Type(Types::NONE, _) => f.write_str("is not allowed by the schema"),
            Self::Type(types, found) => write!(f, "must be {types}, not {}", Types::of(found)),
            Self::Among(constants) => write!(f, "is not an allowed value: {}", constants.shown),
            Self::Bound(relation, limit) => write!(f, "must be {relation} {}", number(limit)),
            Self::MultipleOf(divisor) => write!(f, "must be a multiple of {}", number(divisor)),
            Self::Size(kind, relation, limit) => {
                let unit = match kind {
                    Kind::String => "character",
                    Kind::Array => "item",
                    _ => "member",
                };
                write!(
                    f,
                    "must have {relation} {} {unit}{}",
                    number(limit),
                    if limit == 1.0 { "" } else { "s" }
                )
            }
            Self::Pattern(pattern) => write!(f, "must match the pattern {}", excerpt(&pattern.source)),
            Self::Format(name) => write!(f, "must have the format {name}"),
            Self::Duplicates => f.write_str("must not have two equal items"),
            Self::Contains => f.write_str("has no item that matches the schema in contains"),
            Self::Missing { name, because } => {
                write!(f, "lacks the required member \"{}\"", excerpt(name))?;
                because.map_or(Ok(()), |present| write!(f, ", which goes with \"{}\"", excerpt(present)))
            }
            Self::Name => f.write_str("has a name that propertyNames does not allow"),
            Self::NoBranch { exclusive: false } => f.write_str("matches no schema in anyOf"),
            Self::NoBranch { exclusive: true } => f.write_str("matches no schema in oneOf"),
            Self::ManyBranches => f.write_str("matches more than one schema in oneOf"),
            Self::Not => f.write_str("must not match the schema in not"),
        }
    }
}
