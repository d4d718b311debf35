//! The type set: what the base has, what the push gives, and what is inferred.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Value, value::RawValue};
use underlay_protocol::{
    TypeSlug,
    json::{Kind, Rules, Tape},
};
use underlay_schema::Schema;
use underlay_wire::{Members, Version};

use super::{Counts, Push};
use crate::{Cause, Error, Note, Observer, Problem, Result, infer::Shape, respell::pushable};

/// A compiled schema for each of some types. It serializes as JSON that can be pushed.
#[derive(Debug, Default)]
pub struct Schemas(BTreeMap<TypeSlug, Schema>);

impl Schemas {
    /// Reads `{"Type": schema, …}`.
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let mut tape = Tape::default();
        let map =
            tape.parse(text.as_bytes(), Rules::Pushed).map_err(|error| Problem::new(Cause::Syntax, error))?;
        let is_bare =
            map.get("properties").is_some() && map.get("type").is_none_or(|kind| kind.as_str().is_some());
        if map.kind() != Kind::Object
            || is_bare
            || map.members().any(|(_, schema)| schema.kind() != Kind::Object)
        {
            let message = r#"expected each type's name with its schema, as in {"Work": {"type": "object"}}"#;
            return Err(Problem::new(Cause::Syntax, message));
        }
        let mut schemas = Self::default();
        for (slug, schema) in map.members() {
            schemas.insert(
                slug.parse().map_err(|error| Problem::new(Cause::Syntax, error))?,
                &schema.to_canonical(),
            )?;
        }
        Ok(schemas)
    }

    /// The schemas of a published version.
    pub fn of(version: &Version) -> Result<Self> {
        let mut schemas = Self::default();
        for (slug, schema) in &version.schemas {
            schemas.insert(slug.clone(), schema.get()).map_err(Error::unsound)?;
        }
        Ok(schemas)
    }

    fn insert(&mut self, slug: TypeSlug, text: &str) -> Result<(), Problem> {
        let refused =
            |error| Problem::new(Cause::Syntax, format!("the schema of {slug} is refused: {error}"));
        let schema = Schema::compile(text, Rules::Stored).map_err(refused)?;
        self.0.insert(slug, schema);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn members(&self) -> Result<Members> {
        let member =
            |(slug, schema): (&TypeSlug, &Schema)| Ok((slug.to_string(), pushable(schema.canonical())?));
        self.0.iter().map(member).collect::<Result<Vec<(String, Box<RawValue>)>>>().map(Members)
    }
}

impl Serialize for Schemas {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.members().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

/// A type as the base has it.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub count: u64,
    pub is_private: bool,
    schema: underlay_protocol::SchemaHash,
}

#[derive(Default)]
pub(super) struct Types {
    pub held: BTreeMap<TypeSlug, Held>,
    /// The types of the version to come.
    pub next: Schemas,
}

impl Types {
    /// Takes the push's schemas.
    pub fn new(base: Option<&Version>, push: &mut Push) -> Result<Self> {
        let mut next = base.map(Schemas::of).transpose()?.unwrap_or_default();
        let count = |slug| base.and_then(|base| base.summary.type_counts.get(slug)).copied().unwrap_or(0);
        let held = next.0.iter().map(|(slug, schema)| {
            (
                slug.clone(),
                Held { count: count(slug), is_private: schema.is_private(), schema: schema.hash() },
            )
        });
        let held: BTreeMap<_, _> = held.collect();
        next.0.append(&mut push.schemas.0);
        next.0.retain(|slug, _| !push.remove_types.contains(slug));
        Ok(Self { held, next })
    }

    pub fn schema(&self, slug: &str) -> Option<&Schema> {
        self.next.0.get(slug)
    }

    pub fn schema_json(&self, slug: &str) -> Option<Value> {
        serde_json::from_str(self.schema(slug)?.canonical()).ok()
    }

    /// Gives a type its first schema, or more fields in the one that it has.
    pub fn learn(
        &mut self,
        slug: &TypeSlug,
        shape: &Shape,
        private: bool,
        observer: &Observer,
    ) -> Result<()> {
        let mut inferred = shape.schema();
        if let Some(mut known) = self.schema_json(slug.as_str()) {
            let fields = inferred.get_mut("properties").and_then(Value::as_object_mut);
            let listed = known.get_mut("properties").and_then(Value::as_object_mut);
            let (Some(fields), Some(listed)) = (fields, listed) else { return Ok(()) };
            listed.append(fields);
            inferred = known;
            observer.note(Note::AddedFields(slug));
        } else {
            // A public type would show the fields' names, and take tomorrow's records in the open.
            if private {
                inferred["private"] = true.into();
            }
            observer.note(Note::InferredSchema(slug));
        }
        Ok(self.next.insert(slug.clone(), &inferred.to_string())?)
    }

    pub fn turning_public(&self) -> impl Iterator<Item = (&TypeSlug, &Held)> {
        self.held.iter().filter(|(slug, held)| {
            held.is_private && self.schema(slug.as_str()).is_some_and(|schema| !schema.is_private())
        })
    }

    pub fn count_changes(&self, counts: &mut Counts) {
        for (slug, schema) in &self.next.0 {
            match self.held.get(slug) {
                None => counts.added_types.push(slug.clone()),
                Some(held) if held.schema != schema.hash() => counts.changed_schemas.push(slug.clone()),
                Some(_) => {}
            }
        }
        counts.removed_types =
            self.held.keys().filter(|slug| !self.next.0.contains_key(*slug)).cloned().collect();
    }
}
