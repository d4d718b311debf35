//! A version's files.

use maud::{Markup, html};
use serde::Deserialize;
use underlay_api::shared::{Query, Result};
use underlay_engine::browse::FileFacts;
use underlay_protocol::FileHash;
use underlay_wire::{FilesQuery, ListedFile};

use crate::{
    format::{clip, count, number, size},
    frame::{Frame, Tab},
    layout::Page,
    links::Links,
    widgets::{empty, private, steps, table},
};

const PER_PAGE: usize = 100;

#[derive(Deserialize)]
pub struct Place {
    after: Option<FileHash>,
}

/// With `listed`, it also says how many records refer to each.
pub fn list(links: &Links, files: &[FileFacts], listed: Option<&[ListedFile]>) -> Markup {
    let rows = html! {
        @for (index, file) in files.iter().enumerate() {
            tr.is-private[file.is_private] {
                th scope="row" {
                    @if file.is_withheld {
                        code.long-hash { (file.hash) } " " span.badge.bad { "Withheld" }
                    } @else {
                        a href=(links.file(file.hash)) { code.long-hash { (file.hash) } }
                    }
                    @if file.is_private { " " (private()) }
                }
                td.muted[file.media_type.is_none()] { (clip(file.media_type.as_deref().unwrap_or("unknown"), 60)) }
                td.num { (size(file.size)) }
                @if let Some(listed) = listed.and_then(|listed| listed.get(index)) { td.num { (number(listed.reference_count)) } }
            }
        }
    };
    let headings = ["SHA-256", "Media type", "#Size", "#Records"];
    html! { div.files { (table("Files", &headings[..3 + usize::from(listed.is_some())], rows)) } }
}

pub async fn show(frame: Frame, Query(Place { after }): Query<Place>) -> Result<Page> {
    let Frame { engine, access, links, version: Some(version), .. } = &frame else {
        return Ok(frame.unpublished(Tab::Files));
    };
    let mut listed =
        engine.list_files(access, frame.at(), FilesQuery { after, limit: Some(PER_PAGE as u64 + 1) }).await?;
    let next =
        (listed.len() > PER_PAGE).then(|| links.page("/files").with("after", listed[PER_PAGE - 1].hash));
    listed.truncate(PER_PAGE);
    let files =
        engine.describe_files(access, frame.at(), listed.iter().map(|file| file.hash).collect()).await?;
    let body = html! {
        @if version.file_count == 0 {
            (empty("No files", html! {
                p { "A record attaches a file by naming its hash, as " code { r#"{"$file": "sha256:…"}"# } ". None in this version does." }
            }))
        } @else {
            div.toolbar { p.muted { (count(version.file_count, "file")) ", named by content. Choose one to download it." } }
            (list(links, &files, Some(&listed)))
            (steps(("First", after.map(|_| links.page("/files"))), ("Next", next)))
        }
    };
    Ok(frame.page(Tab::Files, "Files", body))
}
