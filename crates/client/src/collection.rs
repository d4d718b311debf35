//! One collection on one server: its description, versions, log and files.

use std::path::Path;

use reqwest::{Method, RequestBuilder, header::CONTENT_LENGTH};
use serde::de::DeserializeOwned;
use tokio::{fs::File, io::AsyncWriteExt};
use tokio_util::io::ReaderStream;
use underlay_protocol::{FileHash, FileHasher, Handle, log::Entry};
use underlay_wire::{self as wire, VersionRef};

use crate::{Client, CollectionUrl, Error, Result, error::found};

const PAGE: usize = 1000;

/// A collection that may or may not exist yet. Cheap to clone.
#[derive(Clone)]
pub struct Collection {
    pub(crate) client: Client,
    pub(crate) url: CollectionUrl,
}

impl Client {
    pub fn collection(&self, owner: &str, slug: &str) -> Collection {
        Collection { client: self.clone(), url: self.origin().collection(owner, slug) }
    }

    /// Fails if the server cannot be reached or says that the token is bad. A plain server may not say.
    pub async fn check_token(&self) -> Result<()> {
        found(self.bytes(|| self.request(Method::GET, self.origin().api(["caller"])), 0).await).map(drop)
    }

    /// The collections that the caller may read. Listing is not part of the protocol.
    pub async fn collections(&self, owner: Option<&str>) -> Result<Vec<wire::Collection>> {
        let mut all: Vec<wire::Collection> = Vec::new();
        loop {
            let request = || {
                let request = self.request(Method::GET, self.origin().api(["collections"]));
                request.query(&[("owner", owner)]).query(&[("limit", PAGE), ("offset", all.len())])
            };
            let page: Vec<wire::Collection> = self.json(request).await?;
            if page.last().is_none_or(|last| all.iter().any(|listed| listed.id == last.id)) {
                return Ok(all);
            }
            all.extend(page);
        }
    }
}

impl Collection {
    pub fn url(&self) -> &CollectionUrl {
        &self.url
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub(crate) fn request(&self, method: Method, route: &[&str]) -> RequestBuilder {
        self.client.request(method, self.url.join(route))
    }

    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        route: &[&str],
        query: &[(&str, Option<String>)],
    ) -> Result<T> {
        self.client.json(|| self.request(Method::GET, route).query(query)).await
    }

    pub async fn describe(&self) -> Result<wire::Collection> {
        self.get(&[], &[]).await
    }

    pub async fn create(&self, public: bool) -> Result<wire::CreatedCollection> {
        let slug = self.url.slug.parse().map_err(|error| Error::Usage(format!("{error}")))?;
        let body = wire::CreateCollection { slug, name: None, description: None, public };
        self.client.create_collection(&self.url.owner, &body).await
    }

    /// Copies the head into a new collection of `owner`, on the same server.
    pub async fn fork(
        &self,
        owner: Handle,
        slug: Option<underlay_protocol::CollectionSlug>,
    ) -> Result<wire::Forked> {
        let body = wire::Fork { target_org: owner, slug, public: false };
        self.client.json(|| self.request(Method::POST, &["fork"]).json(&body)).await
    }

    pub async fn version(&self, version: VersionRef) -> Result<wire::Version> {
        self.get(&["versions", &version.to_string()], &[]).await
    }

    /// The entries that follow the first `after`, as the server gives them. Nothing is checked.
    pub async fn log_page(&self, after: u64) -> Result<wire::Log> {
        self.get(&["log"], &[("after", Some(after.to_string())), ("limit", Some(PAGE.to_string()))]).await
    }

    /// The whole log, oldest first, with its chain and signatures checked against the keys that it lists.
    pub async fn log(&self) -> Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = Vec::new();
        loop {
            let page = self.log_page(entries.len() as u64).await?;
            let (Some(info), Some(head)) = (page.collection, page.head) else { return Ok(entries) };
            let known = entries.len();
            for entry in page.entries {
                let checked = entry.verify(info.id, entries.last().map(Entry::head).as_ref(), &info.keys);
                checked.map_err(|error| Error::unsound(format!("log entry {}: {error}", entry.seq)))?;
                entries.push(entry);
            }
            if entries.iter().any(|entry| entry.seq == head.seq && entry.head() == head) {
                return Ok(entries);
            }
            if entries.len() == known {
                return Err(Error::unsound("the log does not reach its head"));
            }
        }
    }

    /// Whether a set that the caller may read holds the file.
    pub async fn holds_file(&self, file: FileHash) -> Result<bool> {
        let url = self.url.join(&["files", &file.to_string()]);
        Ok(found(self.client.retry(|| self.client.download(Method::HEAD, url.clone(), 0)).await)?.is_some())
    }

    pub async fn put_file(&self, file: FileHash, path: &Path) -> Result<()> {
        let attempt = || async {
            let content = File::open(path).await.map_err(Error::at(path))?;
            let size = content.metadata().await.map_err(Error::at(path))?.len();
            let body = reqwest::Body::wrap_stream(ReaderStream::with_capacity(content, 256 << 10));
            let request =
                self.request(Method::PUT, &["files", &file.to_string()]).header(CONTENT_LENGTH, size);
            self.client.send(request.body(body), size).await.map(drop)
        };
        self.client.retry(attempt).await
    }

    /// Writes the file to `path`, and fails if its bytes do not have its hash.
    pub async fn save_file(&self, file: FileHash, path: &Path) -> Result<()> {
        let attempt = || async {
            let mut response =
                self.client.download(Method::GET, self.url.join(&["files", &file.to_string()]), 0).await?;
            let (mut out, mut hasher) =
                (File::create(path).await.map_err(Error::at(path))?, FileHasher::default());
            while let Some(piece) = self.client.next_piece(&mut response).await? {
                hasher.update(&piece);
                out.write_all(&piece).await.map_err(Error::at(path))?;
            }
            out.flush().await.map_err(Error::at(path))?;
            Ok(hasher.finish())
        };
        if self.client.retry(attempt).await? == file {
            Ok(())
        } else {
            Err(Error::unsound(format!("the file {file} does not have its hash")))
        }
    }
}
