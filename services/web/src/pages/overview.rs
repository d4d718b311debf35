//! A version's front page: its types and README, and how to get and cite it.

use maud::{Markup, html};
use underlay_api::shared::Result;
use underlay_engine::browse::TypeOutline;
use underlay_protocol::{Metadata, Visibility, json::Tape};
use underlay_repository::task::compute;
use underlay_wire::Summary;

use crate::{
    format::{clip, moment, number, size, spell_time},
    frame::{Frame, Tab},
    layout::Page,
    links::Links,
    markdown,
    value::{parse, tree::Tree},
    widgets::{command, copyable, figure, private, table},
};

const MAX_README_BYTES: usize = 256 << 10;
const MAX_TYPES: usize = 200;
const METADATA_ROOM: usize = 40_000;

fn types(links: &Links, types: &[TypeOutline]) -> Markup {
    let rows = html! {
        @for kind in types.iter().take(MAX_TYPES) {
            tr {
                th.wraps scope="row" {
                    a href=(links.records(&kind.slug)) { (clip(kind.slug.as_str(), 128)) } " "
                    @if kind.is_private {
                        (private())
                    } @else if kind.private_records > 0 {
                        span.badge.private { (number(kind.private_records)) " private" }
                    }
                }
                td.num { (number(kind.records)) }
                td.num { (size(kind.bytes)) }
                td.num { a href=(links.schema(&kind.slug)) { "View" } }
            }
        }
    };
    html! {
        (table("Types", &["Type", "#Records", "#Size", "#Schema"], rows))
        @if types.len() > MAX_TYPES {
            p.aside { "These are the first of " a href=(links.page("/records")) { (number(types.len() as u64)) " types" } "." }
        }
    }
}

/// The README, and whatever else the metadata says.
fn about(links: &Links, metadata: &Metadata) -> Result<Markup> {
    let (mut tape, mut rest_tape, mut rest) = (Tape::default(), Tape::default(), String::new());
    let metadata = parse(&mut tape, metadata.as_str().as_bytes())?;
    let readme = metadata.get("readme").and_then(|readme| readme.as_str());
    metadata.write_members(|name| name != "readme" || readme.is_none(), &mut rest);
    let rest = parse(&mut rest_tape, rest.as_bytes())?;
    Ok(html! {
        @if let Some(readme) = readme.filter(|readme| !readme.trim().is_empty()) {
            article.card.prose aria-label="README" { (markdown::render(&readme[..readme.floor_char_boundary(MAX_README_BYTES)])) }
            @if readme.len() > MAX_README_BYTES { p.aside { "The README goes on. The download has all of it." } }
        }
        @if rest.members().len() > 0 {
            section { h2 { "Metadata" } div.card.value { (Tree::new(links, METADATA_ROOM).show(rest, 0)) } }
        }
    })
}

fn sidebar(frame: &Frame, version: &Summary) -> Markup {
    let Frame { collection, links, visit, .. } = frame;
    let (url, semver) = (frame.url(), version.semver.to_string());
    let link = format!("{}{}", visit.origin, Links::permanent(collection.id).at(version.semver).overview());
    let year = version.created_at.parse().map_or("n.d.".into(), |time| spell_time(time, "%Y"));
    let (author, title) = (clip(&collection.owner.name, 200), clip(&collection.name, 200));
    // A folder that starts with a hyphen would be taken for a flag.
    let folder = format!("{}{}", if collection.slug.starts_with('-') { "./" } else { "" }, collection.slug);
    html! {
        section {
            h2 { @if frame.is_latest() { "Latest version" } @else { "This version" } }
            p { b { (semver) } span.muted { " · " (moment(&version.created_at)) } }
            @if let Some(message) = &version.message { p.message { (clip(message, 300)) } }
            @if let Some(base) = version.base_semver { p { a href=(links.diff(version.semver)) { "Changes since " (base) } } }
            (copyable("the version's hash", version.hash))
        }
        section {
            h2 { "Get the data" }
            p { a.button.primary rel="nofollow" href=(links.common("/export").with("version", &semver)) { "Download " (semver) " (.tar.gz)" } }
            @if collection.visibility == Visibility::Private {
                p.aside { "Store your token for the command line" }
                (command(&["underlay", "login", &visit.origin]))
            }
            p.aside { "Clone every version, verified" }
            (command(&["underlay", "clone", &url, &folder]))
            p.aside { "Download this one as JSON lines" }
            (command(&["underlay", "export", &url, &folder, "--at", &semver]))
        }
        section {
            h2 { "Cite" }
            p.aside { "This " a href=(link) rel="bookmark" { "permanent link" } " always names " (semver) ", even after a rename." }
            (copyable("the citation", format_args!("{author} ({year}). {title}, {semver} [Data set]. {link}")))
        }
    }
}

pub async fn show(frame: Frame) -> Result<Page> {
    let Some(version) = &frame.version else { return Ok(frame.unpublished(Tab::Overview)) };
    let outline = frame.engine.outline(&frame.access, frame.at()).await?;
    let links = frame.links.clone();
    let about = match outline.metadata {
        Some(metadata) => compute(metadata.as_str().len(), move || about(&links, &metadata)).await?,
        None => html! {},
    };
    let body = html! {
        div.split {
            div.stack {
                dl.card.figures {
                    (figure("Records", number(version.record_count)))
                    (figure("Size", size(version.total_bytes)))
                    (figure("Types", number(outline.types.len() as u64)))
                    (figure("Files", number(version.file_count)))
                }
                @if !outline.types.is_empty() { (types(&frame.links, &outline.types)) }
            }
            aside.stack { (sidebar(&frame, version)) }
            div.stack {
                @if !about.0.is_empty() {
                    (about)
                } @else if frame.may_push() && frame.is_latest() {
                    section {
                        h2 { "No README yet" }
                        p.muted { "Say what the data is, where it came from and how it may be used." }
                        (command(&["underlay", "push", &frame.url(), "--readme", "README.md"]))
                    }
                }
            }
        }
    };
    Ok(frame.page(Tab::Overview, "", body))
}
