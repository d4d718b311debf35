//! Which fields a table of records shows, and in what order. A stored schema lists its fields alphabetically,
//! which would bury the telling ones.

use std::collections::BTreeSet;

use underlay_protocol::json::{Kind, Value};

use crate::value::is_container;

const MAX_COLUMNS: usize = 40;
/// How many fields are weighed: of the schema, and of each record.
const MAX_CANDIDATES: usize = 200;
const HEADLINES: [&str; 3] = ["name", "title", "label"];

pub struct Column<'a> {
    pub name: &'a str,
    pub description: Option<&'a str>,
    pub is_numeric: bool,
}

pub struct Columns<'a> {
    pub shown: Vec<Column<'a>>,
    /// A field that only repeats the ids. It lends its name to their column.
    pub id_field: Option<&'a str>,
    /// Some fields that these rows have did not fit.
    pub is_partial: bool,
}

fn is_headline(name: &str) -> bool {
    HEADLINES.iter().any(|headline| name.eq_ignore_ascii_case(headline))
}

/// What a record calls itself, if that is plain text.
pub fn headline(data: Value<'_>) -> Option<&str> {
    let mut named = data.members().filter(|(name, _)| is_headline(name));
    named.find_map(|(_, value)| value.items().next().unwrap_or(value).as_str())
}

fn has_objects(value: Value<'_>) -> bool {
    value.kind() == Kind::Object || value.items().next().is_some_and(is_container)
}

/// The schema's fields that any of the rows has, then those that it does not list.
pub fn choose<'a>(schema: Value<'a>, rows: &[(&str, Value<'a>)]) -> Columns<'a> {
    let properties = schema.get("properties");
    let required: BTreeSet<_> =
        schema.get("required").into_iter().flat_map(Value::items).filter_map(Value::as_str).collect();
    let objects = properties.into_iter().chain(rows.iter().map(|(_, data)| *data));
    let names: BTreeSet<_> =
        objects.flat_map(|object| object.members().take(MAX_CANDIDATES)).map(|(name, _)| name).collect();
    let repeats_id = |name: &&str| {
        let is_id = |id, value: Value<'_>| value.as_str().or(value.as_literal()) == Some(id);
        !rows.is_empty()
            && rows.iter().all(|(id, data)| data.get(name).is_some_and(|value| is_id(*id, value)))
    };
    let id_field = names.iter().copied().find(repeats_id);
    let weigh = |name: &'a str| {
        let values = rows.iter().filter_map(|(_, data)| data.get(name));
        let values: Vec<_> = values.filter(|value| value.kind() != Kind::Null).collect();
        let listed = properties.and_then(|properties| properties.get(name));
        let order = (
            !is_headline(name),
            listed.is_none(),
            !required.contains(name),
            values.iter().any(|value| has_objects(*value)),
            values.len() * 2 < rows.len(),
            values.iter().any(|value| value.as_str().is_some_and(crate::links::is_web)),
            name.to_lowercase(),
        );
        let column = Column {
            name,
            description: listed.and_then(|listed| listed.get("description")?.as_str()),
            is_numeric: values.iter().all(|value| value.kind() == Kind::Number),
        };
        (!values.is_empty()).then_some((order, column))
    };
    let mut columns: Vec<_> =
        names.into_iter().filter(|name| Some(*name) != id_field).filter_map(weigh).collect();
    columns.sort_by(|a, b| a.0.cmp(&b.0));
    let is_partial = columns.len() > MAX_COLUMNS;
    Columns {
        shown: columns.into_iter().take(MAX_COLUMNS).map(|(_, column)| column).collect(),
        id_field,
        is_partial,
    }
}
