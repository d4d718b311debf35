//! The base's ids and hashes in key order, fetched a page ahead of the comparison.

use std::borrow::Cow;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use reqwest::Method;
use serde::Deserialize;
use tokio::{runtime::Handle, sync::mpsc};
use tokio_util::task::AbortOnDropHandle;
use underlay_protocol::{RecordHash, Semver};

use super::index::TYPE_END;
use crate::{Collection, Error, Result, http::parse};

const PAGE_RECORDS: u64 = 25_000;

/// A page as it is sent, borrowed, since there may be millions of records.
#[derive(Deserialize)]
struct Answer<'a> {
    #[serde(borrow)]
    records: Vec<Listed<'a>>,
    pagination: underlay_wire::Page,
}

#[derive(Deserialize)]
struct Listed<'a> {
    #[serde(borrow)]
    id: Cow<'a, str>,
    #[serde(borrow, rename = "type")]
    slug: Cow<'a, str>,
    hash: &'a str,
    #[serde(default)]
    private: bool,
}

/// One record of a manifest.
pub struct Listing {
    pub(super) key: Vec<u8>,
    pub(super) hash: RecordHash,
    pub(super) private: bool,
}

impl Listing {
    pub fn new(slug: &str, id: &str, hash: RecordHash, private: bool) -> Self {
        Self { key: [slug, TYPE_END, id].concat().into_bytes(), hash, private }
    }
}

pub(super) type Pages = BoxStream<'static, Result<Vec<Listing>>>;

pub(super) struct Manifest {
    pages: mpsc::Receiver<Result<Vec<Listing>>>,
    page: std::vec::IntoIter<Listing>,
    /// How many records the version's summary says are still to come.
    expected: u64,
    _fetching: AbortOnDropHandle<()>,
}

impl Manifest {
    pub fn fetch(mut source: Pages, expected: u64) -> Self {
        let (sender, pages) = mpsc::channel(1);
        let fetching = Handle::current().spawn(async move {
            while let Some(page) = source.next().await
                && sender.send(page).await.is_ok()
            {}
        });
        Self { pages, page: Vec::new().into_iter(), expected, _fetching: AbortOnDropHandle::new(fetching) }
    }

    /// Blocks until the server has sent it.
    pub fn next(&mut self) -> Result<Option<Listing>> {
        loop {
            if let Some(record) = self.page.next() {
                self.expected = self.expected.saturating_sub(1);
                return Ok(Some(record));
            }
            match self.pages.blocking_recv() {
                Some(page) => self.page = page?.into_iter(),
                // A private record that went unlisted would be taken for a new, public one.
                None if self.expected > 0 => return Err(Error::unsound("the manifest leaves records out")),
                None => return Ok(None),
            }
        }
    }
}

/// A server's manifest. Nothing is asked for until the stream is polled.
pub(crate) fn pages(collection: Collection, version: Semver) -> Pages {
    let pages = stream::try_unfold(Some((collection, None::<String>, Vec::new())), move |next| async move {
        let Some((collection, cursor, mut last_key)) = next else { return Ok(None) };
        let request = || {
            let request = collection.request(Method::GET, &["versions", &version.to_string(), "manifest"]);
            request.query(&[("limit", PAGE_RECORDS)]).query(&[("cursor", &cursor)])
        };
        let text = collection.client.bytes(request, 0).await?;
        let answer: Answer<'_> = parse(&text)?;
        let mut page: Vec<Listing> = Vec::with_capacity(answer.records.len());
        for Listed { id, slug, hash, private } in answer.records {
            let listing = Listing::new(&slug, &id, hash.parse().map_err(Error::unsound)?, private);
            if listing.key <= *page.last().map_or(&last_key, |last| &last.key) {
                return Err(Error::unsound("the manifest is out of order"));
            }
            page.push(listing);
        }
        if let Some(last) = page.last() {
            last_key.clone_from(&last.key);
        }
        let cursor = answer.pagination.next_cursor.filter(|_| answer.pagination.has_more);
        Ok(Some((page, cursor.map(|cursor| (collection, Some(cursor), last_key)))))
    });
    pages.boxed()
}
