//! Where versions are read from. Exports and pushes are written once, over this.

use std::path::Path;

use async_trait::async_trait;
use futures::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use reqwest::Method;
use underlay_protocol::{FileHash, Semver, TypeSlug, log::Entry};
use underlay_wire::{self as wire, VersionRef};

use crate::{Collection, Listing, Observer, RecordLines, Result};

/// Gives one version's entries for chosen keys.
pub type Finder = Box<dyn Fn(wire::Lookup) -> BoxFuture<'static, Result<wire::LookedUp>> + Send>;

/// A collection on a server, or a clone of one. It gives only what the caller may read.
#[async_trait]
pub trait Versions: Send + Sync {
    fn observer(&self) -> &Observer;

    /// The signed entries, oldest first.
    async fn log(&self) -> Result<Vec<Entry>>;

    async fn version(&self, version: VersionRef) -> Result<wire::Version>;

    async fn record(&self, version: VersionRef, slug: &TypeSlug, id: &str) -> Result<wire::Record>;

    /// One page of what differs. `from` defaults to the version before `to`.
    async fn diff(
        &self,
        from: Option<VersionRef>,
        to: VersionRef,
        cursor: Option<String>,
    ) -> Result<wire::Diff>;

    /// All of a version's records, or those of one type.
    async fn lines(
        &self,
        version: Semver,
        slug: Option<TypeSlug>,
    ) -> Result<BoxStream<'static, Result<RecordLines>>>;

    /// Every record's type, id, hash and set, in key order.
    async fn manifest(&self, version: Semver) -> Result<BoxStream<'static, Result<Vec<Listing>>>>;

    /// On a server without that extension, each call of it is refused.
    async fn finder(&self, version: Semver) -> Result<Finder>;

    /// Some of a version's files, in order, from the first above `after`.
    async fn files(&self, version: Semver, after: Option<FileHash>) -> Result<Vec<FileHash>>;

    /// Whether some version holds the file: in either set, or else in its public one.
    async fn has_file(&self, file: FileHash, in_public: bool) -> Result<bool>;

    /// Writes the file to `path`, checked against its hash. Returns false if it is withheld.
    async fn copy_file(&self, file: FileHash, path: &Path) -> Result<bool>;
}

#[async_trait]
impl Versions for Collection {
    fn observer(&self) -> &Observer {
        &self.client.observer
    }

    async fn log(&self) -> Result<Vec<Entry>> {
        self.log().await
    }

    async fn version(&self, version: VersionRef) -> Result<wire::Version> {
        self.version(version).await
    }

    async fn record(&self, version: VersionRef, slug: &TypeSlug, id: &str) -> Result<wire::Record> {
        self.record(version, slug, id).await
    }

    async fn diff(
        &self,
        from: Option<VersionRef>,
        to: VersionRef,
        cursor: Option<String>,
    ) -> Result<wire::Diff> {
        self.diff(from, to, cursor).await
    }

    async fn lines(
        &self,
        version: Semver,
        slug: Option<TypeSlug>,
    ) -> Result<BoxStream<'static, Result<RecordLines>>> {
        let lines = stream::try_unfold(self.records(version, slug), |mut records| async move {
            Ok(records.next().await?.map(|lines| (lines, records)))
        });
        Ok(lines.boxed())
    }

    async fn manifest(&self, version: Semver) -> Result<BoxStream<'static, Result<Vec<Listing>>>> {
        Ok(crate::push::manifest_pages(self.clone(), version))
    }

    async fn finder(&self, version: Semver) -> Result<Finder> {
        let collection = self.clone();
        Ok(Box::new(move |lookup| {
            let (collection, version) = (collection.clone(), version.to_string());
            async move {
                let request =
                    || collection.request(Method::POST, &["versions", &version, "lookup"]).json(&lookup);
                collection.client.json(request).await
            }
            .boxed()
        }))
    }

    async fn files(&self, version: Semver, after: Option<FileHash>) -> Result<Vec<FileHash>> {
        let query = [("after", after.map(|file| file.to_string()))];
        let page: Vec<wire::ListedFile> =
            self.get(&["versions", &version.to_string(), "files"], &query).await?;
        Ok(page.into_iter().map(|file| file.hash).collect())
    }

    async fn has_file(&self, file: FileHash, in_public: bool) -> Result<bool> {
        let client = if in_public { self.client.anonymous() } else { self.client.clone() };
        Self { client, url: self.url.clone() }.holds_file(file).await
    }

    async fn copy_file(&self, file: FileHash, path: &Path) -> Result<bool> {
        match self.save_file(file, path).await {
            Err(error) if error.status() == Some(451) => Ok(false),
            saved => saved.map(|()| true),
        }
    }
}
