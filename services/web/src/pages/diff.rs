//! What changed between any two versions, field by field.

use std::collections::BTreeSet;

use maud::{Markup, html};
use serde::Deserialize;
use underlay_api::shared::{Query, Result};
use underlay_engine::browse::{Comparison, Content, Outline, Revision};
use underlay_protocol::{Metadata, Semver, json::Tape};
use underlay_repository::task::offload;
use underlay_wire::{ChangeKind, DiffQuery, ListQuery, Summary, VersionRef};

use crate::{
    format::{change, clip, count, number, size},
    frame::{Frame, Tab},
    layout::Page,
    links::Links,
    value::{changes, parse, preview, tree::Tree},
    widgets::{empty, figure, private, steps},
};

const PER_PAGE: u64 = 50;
const SUGGESTED: u64 = 200;
const MAX_SCHEMAS: usize = 20;
/// About the most markup for the data of one added or removed record.
const RECORD_ROOM: usize = 8000;

#[derive(Deserialize)]
pub struct Between {
    from: Option<VersionRef>,
    to: Option<VersionRef>,
    cursor: Option<String>,
}

pub fn badge(kind: ChangeKind) -> Markup {
    match kind {
        ChangeKind::Added => html! { span.badge.good { "Added" } },
        ChangeKind::Updated => html! { span.badge.busy { "Updated" } },
        ChangeKind::Removed => html! { span.badge.bad { "Removed" } },
    }
}

/// Any version can be typed; `recent` ones are suggested.
pub fn chooser(links: &Links, recent: &[Summary], from: Option<Semver>, to: Semver) -> Markup {
    html! {
        form.compare action=(links.common("/diff")) {
            label { "From " input name="from" list="recent" value=[from] autocomplete="off"; }
            label { "to " input name="to" list="recent" value=(to) autocomplete="off" required; }
            datalist id="recent" { @for version in recent.iter().take(SUGGESTED as usize) { option value=(version.semver) {} } }
            button { "Compare" }
        }
    }
}

fn kind<T>(before: &Option<T>, after: &Option<T>) -> ChangeKind {
    match (before, after) {
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Removed,
        _ => ChangeKind::Updated,
    }
}

/// The fields that differ or, with one side only, that side.
fn difference(links: &Links, before: Option<&[u8]>, after: Option<&[u8]>) -> Result<Markup> {
    let (mut old, mut new) = (Tape::default(), Tape::default());
    let before = before.map(|text| parse(&mut old, text)).transpose()?;
    Ok(match (before, after.map(|text| parse(&mut new, text)).transpose()?) {
        (Some(before), Some(after)) => changes::table(before, after),
        (Some(only), None) | (None, Some(only)) => html! {
            details.value { summary { (preview::line(only, 200)) } (Tree::new(links, RECORD_ROOM).show(only, 0)) }
        },
        (None, None) => html! {},
    })
}

fn record(links: &Links, from: Option<Semver>, to: Semver, revision: &Revision) -> Result<Markup> {
    let Revision { slug, id, before, after } = revision;
    let [old, new] = [before, after].map(|side| side.as_ref().and_then(|side| side.data.as_deref()));
    let is_private = [before, after].into_iter().flatten().any(|side| side.is_private);
    let links = links.at(if after.is_some() { Some(to) } else { from });
    Ok(html! {
        li.card {
            h3 {
                (badge(kind(before, after)))
                a href=(links.record(slug, id)) { (clip(id, 200)) }
                span.muted { (clip(slug, 60)) }
                @if is_private { (private()) }
            }
            @if let Some(Content { data: None, .. }) = before { p.aside { "What it held before is withheld for legal reasons." } }
            (difference(&links, old, new)?)
        }
    })
}

/// A schema or the metadata, before and after.
struct Document {
    name: String,
    is_private: bool,
    before: Option<String>,
    after: Option<String>,
}

async fn documents(frame: &Frame, comparison: &Comparison) -> Result<Vec<Document>> {
    let (Frame { engine, access, .. }, mut found) = (frame, Vec::new());
    let Some(from) = &comparison.from else { return Ok(found) };
    let (from, to) = (VersionRef::Semver(from.semver), VersionRef::Semver(comparison.to.semver));
    let (old, new) = futures::try_join!(engine.outline(access, from), engine.outline(access, to))?;
    if comparison.meta.metadata_changed {
        let text = |side: &Outline| Some(side.metadata.as_ref().map_or("{}", Metadata::as_str).to_owned());
        found.push(Document {
            name: "Metadata".into(),
            is_private: false,
            before: text(&old),
            after: text(&new),
        });
    }
    let [olds, news] = [&old, &new]
        .map(|side| BTreeSet::from_iter(side.types.iter().map(|kind| (kind.slug.as_str(), kind.schema))));
    let changed: BTreeSet<_> = olds.symmetric_difference(&news).map(|(slug, _)| *slug).collect();
    for slug in changed.into_iter().take(MAX_SCHEMAS) {
        let [was, is] = [&old, &new].map(|side| side.types.iter().find(|kind| kind.slug.as_str() == slug));
        let mut texts = [None, None];
        for (text, (kind, version)) in texts.iter_mut().zip([(was, from), (is, to)]) {
            if kind.is_some() {
                *text = Some(engine.read_schema(access, version, slug).await?);
            }
        }
        let ([before, after], is_private) = (texts, is.or(was).is_some_and(|kind| kind.is_private));
        found.push(Document { name: format!("Schema of {slug}"), is_private, before, after });
    }
    Ok(found)
}

fn figures(Comparison { from, to, revisions, pagination, meta }: &Comparison, is_first: bool) -> Markup {
    let tally =
        |wanted| number(revisions.iter().filter(|it| kind(&it.before, &it.after) == wanted).count() as u64);
    let total = |name, of: fn(&Summary) -> u64, spell: fn(u64) -> String| {
        figure(
            name,
            html! { (spell(of(to))) " " span.delta { (change(from.as_ref().map_or(0, of), of(to), spell)) } },
        )
    };
    html! {
        dl.card.figures {
            @if is_first && !pagination.has_more {
                (figure("Added", tally(ChangeKind::Added)))
                (figure("Updated", tally(ChangeKind::Updated)))
                (figure("Removed", tally(ChangeKind::Removed)))
            }
            (total("Records", |version| version.record_count, number))
            (total("Size", |version| version.total_bytes, size))
            @if meta.files_added + meta.files_removed > 0 {
                (figure("Files", format!("+{} −{}", number(meta.files_added), number(meta.files_removed))))
            }
        }
    }
}

fn list(links: &Links, comparison: &Comparison, documents: &[Document]) -> Result<Markup> {
    let (from, to) = (comparison.from.as_ref().map(|from| from.semver), comparison.to.semver);
    Ok(html! {
        @for Document { name, is_private, before, after } in documents {
            li.card {
                h3 { (badge(kind(before, after))) span { (clip(name, 200)) } @if *is_private { (private()) } }
                (difference(links, before.as_ref().map(String::as_bytes), after.as_ref().map(String::as_bytes))?)
            }
        }
        @for revision in &comparison.revisions { (record(links, from, to, revision)?) }
    })
}

pub async fn show(frame: Frame, Query(Between { from, to, cursor }): Query<Between>) -> Result<Page> {
    let Frame { engine, access, links, version: Some(_), .. } = &frame else {
        return Ok(frame.unpublished(Tab::Versions));
    };
    let is_first = cursor.is_none();
    let (comparison, recent) = futures::try_join!(
        engine.compare(access, to.unwrap_or_default(), DiffQuery { from, limit: Some(PER_PAGE), cursor }),
        engine.list_versions(access, ListQuery { limit: Some(SUGGESTED), offset: None })
    )?;
    let documents = if is_first { documents(&frame, &comparison).await? } else { Vec::new() };
    let (from, to) = (comparison.from.as_ref().map(|from| from.semver), comparison.to.semver);
    let title = from.map_or(format!("Everything in {to}"), |from| format!("{from} → {to}"));
    let start = links.diff(to).maybe("from", from);
    let next = comparison.pagination.next_cursor.as_ref().map(|cursor| start.clone().with("cursor", cursor));
    let head = html! {
        div.toolbar {
            div.subject {
                h2 { (title) }
                @if let Some(message) = &comparison.to.message { p.message.muted { (clip(message, 300)) } }
            }
            (chooser(links, &recent, from, to))
        }
        (figures(&comparison, is_first))
        @if next.is_some() && is_first {
            p.muted { "The first " (count(comparison.revisions.len() as u64, "changed record")) ", by type and id. More follow." }
        }
    };
    let own_links = links.clone();
    let list = offload(move || list(&own_links, &comparison, &documents)).await?;
    let body = html! {
        div.stack.close {
            (head)
            @if list.0.is_empty() {
                (empty("No records differ", html! { p { "These versions have the same records, schemas and metadata, as far as you may read them." } }))
            } @else {
                ol.diff { (list) }
            }
        }
        (steps(("First", (!is_first).then_some(start)), ("Next", next)))
    };
    Ok(frame.page(Tab::Versions, &title, body))
}
