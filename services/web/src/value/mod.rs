//! JSON for reading. Everything here writes a bounded amount, however large the value is.

pub mod changes;
pub mod preview;
pub mod tree;

use underlay_engine::{Error, Result};
use underlay_protocol::{
    FileHash,
    json::{Kind, Rules, Tape, Value},
};

use crate::format::count;

pub fn parse<'a>(tape: &'a mut Tape, text: &'a [u8]) -> Result<Value<'a>> {
    tape.parse(text, Rules::Stored)
        .map_err(|error| Error::Bug(format!("stored JSON does not parse: {error}")))
}

pub fn is_container(value: Value<'_>) -> bool {
    matches!(value.kind(), Kind::Array | Kind::Object)
}

/// A container's children, with their names if it is an object.
fn children(value: Value<'_>) -> impl Iterator<Item = (Option<&str>, Value<'_>)> {
    value.items().map(|item| (None, item)).chain(value.members().map(|(name, member)| (Some(name), member)))
}

fn len(value: Value<'_>) -> usize {
    value.items().len() + value.members().len()
}

/// "3 items", "12 fields".
fn tally(container: Value<'_>, children: usize) -> String {
    count(children as u64, if container.kind() == Kind::Array { "item" } else { "field" })
}

fn file_of(value: Value<'_>) -> Option<FileHash> {
    value.get("$file")?.as_str()?.strip_prefix("sha256:")?.parse().ok()
}

/// Where a value is, as in `author[0].name`.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct FieldPath(pub String);

impl FieldPath {
    fn join(&self, name: Option<&str>, index: usize) -> Self {
        Self(match name.map(|name| crate::format::clip(name, 80)) {
            None => format!("{}[{index}]", self.0),
            Some(name) if self.0.is_empty() => name.into(),
            Some(name) => format!("{}.{name}", self.0),
        })
    }
}
