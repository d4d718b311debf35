//! A collection's versions: their size over time, and each one's signed entry.

use maud::{Markup, html};
use serde::Deserialize;
use underlay_api::shared::{Query, Result};
use underlay_protocol::log::{Entry, LogError};
use underlay_wire::{ListQuery, LogQuery, Summary};

use super::diff;
use crate::{
    charts::sizes,
    format::{change, clip, count, moment, number, size},
    frame::{Frame, Tab},
    layout::Page,
    links::Links,
    widgets::pager,
};

const PER_PAGE: u64 = 25;
const CHARTED: u64 = 500;

#[derive(Deserialize)]
pub struct Place {
    page: Option<u64>,
}

fn signature(entry: &Entry, verdict: std::result::Result<(), LogError>) -> Markup {
    html! {
        details.signature {
            summary {
                @match &verdict {
                    Ok(()) => span.good { "Signature checked" },
                    Err(error) => span.bad { "Not verified: " (clip(&error.to_string(), 200)) },
                }
                " · key " code { (clip(entry.key_id(), 32)) }
            }
            dl.fields {
                div { dt { "Version hash" } dd { code { (entry.version_hash) } } }
                div { dt { "Entry " (number(entry.seq)) } dd { code { (entry.hash()) } } }
                @if let Some(previous) = entry.prev { div { dt { "Follows" } dd { code { (previous) } } } }
                div { dt { "Ed25519 signature" } dd { code { (clip(entry.signature(), 100)) } } }
                @if let Some(app) = &entry.app_id { div { dt { "Pushed with" } dd { (clip(app, 200)) } } }
            }
        }
    }
}

fn item(links: &Links, version: &Summary, before: Option<&Summary>, signature: Markup) -> Markup {
    let grown = |of: fn(&Summary) -> u64, spell| {
        before.map(|before| change(of(before), of(version), spell)).unwrap_or_default()
    };
    html! {
        li {
            div {
                h3 {
                    a href=(links.at(version.semver).overview()) { (version.semver) }
                    @if let Some(message) = &version.message { " " span.message { (clip(message, 500)) } }
                }
                p.muted { (moment(&version.created_at)) " · " a href=(links.diff(version.semver)) { "Changes" } }
            }
            p.facts {
                span { b { (count(version.record_count, "record")) } " " span.delta { (grown(|version| version.record_count, number)) } }
                span { (size(version.total_bytes)) " " span.delta { (grown(|version| version.total_bytes, size)) } }
            }
            (signature)
        }
    }
}

pub async fn show(frame: Frame, Query(Place { page }): Query<Place>) -> Result<Page> {
    let Frame { engine, access, links, collection, .. } = &frame;
    let total @ 1.. = collection.version_count else { return Ok(frame.unpublished(Tab::Versions)) };
    let pages = total.div_ceil(PER_PAGE);
    let page = page.unwrap_or(1).clamp(1, pages);
    // One more of each, which the oldest on the page is compared with.
    let (offset, limit) = ((page - 1) * PER_PAGE, Some(PER_PAGE + 1));
    let after = (total - offset).saturating_sub(PER_PAGE + 1);
    let (charted, versions, log) = futures::try_join!(
        engine.list_versions(access, ListQuery { limit: Some(CHARTED), offset: None }),
        engine.list_versions(access, ListQuery { limit, offset: Some(offset) }),
        engine.read_log(access, LogQuery { after: Some(after), limit: Some(total - offset - after) })
    )?;
    let (id, keys) = log.collection.map_or((collection.id, Vec::new()), |info| (info.id, info.keys));
    let entries: Vec<_> = log.entries.iter().rev().collect();
    let body = html! {
        div.stack {
            @if let Some(chart) = sizes::chart(&charted) {
                section {
                    h2 { "Size over time" @if total > CHARTED { span.muted { ", in the last " (CHARTED) " versions" } } }
                    div.card { (chart) }
                }
            }
            section {
                div.toolbar {
                    h2 { (count(total, "version")) }
                    @if let [latest, before, ..] = &charted[..] { (diff::chooser(links, &charted, Some(before.semver), latest.semver)) }
                }
                ol.card.versions {
                    @for (index, (version, entry)) in versions.iter().zip(&entries).enumerate().take(PER_PAGE as usize) {
                        @let previous = entries.get(index + 1).map(|previous| previous.head());
                        (item(links, version, versions.get(index + 1), signature(entry, entry.verify(id, previous.as_ref(), &keys))))
                    }
                }
                (pager(&links.common("/versions"), &[], page, pages))
            }
        }
    };
    Ok(frame.page(Tab::Versions, "Versions", body))
}
