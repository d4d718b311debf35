//! The schema dialect, tested through the crate's public interface.

mod formats;
mod hostile;
mod keywords;
mod patterns;
mod rules;
mod shared;

use serde_json::Value;
use underlay_protocol::json::{Rules, Tape};
use underlay_schema::{Budget, Schema, SchemaError};

fn compile(schema: &Value) -> Result<Schema, SchemaError> {
    Schema::compile(&schema.to_string(), Rules::Pushed)
}

/// The messages for a JSON text, under the budget that its size earns; none if it is valid.
fn messages_for_text(schema: &Schema, data: &str) -> Vec<String> {
    let mut tape = Tape::default();
    let value = tape.parse(data.as_bytes(), Rules::Stored).expect("test data is JSON");
    let verdict = schema.validate(value, &mut Budget::for_bytes(data.len()));
    assert_ne!(verdict, Err(Vec::new()), "a failure has a message");
    verdict.err().unwrap_or_default()
}

fn messages(schema: &Value, data: &Value) -> Vec<String> {
    messages_for_text(&compile(schema).expect("the schema compiles"), &data.to_string())
}

/// The verdict, which must not come from a limit.
fn accepts(schema: &Value, data: &Value) -> bool {
    let messages = messages(schema, data);
    assert!(
        !messages.iter().any(|text| text.contains("simplify") || text.contains("look for")),
        "{messages:?}"
    );
    messages.is_empty()
}
