//! The type that a schema gives a column.

use serde_json::Value;

use super::ColumnType;

/// References may form a loop.
const MOST_STEPS: usize = 200;

/// `None` for a column that the schema's `properties` leave out, whose type is then free to infer.
///
/// Where the schema allows text or says nothing, the column is text: any other choice could differ tomorrow.
pub(super) fn declared_type(schema: &Value, column: &str) -> Option<ColumnType> {
    let Some(properties) = schema.get("properties") else { return Some(ColumnType::Text) };
    let (mut pending, mut names) = (vec![properties.get(column)?], Vec::new());
    for _ in 0..MOST_STEPS {
        let Some(part) = pending.pop() else { break };
        let listed = |keyword: &str| part.get(keyword).and_then(Value::as_array).into_iter().flatten();
        names.extend(listed("type").chain(part.get("type")).filter_map(Value::as_str));
        names.extend(listed("enum").chain(part.get("const")).map(|value| match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            _ => "string",
        }));
        pending.extend(["anyOf", "oneOf", "allOf"].into_iter().flat_map(listed));
        pending
            .extend(part.get("$ref").and_then(|target| schema.pointer(target.as_str()?.strip_prefix('#')?)));
    }
    names.retain(|name| *name != "null");
    Some(if names.is_empty() || names.contains(&"string") {
        ColumnType::Text
    } else if names.iter().all(|name| matches!(*name, "number" | "integer")) {
        ColumnType::Number
    } else if names.iter().all(|name| *name == "boolean") {
        ColumnType::Boolean
    } else {
        ColumnType::Json
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{ColumnType::*, *};

    #[test]
    fn columns_follow_the_schema() {
        let schema = json!({
            "definitions": {"year": {"type": "integer"}, "loop": {"$ref": "#/definitions/loop"}},
            "properties": {
                "a": {"anyOf": [{"$ref": "#/definitions/year"}, {"type": "null"}]},
                "b": {"type": ["number", "string"]},
                "c": {"enum": [true, false]},
                "d": {"type": "array"},
                "e": {"$ref": "#/definitions/loop"},
            },
        });
        let types = ["a", "b", "c", "d", "e", "f"].map(|column| declared_type(&schema, column));
        assert_eq!(types, [Some(Number), Some(Text), Some(Boolean), Some(Json), Some(Text), None]);
        assert_eq!(declared_type(&json!({"type": "object"}), "a"), Some(Text));
    }
}
