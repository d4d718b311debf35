//! One record: its data, hash, files and history.

use axum::{
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    },
    response::IntoResponse,
};
use maud::{Markup, html};
use serde::Deserialize;
use underlay_api::shared::{Query, Result};
use underlay_engine::Error;
use underlay_protocol::{
    FileHash,
    json::Tape,
    record::{self, Key},
};
use underlay_repository::task::compute;
use underlay_wire::{ChangeKind, History, Record};

use super::{columns, diff, files};
use crate::{
    format::{clip, count, moment, number, size},
    frame::{Frame, Tab},
    layout::Page,
    links::Links,
    value::{
        parse,
        tree::{Tree, part},
    },
    widgets::{command, copyable, empty, private},
};

/// About the most markup that a record's data becomes.
const ROOM: usize = 200_000;
const MAX_FILES: usize = 50;
const MAX_HISTORY: usize = 100;

#[derive(Deserialize)]
pub struct Which {
    #[serde(rename = "type")]
    slug: String,
    id: String,
    /// A part of the data: the position of each child on the way down, with dots between.
    at: Option<String>,
    /// How many of that part's children or characters to pass over.
    skip: Option<u32>,
}

/// The data, or the part of it that was asked for, and the files that it refers to.
fn data(links: &Links, found: &Record, at: Vec<usize>, skip: usize) -> Result<(Markup, Vec<FileHash>)> {
    let mut tape = Tape::default();
    let data = parse(&mut tape, found.data.get().as_bytes())?;
    let (value, path) = part(data, &at).ok_or_else(Error::not_found)?;
    let page = links.record(&found.slug, &found.id);
    let shown = html! {
        @if let Some(headline) = columns::headline(data).filter(|headline| *headline != found.id) {
            p.headline.message { (clip(headline, 300)) }
        }
        @if !at.is_empty() || skip > 0 {
            p.notice {
                "This is " @if at.is_empty() { "the data" } @else { code { (path.0) } }
                @if skip > 0 { ", without its first " (number(skip as u64)) }
                ". " a href=(page) { "Back to the whole record" } "."
            }
        }
        div.card.value { (Tree::new(links, ROOM).zooming(page, at).show(value, skip)) }
    };
    let key = Key { id: &found.id, slug: &found.slug };
    Ok((shown, record::Record { key, data, private: found.private }.files()))
}

fn history(links: &Links, History { slug, id, changes, truncated }: &History) -> Markup {
    html! {
        section {
            h2 { "History" }
            ol.history { @for entry in changes.iter().rev().take(MAX_HISTORY) {
                li {
                    (diff::badge(entry.change))
                    @if entry.change == ChangeKind::Removed {
                        b { (entry.semver) }
                    } @else {
                        a href=(links.at(entry.semver).record(slug, id)) { (entry.semver) }
                    }
                    span.muted { (moment(&entry.created_at)) }
                }
            } }
            @if *truncated || changes.len() > MAX_HISTORY { p.aside { "Earlier changes are not listed." } }
        }
    }
}

async fn present(frame: &Frame, found: Record, which: &Which) -> Result<(Markup, Markup)> {
    let at =
        which.at.iter().flat_map(|at| at.split('.')).map(str::parse).collect::<std::result::Result<_, _>>();
    let at = at.map_err(|_| Error::refused(400, "\"at\" must be numbers with dots between them"))?;
    let (Which { slug, id, .. }, version) = (which, frame.at().to_string());
    let (hash, bytes, skip) = (found.hash, found.data.get().len(), which.skip.unwrap_or(0) as usize);
    let links = frame.links.clone();
    let (data, mut hashes) = compute(bytes, move || data(&links, &found, at, skip)).await?;
    let unlisted = hashes.drain(hashes.len().min(MAX_FILES)..).len();
    let files = frame.engine.describe_files(&frame.access, frame.at(), hashes).await?;
    let main = html! {
        div { (data) }
        @if !files.is_empty() {
            section {
                h2 { "Files" }
                (files::list(&frame.links, &files, None))
                @if unlisted > 0 { p.aside { "It refers to " (count(unlisted as u64, "more file")) "." } }
            }
        }
    };
    let url = frame.url();
    let mut words = vec!["underlay", "get", "--at", &version, &url];
    words.extend([slug, id].iter().any(|word| word.starts_with('-')).then_some("--"));
    words.extend([slug.as_str(), id]);
    let aside = html! {
        section { h2 { "Hash" } (copyable("the record's hash", hash)) }
        section {
            h2 { "Get this record" }
            p { a.button href=(frame.links.page("/record.json").with("type", slug).with("id", id)) { "Download JSON (" (size(bytes as u64)) ")" } }
            // No argument can hold a NUL, and other controls act on a terminal when they are pasted.
            @if !id.contains(char::is_control) { (command(&words)) }
        }
    };
    Ok((main, aside))
}

pub async fn show(frame: Frame, Query(which): Query<Which>) -> Result<(StatusCode, Page)> {
    let (Frame { engine, access, links, .. }, Which { slug, id, .. }) = (&frame, &which);
    let (found, past) = futures::join!(
        engine.read_record(access, frame.at(), slug, id),
        engine.history(access, slug.clone(), id.clone())
    );
    let (past, is_private) = (past?, found.as_ref().is_ok_and(|found| found.private));
    let absent = |title, text: String| (empty(title, html! { p { (text) } }), html! {});
    let (status, (main, aside)) = match found {
        Ok(found) => (StatusCode::OK, present(&frame, found, &which).await?),
        Err(Error::Refused(refusal)) if refusal.status_code == 451 => {
            (StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS, absent("Withheld", refusal.error + "."))
        }
        Err(Error::Refused(refusal)) if refusal.status_code == 404 => {
            let text =
                format!("{} has no such record. Its history leads to the versions that do.", frame.at());
            (StatusCode::NOT_FOUND, absent("Not in this version", text))
        }
        Err(error) => return Err(error.into()),
    };
    let body = html! {
        div.subject {
            p { a href={ (links.records(slug).with("id", id)) "#found" } { "← " bdi { (clip(slug, 128)) } " records" } }
            h2 { bdi { (clip(id, 1024)) } @if is_private { " " (private()) } }
        }
        div.split {
            div.stack { (main) }
            aside.stack { (aside) (history(links, &past)) }
        }
    };
    Ok((status, frame.page(Tab::Records, id, body)))
}

pub async fn download(frame: Frame, Query(which): Query<Which>) -> Result<impl IntoResponse> {
    let found = frame.engine.read_record(&frame.access, frame.at(), &which.slug, &which.id).await?;
    let headers = [
        (CONTENT_TYPE, "application/json".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{}.json\"", found.hash)),
    ];
    Ok((headers, axum::Json(found)))
}
