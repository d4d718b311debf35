//! Addresses of pages. Types and ids go in the query, since a browser would resolve an id such as `..` in a path.

use std::fmt::{self, Display};

use underlay_engine::RESERVED_HANDLES;
use underlay_protocol::{CollectionId, FileHash, Semver};
use underlay_wire::Collection;

#[derive(Clone)]
pub struct Href(String);

impl Href {
    /// `path` must need no escaping.
    pub fn to(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.0.push(if self.0.contains('?') { '&' } else { '?' });
        self.0.push_str(name);
        self.0.push('=');
        self.0.extend(form_urlencoded::byte_serialize(value.to_string().as_bytes()));
        self
    }

    pub fn maybe(self, name: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |href, value| href.with(name, value))
    }
}

impl Display for Href {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whether a browser would stay on this server. It reads `\` as `/`, and drops tabs and line ends.
pub fn is_local(target: &str) -> bool {
    target.starts_with('/')
        && !target.starts_with("//")
        && target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}

pub fn is_web(target: &str) -> bool {
    target.split_once("://").is_some_and(|(scheme, _)| {
        scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
    })
}

/// The pages of one collection, at one version or following the latest.
#[derive(Clone)]
pub struct Links {
    base: String,
    pinned: Option<Semver>,
}

impl Links {
    pub fn of(collection: &Collection) -> Self {
        Self::named(collection.owner.handle.as_deref().unwrap_or_default(), &collection.slug, collection.id)
    }

    pub fn named(owner: &str, slug: &str, id: CollectionId) -> Self {
        if owner.is_empty() || RESERVED_HANDLES.contains(&owner) {
            return Self::permanent(id);
        }
        Self { base: format!("/{owner}/{slug}"), pinned: None }
    }

    /// These outlast a change of name.
    pub fn permanent(id: CollectionId) -> Self {
        Self { base: format!("/_/{id}"), pinned: None }
    }

    pub fn at(&self, version: impl Into<Option<Semver>>) -> Self {
        Self { base: self.base.clone(), pinned: version.into() }
    }

    /// A page that is about no one version.
    pub fn common(&self, rest: impl Display) -> Href {
        Href(format!("{}{rest}", self.base))
    }

    pub fn page(&self, rest: &str) -> Href {
        match self.pinned {
            Some(version) => self.common(format_args!("/versions/{version}{rest}")),
            None => self.common(rest),
        }
    }

    pub fn overview(&self) -> Href {
        self.page("")
    }

    pub fn records(&self, slug: impl Display) -> Href {
        self.page("/records").with("type", slug)
    }

    pub fn record(&self, slug: &str, id: &str) -> Href {
        self.page("/record").with("type", slug).with("id", id)
    }

    pub fn schema(&self, slug: impl Display) -> Href {
        self.page("/schemas").with("type", slug)
    }

    pub fn file(&self, hash: FileHash) -> Href {
        self.common(format_args!("/files/{hash}"))
    }

    /// From the version before, unless `from` is added.
    pub fn diff(&self, to: Semver) -> Href {
        self.common("/diff").with("to", to)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_text_comes_back_from_a_query(id in "(?s).*") {
            let href = Href::to("/a").with("type", "T").with("id", &id).to_string();
            prop_assert!(is_local(&href));
            let pairs: Vec<_> = form_urlencoded::parse(&href.as_bytes()["/a?".len()..]).into_owned().collect();
            prop_assert_eq!(pairs, [("type".into(), "T".into()), ("id".into(), id)]);
        }
    }

    #[test]
    fn what_leaves_the_server_is_not_local() {
        for target in ["", "a", "//a.example", "/\\a.example", "/\t/a.example", "https://a.example", " /a"] {
            assert!(!is_local(target), "{target:?}");
        }
    }
}
