//! One type's records, as a table.

use maud::{Markup, html};
use serde::Deserialize;
use underlay_api::shared::{Query, Result};
use underlay_engine::browse::{Row, Rows, Start};
use underlay_protocol::json::{Kind, Tape};
use underlay_repository::task::compute;

use super::{columns, types};
use crate::{
    format::{clip, number, size},
    frame::{Frame, Tab},
    layout::Page,
    links::Links,
    value::{parse, preview},
    widgets::{empty, pager, private},
};

const PER_PAGE: u64 = 50;
/// Below this, a page is laid out where it is, rather than queueing for a thread behind a commit.
const PROMPT_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Place {
    #[serde(rename = "type")]
    slug: Option<String>,
    page: Option<u64>,
    id: Option<String>,
}

fn grid(links: &Links, slug: &str, schema: &str, rows: &[Row], found: Option<usize>) -> Result<Markup> {
    let (mut schema_tape, mut tapes) =
        (Tape::default(), Vec::from_iter(rows.iter().map(|_| Tape::default())));
    let schema = parse(&mut schema_tape, schema.as_bytes())?;
    let values = rows
        .iter()
        .zip(&mut tapes)
        .map(|(row, tape)| row.data.as_ref().map(|data| parse(tape, data)).transpose());
    let values = values.collect::<underlay_engine::Result<Vec<_>>>()?;
    let read: Vec<_> =
        rows.iter().zip(&values).filter_map(|(row, value)| Some((row.id.as_str(), (*value)?))).collect();
    let columns = columns::choose(schema, &read);
    let width = columns.shown.len().max(1);
    Ok(html! {
        div.scroll.records role="region" aria-label="Records" tabindex="0" {
            table {
                thead { tr {
                    th scope="col" { (clip(columns.id_field.unwrap_or("id"), 40)) }
                    @for column in &columns.shown {
                        th.num[column.is_numeric] scope="col" title=[column.description.map(|text| clip(text, 300))] { (clip(column.name, 40)) }
                    }
                    @if columns.shown.is_empty() { th scope="col" { "data" } }
                } }
                tbody { @for (index, (row, value)) in rows.iter().zip(&values).enumerate() {
                    tr.is-private[row.is_private] id=[(found == Some(index)).then_some("found")] {
                        th scope="row" {
                            @if row.is_private { (private()) " " }
                            a href=(links.record(slug, &row.id)) { (clip(&row.id, 80)) }
                        }
                        @match value {
                            None => td.muted colspan=(width) { "A large record, of " (size(row.size)) ". Open it to read it." },
                            Some(data) if data.kind() != Kind::Object || columns.shown.is_empty() => {
                                td colspan=(width) { (preview::line(*data, 200)) }
                            },
                            Some(data) => { @for column in &columns.shown {
                                @match data.get(column.name) {
                                    Some(value) => (preview::cell(value, links)),
                                    None => td {},
                                }
                            } },
                        }
                    }
                } }
            }
        }
        @if columns.is_partial { p.aside { "These records have more fields than fit here. Open one to see them all." } }
    })
}

pub async fn show(frame: Frame, Query(place): Query<Place>) -> Result<Page> {
    let Frame { engine, access, links, version: Some(_), .. } = &frame else {
        return Ok(frame.unpublished(Tab::Records));
    };
    let outline = engine.outline(access, frame.at()).await?;
    let Some(kind) = types::choose(&outline.types, place.slug.as_deref())? else {
        return Ok(frame.page(Tab::Records, "Records", types::none()));
    };
    let (slug, path) = (kind.slug.as_str(), links.page("/records"));
    let start = place.id.as_deref().map_or(Start::Page(place.page.unwrap_or(1)), Start::Id);
    let (Rows { rows, page, total }, schema) = futures::try_join!(
        engine.rows(access, frame.at(), slug, start, PER_PAGE),
        engine.read_schema(access, frame.at(), slug)
    )?;
    let found = place.id.as_ref().and_then(|id| rows.iter().position(|row| row.id >= *id));
    let missing = place.id.as_ref().filter(|id| found.is_none_or(|at| rows[at].id != **id));
    let (first, shown) = ((page - 1) * PER_PAGE, rows.len() as u64);
    let bytes = schema.len() + rows.iter().flat_map(|row| &row.data).map(Vec::len).sum::<usize>();
    let (own_links, own_slug) = (links.clone(), slug.to_owned());
    let grid = compute(bytes.saturating_sub(PROMPT_BYTES), move || {
        grid(&own_links, &own_slug, &schema, &rows, found)
    })
    .await?;
    let body = html! {
        div.toolbar {
            (types::switch(&path, &outline.types, kind))
            form.find role="search" action={ (path) "#found" } {
                input type="hidden" name="type" value=(slug);
                input type="search" name="id" value=[&place.id] placeholder="An id, or its start" aria-label="Jump to an id" required;
                button { "Jump" }
            }
        }
        @if total == 0 {
            (empty("No records", html! { p { "This type has a " a href=(links.schema(slug)) { "schema" } ", but no records to show in this version." } }))
        } @else {
            @if let Some(id) = missing {
                p.notice role="status" {
                    "No record has the id “" (clip(id, 80)) "”. "
                    @if found.is_some() { "The next one after it is highlighted." } @else { "It would come after the last." }
                }
            }
            (grid)
            div.toolbar.below {
                p.muted { (number(first + 1)) "–" (number(first + shown)) " of " (number(total)) }
                (pager(&path, &[("type", slug)], page, total.div_ceil(PER_PAGE)))
            }
        }
    };
    Ok(frame.page(Tab::Records, slug, body))
}
