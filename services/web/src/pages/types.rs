//! Choosing one of a version's types.

use maud::{Markup, html};
use underlay_engine::{Error, Result, browse::TypeOutline};

use crate::{
    format::{clip, number},
    links::Href,
    widgets::{empty, private},
};

/// More types than this go in a menu.
const MAX_CHIPS: usize = 8;

/// The type of this name, or else the first. None if the version has none.
pub fn choose<'a>(types: &'a [TypeOutline], name: Option<&str>) -> Result<Option<&'a TypeOutline>> {
    let Some(name) = name else { return Ok(types.first()) };
    types.iter().find(|kind| kind.slug.as_str() == name).map(Some).ok_or_else(Error::not_found)
}

pub fn none() -> Markup {
    empty("No types", html! { p { "This version has no records and no schemas to show." } })
}

pub fn switch(page: &Href, types: &[TypeOutline], current: &TypeOutline) -> Markup {
    html! {
        @if types.len() <= MAX_CHIPS {
            nav.chips aria-label="Types" {
                @for kind in types {
                    a href=(page.clone().with("type", &kind.slug)) aria-current=[(kind.slug == current.slug).then_some("true")] {
                        bdi { (clip(kind.slug.as_str(), 40)) } span.count { (number(kind.records)) }
                        @if kind.is_private { (private()) }
                    }
                }
            }
        } @else {
            form.find action=(page) {
                select name="type" aria-label="Type" {
                    @for kind in types {
                        option value=(kind.slug) selected[kind.slug == current.slug] {
                            (clip(kind.slug.as_str(), 60)) " (" (number(kind.records)) @if kind.is_private { ", private" } ")"
                        }
                    }
                }
                button { "Show" }
            }
        }
    }
}
