//! Schemas, patterns and formats must not panic, and the pattern engines must agree.
//!
//! An input is a schema or a pattern, then a line end, then the data.
#![no_main]

use std::sync::LazyLock;

use serde_json::json;
use underlay_protocol::json::{Rules, Tape};
use underlay_schema::{Budget, Schema};

static FORMATS: LazyLock<Schema> = LazyLock::new(|| {
    let names = "date time date-time iso-time iso-date-time duration uri uri-reference uri-template url email \
                 hostname ipv4 ipv6 regex uuid json-pointer json-pointer-uri-fragment relative-json-pointer byte";
    let branches: Vec<_> =
        names.split(' ').map(|name| json!({"if": {"format": name}, "then": true})).collect();
    Schema::compile(&json!({"allOf": branches}).to_string(), Rules::Pushed).expect("a schema")
});

/// None if the data is not JSON, or a limit left it without a verdict.
fn verdict(schema: &Schema, data: &str) -> Option<bool> {
    let mut tape = Tape::default();
    let data = tape.parse(data.as_bytes(), Rules::Pushed).ok()?;
    let Err(messages) = schema.validate(data, &mut Budget::for_bytes(0)) else { return Some(true) };
    assert!((1..=10).contains(&messages.len()));
    (!messages.iter().any(|message| message.contains("simplify"))).then_some(false)
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (source, data) = input.split_once('\n').unwrap_or((input, ""));
    if let Ok(schema) = Schema::compile(source, Rules::Pushed) {
        verdict(&schema, data);
        assert_eq!(
            Schema::compile(schema.canonical(), Rules::Stored).map(|again| again.hash()),
            Ok(schema.hash())
        );
    }
    let string = json!(data).to_string();
    assert_eq!(verdict(&FORMATS, &string), Some(true));
    let matches = |pattern: &str| {
        verdict(&Schema::compile(&json!({"pattern": pattern}).to_string(), Rules::Pushed).ok()?, &string)
    };
    if let Some(expected) = matches(source) {
        // Each tail matches the empty string, but moves the pattern to another engine.
        for tail in ["(?=)", r"(?<tail>)\k<tail>"] {
            assert_ne!(matches(&format!("{source}{tail}")), Some(!expected));
        }
    }
});
