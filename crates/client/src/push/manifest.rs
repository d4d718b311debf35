//! The base's ids and hashes in key order, fetched a page ahead of the comparison.

use std::borrow::Cow;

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

pub(super) struct BaseRecord {
    pub key: Vec<u8>,
    pub hash: RecordHash,
    pub private: bool,
}

pub(super) struct Manifest {
    pages: mpsc::Receiver<Result<Vec<BaseRecord>>>,
    page: std::vec::IntoIter<BaseRecord>,
    /// How many records the version's summary says are still to come.
    expected: u64,
    _fetching: AbortOnDropHandle<()>,
}

impl Manifest {
    pub fn fetch(collection: Collection, base: Semver, expected: u64) -> Self {
        let (sender, pages) = mpsc::channel(1);
        let fetching = Handle::current().spawn(async move {
            if let Err(error) = fetch_pages(&collection, base, &sender).await {
                let _ = sender.send(Err(error)).await;
            }
        });
        Self { pages, page: Vec::new().into_iter(), expected, _fetching: AbortOnDropHandle::new(fetching) }
    }

    /// Blocks until the server has sent it.
    pub fn next(&mut self) -> Result<Option<BaseRecord>> {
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

async fn fetch_pages(
    collection: &Collection,
    base: Semver,
    pages: &mpsc::Sender<Result<Vec<BaseRecord>>>,
) -> Result<()> {
    let (version, mut cursor, mut last_key) = (base.to_string(), None::<String>, Vec::new());
    loop {
        let request = || {
            let request = collection.request(Method::GET, &["versions", &version, "manifest"]);
            request.query(&[("limit", PAGE_RECORDS)]).query(&[("cursor", &cursor)])
        };
        let text = collection.client.bytes(request, 0).await?;
        let answer: Answer<'_> = parse(&text)?;
        let mut page: Vec<BaseRecord> = Vec::with_capacity(answer.records.len());
        for Listed { id, slug, hash, private } in answer.records {
            let key = [&*slug, TYPE_END, &*id].concat().into_bytes();
            if key <= *page.last().map_or(&last_key, |last| &last.key) {
                return Err(Error::unsound("the manifest is out of order"));
            }
            page.push(BaseRecord { key, hash: hash.parse().map_err(Error::unsound)?, private });
        }
        if let Some(last) = page.last() {
            last_key.clone_from(&last.key);
        }
        cursor = answer.pagination.next_cursor.filter(|_| answer.pagination.has_more);
        if pages.send(Ok(page)).await.is_err() || cursor.is_none() {
            return Ok(());
        }
    }
}
