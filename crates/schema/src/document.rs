//! Finds the subschemas of a document and their identifiers, and resolves `$ref` among them.

use std::{rc::Rc, sync::LazyLock};

use foldhash::HashMap;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use referencing::{Uri, uri};
use underlay_protocol::json::{Kind, Value};

use crate::{SchemaError, place::refusal};

pub(crate) const META_URI: &str = "http://json-schema.org/draft-07/schema";
pub(crate) static META_TEXT: LazyLock<String> = LazyLock::new(|| referencing::meta::DRAFT7.to_string());
const DEFAULT_BASE: &str = "https://schema.underlay.invalid/";

/// Each relative `$id` copies its base, so an unbounded one would make memory quadratic.
const MAX_URI_BYTES: usize = 2048;

/// Characters that authors write in identifiers although a URI cannot hold them.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// An index into `Documents::resources`.
type Resource = usize;

/// A value that may be read as a schema, with what its references are relative to.
#[derive(Clone, Copy)]
pub(crate) struct Subschema<'a> {
    pub value: Value<'a>,
    document: usize,
    resource: Resource,
}

impl Subschema<'_> {
    /// Tells this subschema from every other.
    pub fn key(&self) -> (usize, usize) {
        (self.document, self.value.position())
    }
}

/// A schema, and the meta-schema beside it.
#[derive(Default)]
pub(crate) struct Documents<'a> {
    resources: Vec<Rc<Uri<String>>>,
    by_uri: HashMap<Rc<Uri<String>>, Resource>,
    /// By resource and anchor; a resource's root has the empty anchor. The flag is `standard` of `visit`.
    named: HashMap<(Resource, String), (Subschema<'a>, bool)>,
    /// The subschemas whose `$id` changes the base.
    rebased: HashMap<(usize, usize), Resource>,
    /// Every object outside the keywords that hold data.
    pub objects: Vec<Subschema<'a>>,
    roots: Vec<Value<'a>>,
}

impl<'a> Documents<'a> {
    /// Adds a document. Identifiers that an earlier one has taken stay with it.
    pub fn add(&mut self, root: Value<'a>) -> Result<Subschema<'a>, SchemaError> {
        let base = uri::from_str(DEFAULT_BASE).expect("the default base is a URI");
        let top = Subschema { value: root, document: self.roots.len(), resource: self.intern(base) };
        self.roots.push(root);
        self.visit(top, true)?;
        let rebased = self.child(top, root);
        self.name(top.resource, "", rebased, true);
        Ok(rebased)
    }

    /// `value`, which lies directly inside `parent`, as a subschema.
    pub fn child(&self, parent: Subschema<'a>, value: Value<'a>) -> Subschema<'a> {
        let child = Subschema { value, ..parent };
        Subschema { resource: self.rebased.get(&child.key()).copied().unwrap_or(parent.resource), ..child }
    }

    /// What `reference` names, seen from the subschema `from`.
    pub fn resolve(&self, from: Subschema<'a>, reference: &str) -> Option<Subschema<'a>> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let resource = if address.is_empty() {
            from.resource
        } else {
            *self.by_uri.get(&self.absolute(from, address)?)?
        };
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        let named = |anchor: &str| self.named.get(&(resource, anchor.to_owned())).map(|&(found, _)| found);
        let Some(pointer) = fragment.strip_prefix('/') else { return named(&fragment) };
        let found = pointer.split('/').try_fold(named("")?, |at, segment| {
            let member = at.value.get(&segment.replace("~1", "/").replace("~0", "~"));
            let item = || at.value.items().nth(referencing::parse_index(segment)?);
            Some(self.child(at, member.or_else(item)?))
        });
        found.filter(|found| matches!(found.value.kind(), Kind::Object | Kind::Bool))
    }

    pub fn refusal(
        &self,
        within: Subschema<'a>,
        at: Value<'a>,
        cause: impl std::fmt::Display,
    ) -> SchemaError {
        refusal(self.roots[within.document], at, cause)
    }

    fn absolute(&self, from: Subschema<'a>, address: &str) -> Option<Uri<String>> {
        let address = utf8_percent_encode(address, ESCAPED).to_string();
        let resolved = uri::resolve_against(&Uri::borrow(&self.resources[from.resource]), &address).ok()?;
        (resolved.as_str().len() <= MAX_URI_BYTES).then_some(resolved)
    }

    fn intern(&mut self, uri: Uri<String>) -> Resource {
        *self.by_uri.entry(Rc::new(uri)).or_insert_with_key(|uri| {
            self.resources.push(Rc::clone(uri));
            self.resources.len() - 1
        })
    }

    fn name(&mut self, resource: Resource, anchor: &str, schema: Subschema<'a>, standard: bool) {
        let holder = self.named.entry((resource, anchor.to_owned())).or_insert((schema, standard));
        if standard && !holder.1 {
            *holder = (schema, standard);
        }
    }

    /// `standard` is false below an unknown keyword, where an identifier yields to one in a real subschema.
    fn visit(&mut self, mut at: Subschema<'a>, standard: bool) -> Result<(), SchemaError> {
        if at.value.kind() == Kind::Object {
            self.identify(&mut at, standard)?;
            self.objects.push(at);
        }
        let inner = |value| Subschema { value, ..at };
        at.value.items().try_for_each(|item| self.visit(inner(item), standard))?;
        for (keyword, value) in at.value.members() {
            match keyword {
                "const" | "enum" | "default" | "examples" => {}
                "properties" | "patternProperties" | "definitions" | "$defs" | "dependencies" => {
                    value.members().try_for_each(|(_, member)| self.visit(inner(member), standard))?;
                }
                "items"
                | "additionalItems"
                | "contains"
                | "additionalProperties"
                | "propertyNames"
                | "allOf"
                | "anyOf"
                | "oneOf"
                | "not"
                | "if"
                | "then"
                | "else" => self.visit(inner(value), standard)?,
                _ => self.visit(inner(value), false)?,
            }
        }
        Ok(())
    }

    fn identify(&mut self, at: &mut Subschema<'a>, standard: bool) -> Result<(), SchemaError> {
        let text = |keyword| at.value.get(keyword).and_then(Value::as_str).unwrap_or_default();
        let (id, anchor) = (text("$id"), text("$anchor"));
        let (address, fragment) = id.split_once('#').unwrap_or((id, ""));
        if !address.is_empty() {
            if let Some(uri) = self.absolute(*at, address) {
                at.resource = self.intern(uri);
                self.rebased.insert(at.key(), at.resource);
                self.name(at.resource, "", *at, standard);
            } else if standard {
                let cause = format_args!("$id must resolve to a URI of at most {MAX_URI_BYTES} bytes");
                return Err(self.refusal(*at, at.value, cause));
            }
        }
        for anchor in [&*percent_decode_str(fragment).decode_utf8_lossy(), anchor] {
            if !anchor.is_empty() {
                self.name(at.resource, anchor, *at, standard);
            }
        }
        Ok(())
    }
}
