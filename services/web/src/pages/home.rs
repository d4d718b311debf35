//! The collections that a visitor may read: all of them, or one owner's.

use axum::extract::State;
use futures::{StreamExt, TryStreamExt, stream};
use maud::{Markup, html};
use serde::Deserialize;
use underlay_api::shared::{Path, Query, Result};
use underlay_engine::{Engine, Error, Locator};
use underlay_protocol::{Handle, Visibility};
use underlay_wire::{Collection, CollectionsQuery, Summary, VersionRef};

use crate::{
    format::{ago, clip, count, size},
    frame::full_name,
    layout::{Page, Visit, content},
    links::{Href, Links},
    widgets::{command, copyable, empty, private, shell, steps},
};

const PER_PAGE: u64 = 25;
const LOOKUPS: usize = 4;

#[derive(Deserialize)]
pub struct Search {
    q: Option<String>,
    page: Option<u32>,
}

async fn latest(engine: &Engine, visit: &Visit, collection: &Collection) -> Result<Option<Summary>> {
    match engine.access(visit.caller.clone(), &Locator::Id(collection.id)).await {
        Ok(access) => Ok(engine.summarize_version(&access, VersionRef::Latest).await?),
        // It was deleted or hidden a moment ago.
        Err(Error::Refused(_)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn entry(visit: &Visit, collection: &Collection, version: Option<&Summary>) -> Markup {
    let name = Some(&collection.name).filter(|name| **name != collection.slug);
    html! {
        li {
            div {
                h2 {
                    a href=(Links::of(collection).overview()) { (full_name(collection)) }
                    @if collection.visibility == Visibility::Private { " " (private()) }
                }
                p.about { @for text in name.into_iter().chain(&collection.description) { span { (clip(text, 200)) } " " } }
            }
            p.facts {
                @if let Some(version) = version {
                    span { b { (count(version.record_count, "record")) } " · " (size(version.total_bytes)) }
                    span { (version.semver) " · " (ago(collection.updated_at, visit.now)) }
                } @else {
                    span { "No version yet" }
                }
            }
        }
    }
}

fn first_steps(visit: &Visit) -> Markup {
    let url = format!("{}/lab/towns", visit.origin);
    let advice = html! {
        p { "Publish the first from a terminal, in the folder where the server was started." }
        ol.steps {
            li { "Store the operator's token." (copyable("the command", shell(&["underlay", "login", &visit.origin]) + " < underlay-data/admin-token")) }
            li { "Take any CSV or JSON file, or make one." (copyable("the command", r"printf 'code,name\n01001,Agawam\n01002,Amherst\n' > towns.csv")) }
            li { "Push it." (command(&["underlay", "push", &url, "towns.csv", "--type", "Town", "--id", "code", "--public"])) }
        }
        @if !visit.is_signed_in() {
            p.aside { "A collection pushed without " code { "--public" } " shows only once you " a href=(visit.sign_in_link()) { "sign in" } "." }
        }
    };
    empty(if visit.is_signed_in() { "No collections yet" } else { "No public collections yet" }, advice)
}

async fn list(engine: &Engine, visit: &Visit, owner: Option<Handle>, search: Search) -> Result<Page> {
    let q = search.q.as_deref().map(str::trim).filter(|q| !q.is_empty());
    let page = u64::from(search.page.unwrap_or(1).max(1));
    let path = Href::to(format!("/{}", owner.as_ref().map_or("", Handle::as_str)));
    let (limit, offset) = (Some(PER_PAGE + 1), Some((page - 1) * PER_PAGE));
    let query = CollectionsQuery { owner: owner.clone(), q: q.map(str::to_owned), limit, offset };
    let mut found = engine.list_collections(&visit.caller, query).await?;
    let has_more = found.len() as u64 > PER_PAGE;
    found.truncate(PER_PAGE as usize);
    // An owner with nothing to show looks like no owner at all.
    if found.is_empty() && (page > 1 || owner.is_some() && q.is_none()) {
        return Err(Error::not_found().into());
    }
    let lookups: Vec<_> = found.iter().map(|collection| latest(engine, visit, collection)).collect();
    let versions: Vec<_> = stream::iter(lookups).buffered(LOOKUPS).try_collect().await?;
    let title = owner.as_ref().map_or("Collections", |owner| {
        found.first().map_or(owner.as_str(), |collection| &collection.owner.name)
    });
    let to = |page| path.clone().maybe("q", q).with("page", page);
    let body = html! {
        div.heading {
            div {
                h1 { (clip(title, 200)) }
                p.muted { @match &owner {
                    Some(owner) => { "Collections published by " (owner) "." },
                    None => "Records, published as immutable and signed versions.",
                } }
            }
            form.find role="search" action=(path) {
                input type="search" name="q" value=[q] placeholder="Name or description" aria-label="Search collections";
                button { "Search" }
            }
        }
        @if !found.is_empty() {
            ul.card.collections {
                @for (collection, version) in found.iter().zip(&versions) { (entry(visit, collection, version.as_ref())) }
            }
            (steps(("Previous", (page > 1).then(|| to(page - 1))), ("Next", has_more.then(|| to(page + 1)))))
        } @else if let Some(q) = q {
            (empty("Nothing matches", html! {
                p { "No collection has “" (clip(q, 80)) "” in its name or description. " a href=(path) { "Show all" } "." }
            }))
        } @else {
            (first_steps(visit))
        }
    };
    Ok(visit.page(title, content(body)))
}

pub async fn show(State(engine): State<Engine>, visit: Visit, Query(search): Query<Search>) -> Result<Page> {
    list(&engine, &visit, None, search).await
}

pub async fn show_owner(
    State(engine): State<Engine>,
    visit: Visit,
    Path(owner): Path<String>,
    Query(search): Query<Search>,
) -> Result<Page> {
    list(&engine, &visit, Some(owner.parse().map_err(|_| Error::not_found())?), search).await
}
