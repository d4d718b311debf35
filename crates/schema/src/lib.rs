//! Compiles a type's schema and validates records against it.

mod view;

use std::{cell::Cell, collections::HashSet};

use underlay_protocol::{
    SchemaHash,
    json::{Rules, Value, canonicalize},
};

/// Why a schema is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SchemaError(String);

/// Work allowed for a batch of records.
pub struct Budget(Cell<i64>);

impl Budget {
    pub fn for_bytes(bytes: usize) -> Self {
        Self(Cell::new(50_000_000 + 200 * bytes as i64))
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() < 0
    }
}

pub struct Schema {
    canonical: String,
    private: bool,
    listed: Option<HashSet<String>>,
    validator: jsonschema::Validator<view::Tape>,
}

impl Schema {
    pub fn compile(text: &str, rules: Rules) -> Result<Schema, SchemaError> {
        let refuse = |error: &dyn std::error::Error| SchemaError(error.to_string());
        let canonical = canonicalize(text.as_bytes(), rules).map_err(|error| refuse(&error))?;
        let root: serde_json::Value = serde_json::from_str(&canonical).map_err(|error| refuse(&error))?;
        let options = jsonschema::options_for::<view::Tape>().with_draft(jsonschema::Draft::Draft7).offline();
        let validator = options.build(&root).map_err(|error| refuse(&error))?;
        let listed = root["properties"].as_object().map(|names| names.keys().cloned().collect());
        Ok(Self { canonical, private: root["private"] == true, listed, validator })
    }

    pub fn hash(&self) -> SchemaHash {
        SchemaHash::of(self.canonical.as_bytes())
    }

    pub fn canonical(&self) -> &str {
        &self.canonical
    }

    pub fn is_private(&self) -> bool {
        self.private
    }

    pub fn validate(&self, data: Value<'_>, budget: &mut Budget) -> Result<(), Vec<String>> {
        let node = view::View { value: Ok(data), steps: Some(&budget.0) };
        if self.validator.is_valid(node) && !budget.is_spent() {
            return Ok(());
        }
        let error = self.validator.validate(node).err().filter(|_| !budget.is_spent());
        Err(vec![error.map_or("the schema takes too much work; simplify it".into(), |error| {
            format!("{}: {}", error.instance_path(), error.masked())
        })])
    }

    pub fn lists_member(&self, name: &str) -> bool {
        self.listed.as_ref().is_none_or(|listed| listed.contains(name))
    }

    pub fn has_unlisted_members(&self, data: Value<'_>) -> bool {
        data.members().any(|(name, _)| !self.lists_member(name))
    }
}
