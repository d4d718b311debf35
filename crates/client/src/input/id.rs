//! Makes a record's id from fields of its data.

use underlay_protocol::{
    MAX_ID_BYTES,
    json::{Kind, Value},
};

use crate::{Cause, Problem, problem::some_of};

/// A member with that very name comes first, since names may hold dots.
fn find<'a>(value: Value<'a>, path: &str) -> Option<Value<'a>> {
    let step = |name: &str| value.get(name).or_else(|| value.items().nth(name.parse().ok()?));
    step(path)
        .or_else(|| path.match_indices('.').find_map(|(dot, _)| find(step(&path[..dot])?, &path[dot + 1..])))
}

/// Several parts are joined with `|`, and a `|` or `\` inside one is escaped, so that no two lists give one id.
pub(super) fn write_id(data: Value<'_>, fields: &[String], id: &mut String) -> Result<(), Problem> {
    id.clear();
    for (index, field) in fields.iter().enumerate() {
        let refuse = |what: &str| Err(Problem::new(Cause::Id, format!("the id field {field:?} {what}")));
        let Some(value) = find(data, field) else {
            return refuse(&format!(
                "is missing or empty; the record has {}",
                some_of(data.members().map(|m| m.0))
            ));
        };
        if index > 0 {
            id.push('|');
        }
        match (value.kind(), value.as_str()) {
            (_, Some("")) => return refuse("is empty"),
            (_, Some(text)) if fields.len() > 1 && text.contains(['|', '\\']) => {
                id.push_str(&text.replace('\\', "\\\\").replace('|', "\\|"))
            }
            (_, Some(text)) => id.push_str(text),
            (Kind::Number, _) if loses_a_zero(value) => {
                return refuse(
                    "is a number that would lose its last zero, as 1.10 becomes 1.1; write it as a string",
                );
            }
            (Kind::Number, _) => value.write_canonical(id),
            (Kind::Null, _) => return refuse("is null"),
            _ => return refuse("is not a string or a number"),
        }
    }
    if id.len() > MAX_ID_BYTES {
        return Err(Problem::new(
            Cause::Id,
            format!("the id is {} bytes, over the limit of {MAX_ID_BYTES}", id.len()),
        ));
    }
    Ok(())
}

/// `1.10` and `1.1` are one number, but rarely one id. `7.0` is how some programs write the integer 7.
fn loses_a_zero(number: Value<'_>) -> bool {
    number.as_literal().is_some_and(|literal| literal.ends_with('0') && literal.contains('.'))
        && number.as_f64().is_some_and(|number| number.fract() != 0.0)
}

#[cfg(test)]
mod tests {
    use underlay_protocol::json::{Rules, Tape};

    use super::*;

    fn id(data: &str, fields: &str) -> Option<String> {
        let (mut tape, mut id) = (Tape::default(), String::new());
        let fields: Vec<_> = fields.split(',').map(str::to_owned).collect();
        write_id(tape.parse(data.as_bytes(), Rules::Pushed).unwrap(), &fields, &mut id).ok().map(|()| id)
    }

    #[test]
    fn ids_come_from_names_paths_and_numbers() {
        assert_eq!(id(r#"{"a":{"b":[7.0]}}"#, "a.b.0").unwrap(), "7");
        assert_eq!(id(r#"{"a":{"b":"path"},"a.b":"name"}"#, "a.b").unwrap(), "name");
        assert_eq!(id(r#"{"a":"x|y"}"#, "a").unwrap(), "x|y");
        for data in [r#"{"a":null}"#, r#"{"a":""}"#, r#"{"a":[1]}"#, r#"{"b":1}"#] {
            assert_eq!(id(data, "a"), None, "{data}");
        }
    }

    #[test]
    fn different_parts_never_join_into_one_id() {
        assert_eq!(id(r#"{"a":"x|y","b":"z"}"#, "a,b").unwrap(), r"x\|y|z");
        assert_eq!(id(r#"{"a":"x","b":"y|z"}"#, "a,b").unwrap(), r"x|y\|z");
        assert_eq!(id(r#"{"a":"x\\","b":2}"#, "a,b").unwrap(), r"x\\|2");
    }
}
