//! One type's schema: its fields as a table, and all of it as JSON.

use maud::{Markup, html};
use serde::Deserialize;
use underlay_api::shared::{Query, Result};
use underlay_engine::Error;
use underlay_protocol::json::{Tape, Value};
use underlay_repository::task::compute;

use super::types;
use crate::{
    format::{clip, count},
    frame::{Frame, Tab},
    layout::Page,
    value::{parse, preview},
    widgets::{command, copyable, empty, table},
};

const MAX_FIELDS: usize = 500;
const MAX_JSON_CHARS: usize = 200_000;
/// The keywords that have a column, or rows, of their own.
const SHOWN_ELSEWHERE: [&str; 6] = ["description", "items", "properties", "required", "title", "type"];

#[derive(Deserialize)]
pub struct Which {
    #[serde(rename = "type")]
    slug: Option<String>,
}

struct Field<'a> {
    /// What leads to it, as in `author[].`.
    parents: String,
    name: &'a str,
    schema: Value<'a>,
    is_required: bool,
}

/// Depth first. It stops one past `MAX_FIELDS`.
fn gather<'a>(schema: Value<'a>, parents: &str, fields: &mut Vec<Field<'a>>) {
    if let Some(items) = schema.get("items") {
        gather(items, &format!("{}[].", parents.trim_end_matches('.')), fields);
    }
    for (name, member) in schema.get("properties").into_iter().flat_map(Value::members) {
        if fields.len() > MAX_FIELDS {
            return;
        }
        let is_required =
            schema.get("required").is_some_and(|names| names.items().any(|it| it.as_str() == Some(name)));
        fields.push(Field { parents: parents.into(), name, schema: member, is_required });
        gather(member, &format!("{parents}{}.", clip(name, 40)), fields);
    }
}

/// "string", "array of number", "string or null".
fn kind(schema: Value<'_>) -> String {
    let named = match schema.get("type") {
        Some(named) => preview::line(named, 80).replace(", ", " or "),
        None if schema.as_bool() == Some(false) => "not allowed".into(),
        None if rules(schema).next().is_some() => "see notes".into(),
        None => "any".into(),
    };
    match schema.get("items").filter(|items| items.get("type").is_some()) {
        Some(items) => format!("{named} of {}", kind(items)),
        None => named,
    }
}

fn rules(schema: Value<'_>) -> impl Iterator<Item = (&str, Value<'_>)> {
    schema.members().filter(|(keyword, _)| !SHOWN_ELSEWHERE.contains(keyword))
}

fn note(schema: Value<'_>) -> Option<&str> {
    schema.get("description").or(schema.get("title"))?.as_str()
}

fn row(Field { parents, name, schema, is_required }: &Field<'_>) -> Markup {
    html! {
        tr.nested[!parents.is_empty()] {
            th scope="row" { code { span.muted { (clip(parents, 120)) } (clip(name, 80)) } }
            td { (kind(*schema)) @if *is_required { " " span.badge { "required" } } }
            td.wraps {
                @if let Some(note) = note(*schema) { p { (clip(note, 400)) } }
                @for (keyword, value) in rules(*schema).take(8) { span.rule { (clip(keyword, 40)) " " code { (preview::line(value, 120)) } } " " }
            }
        }
    }
}

fn describe(text: &str) -> Result<Markup> {
    let (mut tape, mut fields) = (Tape::default(), Vec::new());
    let schema = parse(&mut tape, text.as_bytes())?;
    gather(schema, "", &mut fields);
    let laid_out =
        serde_json::from_str::<serde_json::Value>(text).map_err(|error| Error::Bug(error.to_string()))?;
    Ok(html! {
        @if let Some(note) = note(schema) { p { (clip(note, 2000)) } }
        @if fields.is_empty() {
            (empty("No fields are listed", html! { p { "The schema below is all that is asked of these records." } }))
        } @else {
            div.schema { (table("Fields", &["Field", "Type", "Notes"], html! { @for field in fields.iter().take(MAX_FIELDS) { (row(field)) } })) }
            @if fields.len() > MAX_FIELDS { p.aside { "Only the first " (MAX_FIELDS) " fields are listed." } }
        }
        details open[fields.is_empty()] {
            summary { "As JSON Schema" }
            pre tabindex="0" { (clip(&format!("{laid_out:#}"), MAX_JSON_CHARS)) }
        }
    })
}

pub async fn show(frame: Frame, Query(which): Query<Which>) -> Result<Page> {
    let Frame { engine, access, links, version: Some(_), .. } = &frame else {
        return Ok(frame.unpublished(Tab::Schemas));
    };
    let outline = engine.outline(access, frame.at()).await?;
    let Some(kind) = types::choose(&outline.types, which.slug.as_deref())? else {
        return Ok(frame.page(Tab::Schemas, "Schemas", types::none()));
    };
    let text = engine.read_schema(access, frame.at(), kind.slug.as_str()).await?;
    let described = compute(text.len(), move || describe(&text)).await?;
    let body = html! {
        div.toolbar { (types::switch(&links.page("/schemas"), &outline.types, kind)) }
        div.split {
            div.stack { (described) }
            aside.stack {
                section {
                    h2 { "Records" }
                    p { a href=(links.records(&kind.slug)) { (count(kind.records, "record")) } " checked against this schema" }
                }
                section { h2 { "Hash" } (copyable("the schema's hash", kind.schema)) }
                section {
                    h2 { "Get the schemas" }
                    (command(&["underlay", "show", &frame.url(), &frame.at().to_string(), "--schemas"]))
                }
            }
        }
    };
    Ok(frame.page(Tab::Schemas, &format!("Schema of {}", kind.slug), body))
}
