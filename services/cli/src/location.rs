//! Where a copy of a repository is: a folder, a bucket, or a collection on a server.

use std::{fmt, path::PathBuf, str::FromStr};

use anyhow::Result;
use underlay_client::CollectionUrl;
use underlay_protocol::{CollectionId, log::PublicKey};
use underlay_repository::Repository;
use underlay_store::{Folder, Patience, Store};
use underlay_store_s3::{S3, client_from_env};

use crate::failure::Failure;

/// A place that holds objects under their keys.
#[derive(Debug, Clone)]
pub enum Location {
    /// A repository, or a server's data folder.
    Folder(PathBuf),
    /// Reached through the usual `AWS_*` variables.
    Bucket(underlay_store_s3::Location),
}

#[derive(Debug, Clone)]
pub enum Source {
    Stored(Location),
    Served(CollectionUrl),
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            None => Ok(Self::Stored(Location::Folder(text.into()))),
            Some(("file", path)) => Ok(Self::Stored(Location::Folder(path.into()))),
            Some(("s3", _)) => Ok(Self::Stored(Location::Bucket(text.parse()?))),
            Some(_) => text.parse().map(Self::Served).map_err(|error| error.to_string()),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored(Location::Folder(dir)) => dir.display().fmt(f),
            Self::Stored(Location::Bucket(bucket)) => write!(f, "s3://{}/{}", bucket.bucket, bucket.prefix),
            Self::Served(url) => url.fmt(f),
        }
    }
}

impl Source {
    /// Whether it is a server's data folder, or the repository in one.
    pub fn is_data_folder(&self) -> bool {
        let Self::Stored(Location::Folder(dir)) = self else { return false };
        let holds_both = |dir: PathBuf| dir.join("signing-key").is_file() && dir.join("repository").is_dir();
        holds_both(dir.clone()) || dir.ends_with("repository") && holds_both(dir.join(".."))
    }
}

impl Location {
    /// It writes nothing, so reading needs only the right to read.
    pub async fn open(&self) -> Result<Store> {
        match self {
            Self::Folder(dir) => {
                let candidates = [dir.clone(), dir.join("repository")];
                let found = candidates.into_iter().find(|folder| folder.join("collections").is_dir());
                let found = found.or(underlay_clone::Local::is_at(dir).then(|| dir.clone()));
                Ok(Store::new(Folder::new(
                    found.ok_or_else(|| Failure::NoRepository(dir.display().to_string()))?,
                )))
            }
            Self::Bucket(bucket) => {
                Ok(S3::unprobed(client_from_env(|loader| loader).await, bucket.clone(), Patience::default()))
            }
        }
    }
}

/// The collections that have this id or OWNER/SLUG, or else all of them, and the keys that they list.
pub async fn select(
    repository: &Repository,
    name: Option<&str>,
) -> Result<(Vec<CollectionId>, Vec<PublicKey>)> {
    let (mut ids, mut listed) = (Vec::new(), Vec::new());
    for id in repository.collections().await? {
        let info = repository.read_collection(id).await.ok();
        if name.is_none_or(|name| {
            name == id.to_string() || info.as_ref().is_some_and(|info| name == info.path())
        }) {
            ids.push(id);
            listed.extend(info.into_iter().flat_map(|info| info.keys));
        }
    }
    Ok((ids, listed))
}
