//! What is around every page of a collection: its name, its tabs, and which version is being read.

use axum::{extract::FromRequestParts, http::request::Parts};
use maud::{Markup, html};
use serde::Deserialize;
use underlay_api::shared::{ApiError, Path, Reader, Result};
use underlay_engine::{Access, Engine, Error};
use underlay_protocol::Visibility;
use underlay_wire::{Collection, Summary, VersionRef};

use crate::{
    format::{clip, number},
    layout::{Page, Visit, content},
    links::Links,
    widgets::{command, empty, private},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Overview,
    Records,
    Schemas,
    Files,
    Versions,
    Pushes,
}

pub struct Frame {
    pub engine: Engine,
    pub visit: Visit,
    pub access: Access,
    pub collection: Collection,
    /// The one in the address, or else the latest. None before the first.
    pub version: Option<Summary>,
    pub links: Links,
}

impl FromRequestParts<Engine> for Frame {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self> {
        #[derive(Deserialize)]
        struct VersionPath {
            version: Option<VersionRef>,
        }
        let Path(VersionPath { version: named }) = Path::from_request_parts(parts, engine).await?;
        let Reader(access) = Reader::from_request_parts(parts, engine).await?;
        let (collection, version) = futures::try_join!(
            engine.describe_collection(&access),
            engine.summarize_version(&access, named.unwrap_or_default())
        )?;
        let pinned =
            named.map(|_| version.as_ref().map(|version| version.semver).ok_or_else(Error::not_found));
        Ok(Self {
            engine: engine.clone(),
            visit: Visit::from_request_parts(parts, engine).await?,
            links: Links::of(&collection).at(pinned.transpose()?),
            access,
            collection,
            version,
        })
    }
}

pub fn full_name(collection: &Collection) -> String {
    format!("{}/{}", collection.owner.handle.as_ref().unwrap_or(&collection.owner.name), collection.slug)
}

impl Frame {
    /// By number, so that all of a page is of one version even if another is published meanwhile.
    pub fn at(&self) -> VersionRef {
        self.version.as_ref().map_or(VersionRef::Latest, |version| VersionRef::Semver(version.semver))
    }

    /// What the command line takes.
    pub fn url(&self) -> String {
        format!("{}{}", self.visit.origin, self.links.common(""))
    }

    pub fn is_latest(&self) -> bool {
        let versions = self.version.as_ref().zip(self.collection.head.as_ref());
        versions.is_none_or(|(version, head)| version.semver >= head.semver)
    }

    pub fn may_push(&self) -> bool {
        self.access.clone().publisher().is_ok()
    }

    fn tabs(&self, current: Tab) -> Markup {
        let (links, version) = (&self.links, self.version.as_ref());
        let tabs = [
            (Tab::Overview, "Overview", links.overview(), None),
            (Tab::Records, "Records", links.page("/records"), version.map(|version| version.record_count)),
            (Tab::Schemas, "Schemas", links.page("/schemas"), None),
            (Tab::Files, "Files", links.page("/files"), version.map(|version| version.file_count)),
            (Tab::Versions, "Versions", links.common("/versions"), Some(self.collection.version_count)),
        ];
        let pushes =
            self.access.overseer().ok().map(|_| (Tab::Pushes, "Pushes", links.common("/pushes"), None));
        html! {
            nav.tabs aria-label="Collection" {
                @for (tab, name, href, count) in tabs.into_iter().chain(pushes) {
                    a href=(href) aria-current=[(tab == current).then_some("page")] {
                        (name)
                        @if let Some(count @ 1..) = count { " " span.count { (number(count)) } }
                    }
                }
            }
        }
    }

    pub fn page(&self, tab: Tab, title: &str, body: Markup) -> Page {
        self.document(tab, title, false, body)
    }

    pub fn document(&self, tab: Tab, title: &str, is_live: bool, body: Markup) -> Page {
        let Collection { owner, slug, name, description, visibility, head, .. } = &self.collection;
        let about: Vec<_> = Some(name).filter(|name| *name != slug).into_iter().chain(description).collect();
        let latest = self.links.at(None).overview();
        let body = html! {
            header.masthead {
                div.wrap {
                    div.title {
                        h1 {
                            @match &owner.handle {
                                Some(handle) => a.owner href={ "/" (handle) } { (handle) },
                                None => span.owner { (clip(&owner.name, 64)) },
                            }
                            span.slash { "/" } wbr; a href=(latest) { (slug) }
                        }
                        @if let Some(version) = &self.version { span.badge { (version.semver) } }
                        @if *visibility == Visibility::Private { (private()) }
                    }
                    @if !about.is_empty() {
                        p.about { @for text in about { span { (clip(text, 400)) } " " } }
                    }
                    (self.tabs(tab))
                }
            }
            (content(html! {
                @if let Some(head) = head.as_ref().filter(|_| !self.is_latest()) {
                    p.notice {
                        "This is an earlier version, " (self.at()) ". The latest is "
                        a href=(latest) { (head.semver) } "."
                    }
                }
                (body)
            }))
        };
        let name = full_name(&self.collection);
        let title = if title.is_empty() { name } else { format!("{title} · {name}") };
        self.visit.document(&title, is_live, body)
    }

    /// What every tab shows before the first version.
    pub fn unpublished(&self, tab: Tab) -> Page {
        let advice = html! {
            @if self.may_push() {
                p { "Push a CSV or JSON file to make the first version." }
                (command(&["underlay", "push", &self.url(), "data.csv", "--type", "Row", "--id", "id"]))
            } @else {
                p { "This collection has no version so far." }
            }
        };
        self.page(tab, "", empty("Nothing is published yet", advice))
    }
}
