//! A compiled schema, and the rules that apply to its root.

use std::sync::LazyLock;

use underlay_protocol::{
    SchemaHash,
    json::{Kind, Rules, Tape, Value, canonicalize},
};

use crate::{
    Budget, SchemaError,
    compile::compile,
    document::{META_TEXT, META_URI},
    evaluate::validate,
    names::Names,
    node::Graph,
    place::refusal,
};

pub(crate) const MAX_SCHEMA_BYTES: usize = 262_144;

static META: LazyLock<Graph> = LazyLock::new(|| {
    let mut tape = Tape::default();
    let root = tape.parse(META_TEXT.as_bytes(), Rules::Stored).expect("the meta-schema is JSON");
    // Its formats only annotate: `#/definitions/List<T>` is no URI reference, yet it resolves.
    compile(root, false).expect("the meta-schema is a schema")
});

/// One type's schema. Compile it once and share it between threads.
pub struct Schema {
    canonical: String,
    hash: SchemaHash,
    private: bool,
    /// The names in the root `properties`, if there is one.
    listed: Option<Names<()>>,
    graph: Graph,
}

impl Schema {
    /// Applies the text rules that `rules` selects, then every rule for schemas except the slug's.
    pub fn compile(text: &str, rules: Rules) -> Result<Schema, SchemaError> {
        let canonical = canonicalize(text.as_bytes(), rules)?;
        if canonical.len() > MAX_SCHEMA_BYTES {
            return Err(SchemaError::TooLarge(canonical.len()));
        }
        // Compiling the canonical text makes schemas with one hash behave alike, down to the steps they take.
        let mut tape = Tape::default();
        let root = tape.parse(canonical.as_bytes(), Rules::Stored)?;
        check_root(root)?;
        validate(&META, root, &mut Budget::for_bytes(canonical.len())).map_err(SchemaError::NotDraft7)?;
        Ok(Self {
            hash: SchemaHash::of(canonical.as_bytes()),
            private: root.get("private").and_then(Value::as_bool) == Some(true),
            listed: root.get("properties").map(|map| map.members().map(|(name, _)| (name, ())).collect()),
            graph: compile(root, true)?,
            canonical,
        })
    }

    pub fn hash(&self) -> SchemaHash {
        self.hash
    }

    pub fn canonical(&self) -> &str {
        &self.canonical
    }

    pub fn is_private(&self) -> bool {
        self.private
    }

    /// The verdict. A failure holds up to ten short messages, each a JSON pointer into `data` and a cause.
    pub fn validate(&self, data: Value<'_>, budget: &mut Budget) -> Result<(), Vec<String>> {
        validate(&self.graph, data, budget)
    }

    /// The push-only rule: false if the schema has root `properties` and `name` is not listed there.
    pub fn lists_member(&self, name: &str) -> bool {
        self.listed.as_ref().is_none_or(|listed| listed.get(name).is_some())
    }

    /// Whether `data` is an object with a top-level member that is not listed.
    pub fn has_unlisted_members(&self, data: Value<'_>) -> bool {
        self.listed.is_some() && data.members().any(|(name, _)| !self.lists_member(name))
    }
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Schema({})", self.hash)
    }
}

fn check_root(root: Value<'_>) -> Result<(), SchemaError> {
    if root.kind() != Kind::Object {
        return Err(refusal(root, root, "a schema must be a JSON object"));
    }
    if let Some(dialect) = root.get("$schema")
        && dialect.as_str().is_none_or(|uri| uri.strip_suffix('#').unwrap_or(uri) != META_URI)
    {
        return Err(refusal(root, dialect, format_args!("must be \"{META_URI}#\", or be left out")));
    }
    match root.get("private") {
        Some(flag) if flag.kind() != Kind::Bool => Err(refusal(root, flag, "must be true or false")),
        _ => Ok(()),
    }
}
