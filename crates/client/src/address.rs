//! The addresses of servers and collections.

use std::{fmt, str::FromStr};

use underlay_protocol::{ParseError, text_type};
use url::{Host, Url};

/// A server: scheme, host and port. A token belongs to one of these.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin(Url);

impl Origin {
    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            Some(Host::Domain(name)) => name == "localhost",
            None => false,
        }
    }

    pub fn is_tls(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub fn collection(&self, owner: &str, slug: &str) -> CollectionUrl {
        CollectionUrl { origin: self.clone(), owner: owner.to_owned(), slug: slug.to_owned() }
    }

    pub(crate) fn api<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.clear().push("api").extend(segments);
        }
        url
    }
}

/// Splits a URL into its origin and the segments of its path.
fn split(text: &str) -> Result<(Origin, Vec<String>), ParseError> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| ParseError::new(text, "a URL that starts with http:// or https://"))?;
    if url.password().is_some() || !url.username().is_empty() {
        return Err(ParseError::new("user:password@", "how to sign in; use a token"));
    }
    let segments = url.path().split('/').filter(|segment| !segment.is_empty()).map(str::to_owned).collect();
    url.set_path("");
    url.set_query(None);
    url.set_fragment(None);
    Ok((Origin(url), segments))
}

impl FromStr for Origin {
    type Err = ParseError;

    /// Takes any URL on the server.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        Ok(split(text)?.0)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

text_type!(Origin);

/// A server, an owner on it, or one of that owner's collections.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Server(Origin),
    Owner(Origin, String),
    Collection(CollectionUrl),
}

const COLLECTION_URL: &str = "a collection URL such as https://HOST/OWNER/SLUG";

impl FromStr for Address {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (origin, segments) = split(text)?;
        let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
        match segments.strip_prefix(&["api", "collections"]).unwrap_or(&segments) {
            [] => Ok(Self::Server(origin)),
            [owner] => Ok(Self::Owner(origin, (*owner).to_owned())),
            [owner, slug] => Ok(Self::Collection(origin.collection(owner, slug))),
            _ => Err(ParseError::new(text, COLLECTION_URL)),
        }
    }
}

/// `https://HOST/api/collections/OWNER/SLUG`. It also parses from `https://HOST/OWNER/SLUG`.
#[derive(Clone, PartialEq, Eq)]
pub struct CollectionUrl {
    pub origin: Origin,
    pub owner: String,
    pub slug: String,
}

impl FromStr for CollectionUrl {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.parse()? {
            Address::Collection(url) => Ok(url),
            _ => Err(ParseError::new(text, COLLECTION_URL)),
        }
    }
}

impl CollectionUrl {
    pub(crate) fn join(&self, segments: &[&str]) -> Url {
        self.origin.api(["collections", &self.owner, &self.slug].iter().chain(segments).copied())
    }
}

impl fmt::Display for CollectionUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.join(&[]).fmt(f)
    }
}

text_type!(CollectionUrl);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_name_one_collection() {
        let long: CollectionUrl = "https://Example.org:443/api/collections/tate/artists/".parse().unwrap();
        assert_eq!(long, "https://example.org/tate/artists?tab=1".parse().unwrap());
        assert_eq!(long.to_string(), "https://example.org/api/collections/tate/artists");
        assert!(long.join(&["10.1/a b%"]).as_str().ends_with("/artists/10.1%2Fa%20b%25"));
    }

    #[test]
    fn other_urls_are_refused() {
        for text in
            ["example.org/a/b", "ftp://example.org/a/b", "http://h/a", "http://h/a/b/c", "http://u:p@h/a/b"]
        {
            assert!(text.parse::<CollectionUrl>().is_err(), "{text}");
        }
    }
}
