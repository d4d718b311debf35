//! Turns a schema into a graph, refusing it if any part breaks a rule.
//!
//! The meta-schema does not look under `$defs` or unknown keywords, though `$ref` can lead there. So a keyword
//! may still have a value of the wrong kind here, and is then ignored.

use std::collections::BTreeMap;

use foldhash::HashMap;
use underlay_protocol::json::{Kind, Rules, Tape, Value};

use crate::{
    SchemaError,
    constants::Constants,
    document::{Documents, META_TEXT, Subschema},
    format::Format,
    node::{Check, Graph, Member, Members, Node, NodeId, PatternId, Relation, Scalar, Types},
    pattern::{self, Allowance, Pattern},
    place::excerpt,
};

pub(crate) fn compile(root: Value<'_>, assert_formats: bool) -> Result<Graph, SchemaError> {
    let mut tape = Tape::default();
    let mut compiler = Compiler { assert_formats, ..Compiler::default() };
    let root = compiler.documents.add(root)?;
    compiler.documents.add(tape.parse(META_TEXT.as_bytes(), Rules::Stored)?)?;
    // Unused parts are never compiled, but the rules cover them too.
    compiler.documents.objects.iter().try_for_each(|&object| compiler.check_rules(object))?;
    let root = compiler.id(root);
    // A queue rather than recursion, since a chain of references can be thousands long.
    let mut nodes = Vec::new();
    while let Some(&next) = compiler.queue.get(nodes.len()) {
        nodes.push(compiler.node(next)?);
    }
    skip_aliases(&mut nodes);
    Ok(Graph { root, nodes, patterns: compiler.patterns })
}

/// Points each node that only stands for another at the end of its chain, so that chains cost no depth.
fn skip_aliases(nodes: &mut [Node]) {
    let alias = |node: &Node| match node.checks[..] {
        [Check::Also(target)] if node.types == Types::ALL => Some(target),
        _ => None,
    };
    // Each round at least doubles how far an alias reaches. A cycle stays a cycle.
    for _ in 0..=nodes.len().ilog2() {
        for index in 0..nodes.len() {
            if let Some(further) = alias(&nodes[index]).and_then(|next| alias(&nodes[next.0 as usize])) {
                nodes[index].checks[0] = Check::Also(further);
            }
        }
    }
}

#[derive(Default)]
struct Compiler<'a> {
    documents: Documents<'a>,
    assert_formats: bool,
    /// The subschemas in use, by node.
    queue: Vec<Subschema<'a>>,
    ids: HashMap<(usize, usize), NodeId>,
    patterns: Vec<Pattern>,
    pattern_ids: HashMap<&'a str, PatternId>,
    allowance: Allowance,
}

impl<'a> Compiler<'a> {
    fn check_rules(&self, at: Subschema<'a>) -> Result<(), SchemaError> {
        let map = |keyword| at.value.get(keyword).into_iter().flat_map(Value::named_members);
        for (_, property) in map("properties") {
            if property.get("private").and_then(Value::as_bool) == Some(true) {
                let cause = "a property cannot be private; make the record or the whole type private instead";
                return Err(self.documents.refusal(at, property, cause));
            }
        }
        for source in map("patternProperties").map(|(name, _)| name).chain(at.value.get("pattern")) {
            let checked = pattern::check(source.as_str().unwrap_or_default());
            checked.map_err(|error| self.documents.refusal(at, source, error))?;
        }
        self.target(at).map(drop)
    }

    /// Where the subschema's `$ref` leads, if it has one.
    fn target(&self, at: Subschema<'a>) -> Result<Option<Subschema<'a>>, SchemaError> {
        let Some(keyword) = at.value.get("$ref") else { return Ok(None) };
        let Some(reference) = keyword.as_str() else { return Ok(None) };
        self.documents.resolve(at, reference).map(Some).ok_or_else(|| {
            let cause =
                format!("{:?} names no schema in this document; nothing is fetched", excerpt(reference));
            self.documents.refusal(at, keyword, cause)
        })
    }

    fn id(&mut self, schema: Subschema<'a>) -> NodeId {
        *self.ids.entry(schema.key()).or_insert_with(|| {
            self.queue.push(schema);
            NodeId(self.queue.len() as u32 - 1)
        })
    }

    fn child(&mut self, at: Subschema<'a>, value: Value<'a>) -> NodeId {
        self.id(self.documents.child(at, value))
    }

    fn children(&mut self, at: Subschema<'a>, list: Value<'a>) -> Box<[NodeId]> {
        list.items().map(|item| self.child(at, item)).collect()
    }

    fn keyword(&mut self, at: Subschema<'a>, name: &str) -> Option<NodeId> {
        at.value.get(name).map(|value| self.child(at, value))
    }

    fn pattern(&mut self, at: Subschema<'a>, source: Value<'a>) -> Result<PatternId, SchemaError> {
        let text = source.as_str().unwrap_or_default();
        if let Some(&id) = self.pattern_ids.get(text) {
            return Ok(id);
        }
        let id = PatternId(self.patterns.len() as u32);
        let compiled = Pattern::new(text, &mut self.allowance);
        self.patterns.push(compiled.map_err(|error| self.documents.refusal(at, source, error))?);
        self.pattern_ids.insert(text, id);
        Ok(id)
    }

    fn node(&mut self, at: Subschema<'a>) -> Result<Node, SchemaError> {
        let types = match at.value.get("type") {
            Some(names) if matches!(names.kind(), Kind::String | Kind::Array) => {
                names.items().chain([names]).filter_map(Value::as_str).map(Types::named).collect()
            }
            _ if at.value.as_bool() == Some(false) => Types::NONE,
            _ => Types::ALL,
        };
        // Cheap checks go first, so that a branch of `anyOf` that does not apply is soon dropped.
        let mut checks = Vec::new();
        for (keyword, value) in at.value.members() {
            checks.extend(self.scalar(at, keyword, value)?.map(Check::Scalar));
        }
        checks.extend(self.members(at)?);
        checks.extend(self.target(at)?.map(|target| Check::Also(self.id(target))));
        for (keyword, value) in at.value.members() {
            self.applicator(at, keyword, value, &mut checks);
        }
        checks.shrink_to_fit();
        Ok(Node { types, checks })
    }

    fn scalar(
        &mut self,
        at: Subschema<'a>,
        keyword: &str,
        value: Value<'a>,
    ) -> Result<Option<Scalar>, SchemaError> {
        let bound = |relation| value.as_f64().map(|limit| Scalar::Bound(relation, limit));
        let size = |kind, relation| value.as_f64().map(|limit| Scalar::Size(kind, relation, limit));
        Ok(match (keyword, value.kind()) {
            ("const", _) => Some(Scalar::Among(Constants::new(value, [value].into_iter()).into())),
            ("enum", Kind::Array) => Some(Scalar::Among(Constants::new(value, value.items()).into())),
            ("minimum", _) => bound(Relation::AtLeast),
            ("maximum", _) => bound(Relation::AtMost),
            ("exclusiveMinimum", _) => bound(Relation::Above),
            ("exclusiveMaximum", _) => bound(Relation::Below),
            ("multipleOf", _) => value.as_f64().map(Scalar::MultipleOf),
            ("minLength", _) => size(Kind::String, Relation::AtLeast),
            ("maxLength", _) => size(Kind::String, Relation::AtMost),
            ("minItems", _) => size(Kind::Array, Relation::AtLeast),
            ("maxItems", _) => size(Kind::Array, Relation::AtMost),
            ("minProperties", _) => size(Kind::Object, Relation::AtLeast),
            ("maxProperties", _) => size(Kind::Object, Relation::AtMost),
            ("pattern", Kind::String) => Some(Scalar::Pattern(self.pattern(at, value)?)),
            ("format", _) if self.assert_formats => {
                value.as_str().and_then(Format::named).map(Scalar::Format)
            }
            ("uniqueItems", _) if value.as_bool() == Some(true) => Some(Scalar::UniqueItems),
            _ => None,
        })
    }

    fn members(&mut self, at: Subschema<'a>) -> Result<Option<Check>, SchemaError> {
        let mut named = BTreeMap::<&str, Member>::new();
        for (name, value) in at.value.get("properties").into_iter().flat_map(Value::members) {
            named.entry(name).or_default().schema = Some(self.child(at, value));
        }
        for name in at.value.get("required").into_iter().flat_map(strings) {
            named.entry(name).or_default().required = true;
        }
        let patterned = at.value.get("patternProperties").into_iter().flat_map(Value::named_members);
        let patterned: Box<[_]> = patterned
            .map(|(source, value)| Ok((self.pattern(at, source)?, self.child(at, value))))
            .collect::<Result<_, SchemaError>>()?;
        let additional = self.keyword(at, "additionalProperties");
        if named.is_empty() && patterned.is_empty() && additional.is_none() {
            return Ok(None);
        }
        let required =
            named.iter().filter(|(_, member)| member.required).map(|(&name, _)| name.into()).collect();
        let members = Members { named: named.into_iter().collect(), patterned, additional, required };
        Ok(Some(Check::Members(members.into())))
    }

    fn applicator(&mut self, at: Subschema<'a>, keyword: &str, value: Value<'a>, checks: &mut Vec<Check>) {
        match (keyword, value.kind()) {
            ("items", Kind::Array) => {
                let leading = self.children(at, value);
                checks.push(Check::Items { leading, rest: self.keyword(at, "additionalItems") });
            }
            ("items", _) => {
                checks.push(Check::Items { leading: [].into(), rest: Some(self.child(at, value)) })
            }
            ("contains", Kind::Object | Kind::Bool) => checks.push(Check::Contains(self.child(at, value))),
            ("propertyNames", _) => checks.push(Check::PropertyNames(self.child(at, value))),
            ("dependencies", _) => checks.extend(value.members().map(|(name, needs)| match needs.kind() {
                Kind::Array => {
                    Check::Scalar(Scalar::Requires(name.into(), strings(needs).map(Box::from).collect()))
                }
                _ => Check::IfPresent(name.into(), self.child(at, needs)),
            })),
            ("allOf", _) => checks.extend(self.children(at, value).into_iter().map(Check::Also)),
            ("anyOf", Kind::Array) => checks.push(Check::AnyOf(self.children(at, value))),
            ("oneOf", Kind::Array) => checks.push(Check::OneOf(self.children(at, value))),
            ("not", Kind::Object | Kind::Bool) => checks.push(Check::Not(self.child(at, value))),
            ("if", Kind::Object | Kind::Bool) => {
                let (then, otherwise) = (self.keyword(at, "then"), self.keyword(at, "else"));
                if then.or(otherwise).is_some() {
                    checks.push(Check::If { condition: self.child(at, value), then, otherwise });
                }
            }
            _ => {}
        }
    }
}

fn strings(list: Value<'_>) -> impl Iterator<Item = &str> {
    list.items().filter_map(Value::as_str)
}
