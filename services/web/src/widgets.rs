//! Small pieces that several pages use.

use std::fmt::Display;

use maud::{Markup, Render, html};

use crate::{format::number, links::Href};

pub fn private() -> Markup {
    html! { span.badge.private { "Private" } }
}

/// Says that a page keeps itself up to date or, if the script cannot reach the server, that it does not.
pub fn live() -> Markup {
    html! { p.live { span { "Live" } span { "Reconnecting" } } }
}

/// Text to copy. The script shows the button.
pub fn copyable(label: &str, text: impl Display) -> Markup {
    html! {
        div.copy {
            // A long address breaks after a slash, rather than inside a name.
            code { @for (index, part) in text.to_string().split_inclusive('/').enumerate() { @if index > 2 { wbr; } (part) } }
            button type="button" hidden data-copy aria-label={ "Copy " (label) } { "Copy" }
        }
    }
}

/// A shell command to copy. Each word stays one word, whatever it holds.
pub fn command(words: &[&str]) -> Markup {
    copyable("the command", shell(words))
}

pub fn shell(words: &[&str]) -> String {
    shlex::try_join(words.iter().copied()).unwrap_or_default()
}

/// The start of a hash, with all of it as a tooltip.
pub fn short_hash(hash: impl Display) -> Markup {
    let hash = hash.to_string();
    let digits = hash.rsplit(':').next().unwrap_or_default();
    html! { code.hash title=(hash) { (digits.get(..12).unwrap_or(digits)) } }
}

pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { div.empty { h2 { (title) } (advice) } }
}

/// A table that scrolls sideways where it is too wide, by keyboard too. A heading that starts with `#` is over
/// numbers.
pub fn table(label: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr { @for heading in headings {
                    th.num[heading.starts_with('#')] scope="col" { (heading.trim_start_matches('#')) }
                } } }
                tbody { (rows) }
            }
        }
    }
}

/// One of the figures in a `dl.figures`.
pub fn figure(name: &str, value: impl Render) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

fn step(label: &str, rel: Option<&str>, href: Option<Href>) -> Markup {
    html! {
        @match href {
            Some(href) => a.button rel=[rel] href=(href) { (label) },
            None => span.button aria-disabled="true" { (label) },
        }
    }
}

/// Links to the pages on either side, if there are any.
pub fn steps(back: (&str, Option<Href>), on: (&str, Option<Href>)) -> Markup {
    html! {
        @if back.1.is_some() || on.1.is_some() {
            nav.pager aria-label="Pages" { (step(back.0, Some("prev"), back.1)) (step(on.0, Some("next"), on.1)) }
        }
    }
}

/// Numbered pages, with a box to go to any. `kept` is the rest of the query.
pub fn pager(path: &Href, kept: &[(&str, &str)], page: u64, pages: u64) -> Markup {
    let base = kept.iter().fold(path.clone(), |href, (name, value)| href.with(name, value));
    let to = |target: u64| {
        (target != page && (1..=pages).contains(&target)).then(|| base.clone().with("page", target))
    };
    html! {
        @if pages > 1 {
            nav.pager aria-label="Pages" {
                (step("First", None, to(1)))
                (step("Previous", Some("prev"), to(page - 1)))
                form action=(path) {
                    @for (name, value) in kept { input type="hidden" name=(name) value=(value); }
                    label { "Page " input type="number" name="page" min="1" max=(pages) value=(page) required; }
                    " of " (number(pages))
                }
                (step("Next", Some("next"), to(page + 1)))
                (step("Last", None, to(pages)))
            }
        }
    }
}
