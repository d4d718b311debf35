//! A collection on a server, as a store that can be read: for verifying it, or for repairing from it.
//!
//! Nothing is checked here. The log is fetched at the start, and packs are unpacked into a temporary folder, one
//! version after another, until the object that is asked for turns up. Files come straight from the server.

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use tempfile::TempDir;
use tokio::sync::Mutex;
use underlay_client::Collection;
use underlay_protocol::{CollectionId, FileHash, VersionHash, json::to_canonical, log::Entry};
use underlay_repository::{
    Repository, keys,
    receive::{PACK, Untar},
    verify::WITHHELD,
};
use underlay_store::{Backend, ByteStream, Error, ErrorKind, Folder, Listed, Result, Store, Tag};
use underlay_wire::VersionRef;

use crate::{
    log::describe,
    packs::{MAX_STALLS, Remote},
};

/// Cheap to clone.
#[derive(Clone)]
pub struct Served(Arc<Inner>);

struct Inner {
    remote: Remote,
    id: CollectionId,
    scratch: Repository,
    packs: Mutex<Packs>,
    _folder: TempDir,
}

struct Packs {
    /// The places in the log of the versions not yet unpacked.
    left: Range<u64>,
    base: Option<VersionHash>,
    with_private: bool,
}

fn unavailable(key: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, key, cause)
}

impl Served {
    /// With `only`, it holds the whole log but the objects of just that version.
    pub async fn open(collection: &Collection, only: Option<VersionRef>) -> crate::Result<Self> {
        let folder = TempDir::new().map_err(underlay_client::Error::scratch)?;
        crate::local::close_off(folder.path())?;
        let scratch = Repository::new(Store::new(Folder::new(folder.path())));
        let first = collection.log_page(0).await?;
        let (info, mut entries) = (describe(collection, first.collection).await?, first.entries);
        let store = scratch.store();
        store.put(&keys::collection(info.id), to_canonical(&info).into()).await?;
        if let Some(head) = &first.head {
            store.put(&keys::head(info.id), to_canonical(head).into()).await?;
        }
        let (last, mut seq, mut chosen) = (first.head.map_or(0, |head| head.seq), 0, 0..0);
        while !entries.is_empty() {
            for entry in entries.iter().take((last - seq) as usize) {
                seq += 1;
                store.put(&keys::log_entry(info.id, seq), to_canonical(entry).into()).await?;
                if only.is_some_and(|only| only.names(entry)) {
                    chosen = seq..seq + 1;
                }
            }
            entries = if seq < last { collection.log_page(seq).await?.entries } else { Vec::new() };
        }
        let left = if only.is_some() { chosen } else { 1..seq + 1 };
        let packs = Packs { left, base: None, with_private: collection.client().has_token() }.into();
        let remote = Remote::new(collection);
        Ok(Self(Arc::new(Inner { remote, id: info.id, scratch, packs, _folder: folder })))
    }
}

impl Inner {
    async fn file(&self, key: &str, file: FileHash) -> Result<ByteStream> {
        // A server answers 500 for a file that it has lost, which is not worth a minute of tries.
        let (collection, url) = (&self.remote.collection, self.remote.collection.url());
        let hasty = collection.client().clone().with_retries(1).collection(&url.owner, &url.slug);
        let answer = match hasty.file(file, 0).await {
            Err(error) if error.is_transient() && error.status() != Some(500) => {
                collection.file(file, 0).await
            }
            answer => answer,
        };
        match answer {
            Ok(download) => Ok(self.remote.stream(key, download)),
            Err(error) if error.status() == Some(451) => Err(Error::new(ErrorKind::Missing, key, WITHHELD)),
            Err(error) if matches!(error.status(), Some(404 | 500)) => {
                Err(Error::new(ErrorKind::Missing, key, error))
            }
            Err(error) => Err(unavailable(key, error)),
        }
    }

    /// Unpacks the next version. A pack that always breaks off in the same place ends there, since that is what a
    /// server does about an object that it lacks.
    async fn unpack(&self, packs: &mut Packs, entry: &Entry) -> Result<()> {
        let (mut after, mut stalls) = (None, 0);
        while stalls < MAX_STALLS {
            let pack = match self.remote.pack(entry, packs.base, packs.with_private, after).await {
                Err(crate::Error::NeedsToken) => {
                    packs.with_private = false;
                    continue;
                }
                Err(crate::Error::Client(error)) if matches!(error.status(), Some(404 | 500)) => {
                    return Ok(());
                }
                pack => pack.map_err(|error| unavailable(PACK, error))?,
            };
            let (mut tar, before, mut latest) = (Untar::new(self.remote.stream(PACK, pack)), after, after);
            let unpacked: Result<()> = async {
                while let Some(announced) = tar.next().await? {
                    if let keys::Packed::Node(node) = announced.object {
                        after = latest.replace(node);
                    }
                    self.scratch.store().put_stream(&announced.key, tar.pieces()).await?;
                }
                Ok(())
            }
            .await;
            match unpacked {
                Ok(()) => {
                    packs.base = Some(entry.version_hash);
                    return Ok(());
                }
                Err(error) if error.key == PACK => stalls = if after == before { stalls + 1 } else { 0 },
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn read_only<T>(key: &str) -> Result<T> {
    Err(unavailable(key, "a collection on a server can only be read"))
}

#[async_trait]
impl Backend for Served {
    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<ByteStream> {
        let Inner { scratch, id, .. } = &*self.0;
        if let Some(file) =
            key.strip_prefix("files/").and_then(|hex| hex.parse().ok()).filter(|_| range.is_none())
        {
            return self.0.file(key, file).await;
        }
        let (is_packed, mut packs) = (keys::Packed::parse(key).is_some(), None);
        loop {
            let missing = match scratch.store().read(key, range.clone()).await {
                Err(error) if error.kind == ErrorKind::Missing && is_packed => error,
                read => return read,
            };
            // Whoever held the lock may have brought the object, so look once more before fetching.
            let Some(packs) = &mut packs else {
                packs = Some(self.0.packs.lock().await);
                continue;
            };
            let is_out_of_reach = key.starts_with("private/") && !packs.with_private;
            let seq = if is_out_of_reach { None } else { packs.left.next() }.ok_or(missing)?;
            self.0.unpack(packs, &scratch.read_entry(*id, seq).await?).await?;
        }
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Listed>> {
        if prefix.starts_with(keys::COLLECTIONS) {
            self.0.scratch.store().list(prefix)
        } else {
            stream::iter([Err(unavailable(prefix, "a server does not list its objects"))]).boxed()
        }
    }

    async fn put(&self, key: &str, _: Bytes) -> Result<()> {
        read_only(key)
    }

    async fn put_stream(&self, key: &str, _: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        read_only(key)
    }

    async fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        read_only(key)
    }

    async fn replace(&self, key: &str, _: Bytes, _: Option<&Tag>) -> Result<bool> {
        read_only(key)
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        read_only(keys.first().map_or("", String::as_str))
    }

    async fn delete_under(&self, prefix: &str) -> Result<()> {
        read_only(prefix)
    }
}
