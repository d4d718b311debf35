//! Infers a schema that every value seen satisfies. The result does not depend on their order.
//!
//! It names types only. Nothing is required and every number is a `number`, since tomorrow's dump should fit too.

use std::collections::BTreeMap;

use serde_json::{Map, json};
use underlay_protocol::json::{Kind, Value};

/// A nested object with more names than this is a dictionary, and its names are not listed.
const MOST_NESTED_NAMES: usize = 100;
const MOST_FIELDS: usize = 4000;
const DEEPEST: usize = 6;
/// Leaves room under the protocol's limit for fields added later.
const MOST_BYTES: usize = 200_000;

const TYPE_NAMES: [(Kind, &str); 6] = [
    (Kind::Object, "object"),
    (Kind::Array, "array"),
    (Kind::String, "string"),
    (Kind::Number, "number"),
    (Kind::Bool, "boolean"),
    (Kind::Null, "null"),
];

/// What has been seen at one position of the data.
#[derive(Default)]
pub(crate) struct Shape {
    kinds: u8,
    members: BTreeMap<String, Shape>,
    is_dictionary: bool,
    items: Option<Box<Shape>>,
}

impl Shape {
    /// An object whose members have these kinds.
    pub fn of_fields<'a>(fields: impl Iterator<Item = (&'a str, Kind)>) -> Self {
        let of = |kind| Self { kinds: 1 << kind as u8, ..Self::default() };
        Self { members: fields.map(|(name, kind)| (name.to_owned(), of(kind))).collect(), ..of(Kind::Object) }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds == 0
    }

    /// Takes in a record's data, with only the top-level members that `wanted` accepts.
    pub fn see(&mut self, data: Value<'_>, wanted: impl Fn(&str) -> bool) {
        self.see_at(data, 0, &wanted);
    }

    fn see_at(&mut self, value: Value<'_>, depth: usize, wanted: &dyn Fn(&str) -> bool) {
        self.kinds |= 1 << value.kind() as u8;
        if depth == DEEPEST || !matches!(value.kind(), Kind::Object | Kind::Array) {
            return;
        }
        for item in value.items() {
            self.items.get_or_insert_default().see_at(item, depth + 1, &|_| true);
        }
        for (name, member) in value.members().filter(|(name, _)| wanted(name)) {
            if let Some(known) = self.members.get_mut(name) {
                known.see_at(member, depth + 1, &|_| true);
            } else if let Some(new) = self.member(name.to_owned(), depth) {
                new.see_at(member, depth + 1, &|_| true);
            }
        }
    }

    fn member(&mut self, name: String, depth: usize) -> Option<&mut Self> {
        let most = if depth == 0 { MOST_FIELDS } else { MOST_NESTED_NAMES };
        self.is_dictionary |= self.members.len() >= most && !self.members.contains_key(&name);
        if self.is_dictionary {
            self.members.clear();
            return None;
        }
        Some(self.members.entry(name).or_default())
    }

    pub fn merge(&mut self, other: Self) {
        self.merge_at(other, 0);
    }

    fn merge_at(&mut self, other: Self, depth: usize) {
        self.kinds |= other.kinds;
        if other.is_dictionary {
            self.is_dictionary = true;
            self.members.clear();
        }
        for (name, shape) in other.members {
            if let Some(member) = self.member(name, depth) {
                member.merge_at(shape, depth + 1);
            }
        }
        if let Some(items) = other.items {
            self.items.get_or_insert_default().merge_at(*items, depth + 1);
        }
    }

    /// The most detailed schema that is small enough.
    pub fn schema(&self) -> serde_json::Value {
        let mut schemas = (0..=DEEPEST).rev().map(|levels| self.schema_to(levels));
        schemas.find(|schema| schema.to_string().len() <= MOST_BYTES).unwrap_or_else(|| json!({}))
    }

    fn schema_to(&self, levels: usize) -> serde_json::Value {
        let seen = TYPE_NAMES.iter().filter(|(kind, _)| self.kinds & (1 << *kind as u8) != 0);
        let mut schema = Map::new();
        match seen.map(|(_, name)| *name).collect::<Vec<_>>().as_slice() {
            // Null alone says nothing about the values to come.
            [] | ["null"] => None,
            [only] => schema.insert("type".into(), json!(only)),
            several => schema.insert("type".into(), json!(several)),
        };
        if let Some(below) = levels.checked_sub(1) {
            if !self.members.is_empty() {
                let members = self.members.iter().map(|(name, shape)| (name.clone(), shape.schema_to(below)));
                schema.insert("properties".into(), members.collect());
            }
            schema.extend(self.items.as_ref().map(|items| ("items".to_owned(), items.schema_to(below))));
        }
        schema.into()
    }
}

#[cfg(test)]
mod tests {
    use underlay_protocol::json::{Rules, Tape};

    use super::*;

    fn shape(texts: &[String]) -> Shape {
        let mut shape = Shape::default();
        for text in texts {
            shape.see(Tape::default().parse(text.as_bytes(), Rules::Pushed).unwrap(), |_| true);
        }
        shape
    }

    #[test]
    fn every_kind_seen_is_allowed() {
        let seen = shape(&[r#"{"a":1,"b":[{"c":null}]}"#.into(), r#"{"a":"x","d":null}"#.into()]);
        let b = json!({"type": "array", "items": {"type": "object", "properties": {"c": {}}}});
        let properties = json!({"a": {"type": ["string", "number"]}, "b": b, "d": {}});
        assert_eq!(seen.schema(), json!({"type": "object", "properties": properties}));
    }

    #[test]
    fn a_dictionary_is_found_however_the_input_is_divided() {
        let texts: Vec<_> = (0..150).map(|n| format!(r#"{{"words":{{"w{n}":1}}}}"#)).collect();
        for cut in [0, 20, 75, 149] {
            let mut merged = shape(&texts[..cut]);
            merged.merge(shape(&texts[cut..]));
            assert_eq!(merged.schema()["properties"]["words"], json!({"type": "object"}));
        }
    }
}
