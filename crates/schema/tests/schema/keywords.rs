//! Verdicts and messages, above all where the dialect departs from draft-07.

use serde_json::json;

use crate::{accepts, compile, messages, messages_for_text};

#[test]
fn each_keyword_passes_one_value_and_explains_another() {
    for (schema, good, bad, message) in [
        (
            json!({"type": ["integer", "null"]}),
            json!(1.0),
            json!(1.5),
            "(root): must be integer or null, not number",
        ),
        (
            json!({"enum": ["a", {"b": [1]}]}),
            json!({"b": [1.0]}),
            json!("1"),
            r#"(root): is not an allowed value: ["a",{"b":[1]}]"#,
        ),
        (json!({"const": 0}), json!(-0.0), json!(false), "(root): is not an allowed value: 0"),
        (json!({"minimum": 1}), json!(1), json!(0.5), "(root): must be at least 1"),
        (json!({"exclusiveMaximum": 1e21}), json!("x"), json!(1e21), "(root): must be less than 1e+21"),
        (json!({"multipleOf": 0.1}), json!(0.3), json!(0.35), "(root): must be a multiple of 0.1"),
        (json!({"maxLength": 1}), json!("😀"), json!("ab"), "(root): must have at most 1 character"),
        (json!({"minItems": 2}), json!({}), json!([1]), "(root): must have at least 2 items"),
        (json!({"maxProperties": 0}), json!([1]), json!({"a": 1}), "(root): must have at most 0 members"),
        (
            json!({"uniqueItems": true}),
            json!([1, "1", [1]]),
            json!([[1], 2, [1.0]]),
            "(root): must not have two equal items",
        ),
        (
            json!({"items": [{}], "additionalItems": false}),
            json!([1]),
            json!([1, 2]),
            "/1: is not allowed by the schema",
        ),
        (
            json!({"contains": {"const": 1}}),
            json!([0, 1]),
            json!([]),
            "(root): has no item that matches the schema in contains",
        ),
        (json!({"required": ["a"]}), json!(1), json!({}), "(root): lacks the required member \"a\""),
        (
            json!({"dependencies": {"a": ["b"]}}),
            json!({"b": 1}),
            json!({"a": 1}),
            "(root): lacks the required member \"b\", which goes with \"a\"",
        ),
        (
            json!({"dependencies": {"a": false}}),
            json!({}),
            json!({"a": 1}),
            "(root): is not allowed by the schema",
        ),
        (
            json!({"patternProperties": {"^x": {}}, "additionalProperties": false}),
            json!({"x1": 1}),
            json!({"~/": 1}),
            "/~0~1: is not allowed by the schema",
        ),
        (
            json!({"propertyNames": {"maxLength": 1}}),
            json!({"a": 1}),
            json!({"a": 1, "bc": {"d": 1}}),
            "/bc: has a name that propertyNames does not allow",
        ),
        (
            json!({"anyOf": [{"const": 1}, {"const": 2}]}),
            json!(2),
            json!(3),
            "(root): matches no schema in anyOf",
        ),
        (
            json!({"oneOf": [{}, {"const": 2}]}),
            json!(1),
            json!(2),
            "(root): matches more than one schema in oneOf",
        ),
        (json!({"not": {"const": 1}}), json!(2), json!(1), "(root): must not match the schema in not"),
        (
            json!({"if": {"minimum": 0}, "then": {}, "else": {"maximum": -9}}),
            json!(0),
            json!(-1),
            "(root): must be at most -9",
        ),
    ] {
        assert!(accepts(&schema, &good), "{schema}");
        assert_eq!(messages(&schema, &bad), [message]);
    }
}

#[test]
fn references_resolve_by_pointer_identifier_and_anchor() {
    let definitions = json!({
        "List<T> é": {"type": "string"},
        "anchored": {"$anchor": "here", "type": "string"},
        "legacy": {"$id": "#there", "type": "string"},
        "nested": {"$id": "dir/a.json", "$ref": "b.json", "$defs": {"inner": {"$ref": "#/x"}}, "x": {"type": "string"}},
        "sibling": {"$id": "dir/b.json", "type": "string"},
    });
    for reference in [
        "#/$defs/List<T> é",
        "#/$defs/List%3CT%3E%20%C3%A9",
        "#here",
        "https://schema.underlay.invalid/#there",
        "dir/../dir/a.json",
        "#/$defs/nested/$defs/inner",
        "http://json-schema.org/draft-07/schema#/properties/title",
    ] {
        let schema = json!({"$defs": definitions, "$ref": reference, "minLength": 1});
        assert!(accepts(&schema, &json!("a")), "{reference}");
        assert!(!accepts(&schema, &json!(1)), "{reference}");
        assert!(!accepts(&schema, &json!("")), "keywords beside {reference} apply");
    }
}

#[test]
fn keywords_and_formats_outside_the_dialect_are_ignored() {
    let schema = json!({"contentEncoding": "base64", "format": "iri", "prefixItems": [false], "unevaluatedProperties": false});
    assert!([json!("% %"), json!([1]), json!({"a": 1})].iter().all(|data| accepts(&schema, data)));
}

#[test]
fn multiple_of_keeps_the_sign_of_the_remainder() {
    assert!(accepts(&json!({"multipleOf": 1}), &json!(3.0000001)));
    assert!(!accepts(&json!({"multipleOf": 1}), &json!(3.0000002)));
    assert!(!accepts(&json!({"multipleOf": 0.1}), &json!(-0.3)));
}

#[test]
fn pointers_are_right_whatever_the_order_of_members() {
    let schema = compile(&json!({"additionalProperties": {"items": {"required": ["k"]}}})).unwrap();
    let found = messages_for_text(&schema, r#"{"z":[{"k":[1]},{}],"a":[{}]}"#);
    assert_eq!(found, ["/a/0: lacks the required member \"k\"", "/z/1: lacks the required member \"k\""]);
}

#[test]
fn messages_are_few_and_short() {
    let long = "é".repeat(50_000);
    let schema = json!({"additionalProperties": {"items": {"const": long}}});
    let found = messages(&schema, &json!({"a": vec![1; 5], long: vec![1; 100]}));
    assert!((6..=10).contains(&found.len()) && found.iter().all(|message| message.chars().count() < 500));
    assert_eq!(messages(&json!({"items": false}), &json!(vec![1; 100])).len(), 10);
}
