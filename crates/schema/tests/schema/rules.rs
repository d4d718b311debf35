//! Which schemas are refused, and what a compiled one says about itself.

use serde_json::json;
use underlay_protocol::{
    Code, SchemaHash,
    json::{Rules, Tape},
};
use underlay_schema::{Schema, SchemaError};

use crate::compile;

#[test]
fn a_refusal_names_the_place_and_the_cause() {
    for (schema, expected) in [
        (json!(true), "(root): a schema must be a JSON object"),
        (json!({"$schema": "http://json-schema.org/draft-04/schema#"}), "/$schema: must be"),
        (json!({"private": 1}), "/private: must be true or false"),
        (json!({"items": {"minLength": -1}}), "/items: matches no schema in anyOf"),
        (json!({"properties": {"a": {"minLength": -1}}}), "/properties/a/minLength: must be at least 0"),
        (
            json!({"$defs": {"enum": {"properties": {"a/b": {"private": true}}}}}),
            "/$defs/enum/properties/a~1b: a prop",
        ),
        (
            json!({"x-extra": [{"properties": {"a": {"private": true}}}]}),
            "/x-extra/0/properties/a: a property",
        ),
        (
            json!({"properties": {"default": {"pattern": "("}}}),
            "/properties/default/pattern: not an ECMAScript",
        ),
        (json!({"patternProperties": {"\\-": {}}}), "/patternProperties/\\-: not an ECMAScript"),
        (json!({"pattern": "😀".repeat(129)}), "/pattern: a pattern is at most 256"),
        (
            json!({"definitions": {"unused": {"$ref": "#/nowhere"}}}),
            "/definitions/unused/$ref: \"#/nowhere\" names no",
        ),
        (json!({"$ref": "#/title", "title": "text"}), "/$ref: \"#/title\" names no schema"),
        (json!({"$ref": "elsewhere.json"}), "nothing is fetched"),
        (json!({"$ref": "#/const", "const": {"pattern": "["}}), "/const/pattern: not an ECMAScript"),
        (json!({"not": {"$id": "a".repeat(2048)}}), "/not: $id must resolve to a URI of at most 2048 bytes"),
    ] {
        let error = compile(&schema).unwrap_err().to_string();
        assert!(error.contains(expected), "{schema}: {error}");
    }
}

#[test]
fn data_keywords_and_names_that_look_like_keywords_break_no_rule() {
    let bad = json!({"pattern": "(", "$ref": "gone", "properties": {"a": {"private": true}}});
    for schema in [
        json!({"const": bad, "enum": [bad], "default": bad, "examples": [bad]}),
        json!({"properties": {"pattern": {}, "$ref": {}, "private": true, "properties": {"items": {"private": true}}}}),
        json!({"$defs": {"odd": {"type": 7, "minimum": "x"}}, "$ref": "#/$defs/odd"}),
        json!({"pattern": "😀".repeat(128)}),
    ] {
        assert_eq!(compile(&schema).err(), None, "{schema}");
    }
}

#[test]
fn the_size_limit_is_on_the_canonical_form() {
    let text =
        |bytes: usize| format!("{{ \"title\" : \"{}\" }}", "x".repeat(bytes - r#"{"title":""}"#.len()));
    assert_eq!(Schema::compile(&text(262_144), Rules::Pushed).unwrap().canonical().len(), 262_144);
    assert_eq!(Schema::compile(&text(262_145), Rules::Pushed).unwrap_err(), SchemaError::TooLarge(262_145));
}

#[test]
fn a_pushed_schema_compiles_again_from_its_stored_form() {
    let pushed = Schema::compile(r#"{"private": true, "maximum": 1e20}"#, Rules::Pushed).unwrap();
    assert_eq!(pushed.canonical(), r#"{"maximum":100000000000000000000,"private":true}"#);
    assert_eq!(pushed.hash(), SchemaHash::of(pushed.canonical().as_bytes()));
    assert!(pushed.is_private());
    assert!(!compile(&json!({"private": false})).unwrap().is_private());
    assert_eq!(Schema::compile(pushed.canonical(), Rules::Stored).unwrap().hash(), pushed.hash());
    let refused = Schema::compile(pushed.canonical(), Rules::Pushed);
    assert!(matches!(refused, Err(SchemaError::Text(error)) if error.code == Code::UnsafeInteger));
}

#[test]
fn only_root_properties_list_members() {
    let unlisted = |schema, data: &str| {
        let mut tape = Tape::default();
        compile(&schema).unwrap().has_unlisted_members(tape.parse(data.as_bytes(), Rules::Pushed).unwrap())
    };
    let schema = json!({"properties": {"a": {}}, "required": ["b"], "patternProperties": {"c": {}}});
    assert!(!unlisted(schema.clone(), r#"{"a":{"z":1}}"#));
    assert!(!unlisted(schema.clone(), r#"[{"z":1}]"#));
    assert!(unlisted(schema.clone(), r#"{"b":1}"#));
    assert!(unlisted(schema, r#"{"c":1}"#));
    assert!(unlisted(json!({"properties": {}}), r#"{"a":1}"#));
    assert!(!unlisted(json!({"allOf": [{"properties": {}}]}), r#"{"a":1}"#));
}

#[test]
fn names_that_differ_in_any_one_byte_are_told_apart() {
    for length in 1..40 {
        let name = "a".repeat(length);
        let schema = compile(&json!({"properties": {&name: {}}})).unwrap();
        assert!(schema.lists_member(&name));
        assert!((0..length).all(|at| !schema.lists_member(&format!("{}b{}", &name[..at], &name[at + 1..]))));
    }
}

#[test]
fn threads_share_a_schema() {
    let schema = compile(&json!({"pattern": "^a"})).unwrap();
    let elsewhere =
        std::thread::scope(|scope| scope.spawn(|| crate::messages_for_text(&schema, "\"b\"")).join());
    assert_eq!(elsewhere.unwrap(), ["(root): must match the pattern ^a"]);
}
