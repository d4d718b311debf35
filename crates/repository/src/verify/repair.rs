//! Mending a repository from another copy, which is trusted no more than the first.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use underlay_protocol::{
    CollectionId, CollectionInfo, FileHash, FileHasher,
    log::{Entry, Head},
};
use underlay_store::Store;

use super::{Checker, Options, Report, checker::at_once, verify_with};
use crate::{
    Error, ErrorKind, Repository, Result,
    keys::{self, Packed},
    log::MAX_LOG_OBJECT_BYTES,
    objects::{MAX_OBJECT_BYTES, check_hash, decode_exact},
};

/// Replaces each missing or damaged object for which `source` has a sound one, and what that brings to light.
/// Returns the keys that it wrote, and the reports on what is left.
pub async fn repair(
    repository: &Repository,
    source: &Store,
    options: &Options,
) -> Result<(Vec<String>, Vec<Report>)> {
    let (mut written, mut mended) = (HashSet::new(), Vec::new());
    loop {
        let reports = verify_with(repository, options).await?;
        let (checker, before) = (Checker::new(repository.clone()), mended.len());
        for report in &reports {
            let keys = report.problems.iter().map(|problem| problem.key.clone());
            let keys: Vec<_> = keys.filter(|key| !written.contains(key)).collect();
            let (checker, id) = (&checker, report.id);
            let tries = stream::iter(keys).map(|key| async move {
                match checker.mend(id, &key, source, options).await {
                    Err(error) if matches!(error.kind, ErrorKind::Missing | ErrorKind::Damaged) => Ok(None),
                    other => other.map(|()| Some(key)),
                }
            });
            // One that fails is tried again in the next round, since a body needs its leaf, and a head its entry.
            for key in tries.buffered(at_once()).try_collect::<Vec<_>>().await?.into_iter().flatten() {
                written.insert(key.clone());
                mended.push(key);
            }
        }
        if mended.len() == before {
            return Ok((mended, reports));
        }
    }
}

impl Checker {
    async fn mend(&self, id: CollectionId, key: &str, source: &Store, options: &Options) -> Result<()> {
        if let Some(file) = key.strip_prefix("files/").and_then(|hex| hex.parse().ok()) {
            return self.mend_file(file, source).await;
        }
        match Packed::parse(key) {
            Some(Packed::Body(leaf)) => self.admit_long_body(leaf, source.read(key, None).await?).await,
            Some(object) => self.admit(object, key, source.get(key, MAX_OBJECT_BYTES).await?).await,
            None => {
                let stored = source.get(key, MAX_LOG_OBJECT_BYTES).await?;
                if !self.belongs_in_log(id, key, &stored, options).await? {
                    return Err(Error::damaged(key, "the other copy's does not fit here"));
                }
                self.repository.store().put(key, stored).await
            }
        }
    }

    async fn mend_file(&self, file: FileHash, source: &Store) -> Result<()> {
        let key = &keys::file(&file);
        let start = (source.read(key, None).await?, FileHasher::default());
        let checked = stream::try_unfold(start, |(mut bytes, mut hasher)| async move {
            match bytes.try_next().await? {
                Some(piece) => {
                    hasher.update(&piece);
                    Ok(Some((piece, (bytes, hasher))))
                }
                None => check_hash(key, hasher.finish(), file).map(|()| None),
            }
        });
        self.repository.store().put_stream(key, checked.boxed()).await
    }

    /// These have no hash in their key. One that still reads and is signed is never replaced, since that would let
    /// the other copy rewrite history.
    async fn belongs_in_log(
        &self,
        id: CollectionId,
        key: &str,
        stored: &[u8],
        options: &Options,
    ) -> Result<bool> {
        let repository = &self.repository;
        if key == keys::collection(id) {
            let info: CollectionInfo =
                serde_json::from_slice(stored).map_err(|error| Error::damaged(key, error))?;
            let is_signed = |first: Entry| first.verify_signature(&info.keys).is_ok();
            return Ok(info.id == id && self.entry_if_any(id, 1).await?.is_none_or(is_signed));
        }
        if key == keys::head(id) {
            let head: Head = decode_exact(key, stored)?;
            let is_last = self.entry_if_any(id, head.seq.saturating_add(1)).await?.is_none();
            let is_behind = self.read_exact::<Head>(key).await.is_ok_and(|ours| ours.seq > head.seq);
            return Ok(is_last && !is_behind && repository.read_entry(id, head.seq).await?.head() == head);
        }
        let keys = match &options.keys {
            Some(keys) => keys.clone(),
            None => repository.read_collection(id).await?.keys,
        };
        let entry: Entry = decode_exact(key, stored)?;
        let is_signed_here = |entry: &Entry| {
            key == keys::log_entry(entry.collection_id, entry.seq) && entry.verify_signature(&keys).is_ok()
        };
        if !is_signed_here(&entry)
            || self.entry_if_any(id, entry.seq).await?.as_ref().is_some_and(is_signed_here)
        {
            return Ok(false);
        }
        // What follows it names its hash, unless that is lost too.
        let named = match self.entry_if_any(id, entry.seq + 1).await? {
            Some(next) => next.prev.filter(|_| next.verify_signature(&keys).is_ok()),
            None => self
                .read_exact::<Head>(&keys::head(id))
                .await
                .ok()
                .filter(|head| head.seq == entry.seq)
                .map(|head| head.entry_hash),
        };
        Ok(named.is_none_or(|named| named == entry.hash()))
    }

    async fn entry_if_any(&self, id: CollectionId, seq: u64) -> Result<Option<Entry>> {
        super::Problems::default().sift(self.read_exact(&keys::log_entry(id, seq)).await)
    }
}
