//! Mending a repository from another copy, which is trusted no more than the first.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use underlay_protocol::{
    CollectionId, CollectionInfo, NodeHash,
    log::{Entry, Head},
};
use underlay_store::Store;

use super::{Checker, Options, Report, checker::at_once, hashed, verify_with};
use crate::{
    Error, ErrorKind, Repository, Result,
    keys::{self, Packed},
    log::MAX_LOG_OBJECT_BYTES,
    objects::{MAX_OBJECT_BYTES, decode_exact},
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
            return self
                .repository
                .store()
                .put_stream(key, hashed(file, source.read(key, None).await?))
                .await;
        }
        match Packed::parse(key) {
            Some(Packed::Body(leaf)) => self.mend_body(leaf, source).await,
            Some(object) => self.admit(object, key, source.get(key, MAX_OBJECT_BYTES).await?).await,
            None => {
                let stored = source.get(key, MAX_LOG_OBJECT_BYTES).await?;
                if !self.belongs_in_log(id, key, &stored, source, options).await? {
                    return Err(Error::damaged(key, "the other copy's does not fit here"));
                }
                self.repository.store().put(key, stored).await
            }
        }
    }

    /// A bad body hides its out-of-line records, and cannot be checked without them.
    async fn mend_body(&self, leaf: NodeHash, source: &Store) -> Result<()> {
        let mut mended = HashSet::new();
        loop {
            let body = source.read(&keys::body(&leaf), None).await?;
            let Err(faults) = self.admit_long_body(leaf, body).await else { return Ok(()) };
            for fault in faults.0 {
                match Packed::parse(&fault.key) {
                    Some(record @ Packed::Record(hash)) if mended.insert(hash) => {
                        self.admit(record, &fault.key, source.get(&fault.key, MAX_OBJECT_BYTES).await?)
                            .await?;
                    }
                    _ => return Err(fault),
                }
            }
        }
    }

    /// These have no hash in their key. One that still reads and is signed is never replaced, since that would let
    /// the other copy rewrite history.
    async fn belongs_in_log(
        &self,
        id: CollectionId,
        key: &str,
        stored: &[u8],
        source: &Store,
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
            let (last, ours) = (self.last_listed(id).await?, self.read_exact::<Head>(key).await.ok());
            if head.seq < last || ours.is_some_and(|ours| ours.seq > head.seq) {
                return Ok(false);
            }
            // With no head, nothing said that these are missing.
            for seq in last + 1..=head.seq {
                Box::pin(self.mend(id, &keys::log_entry(id, seq), source, options)).await?;
            }
            return Ok(repository.read_entry(id, head.seq).await?.head() == head);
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
        let before = self.entry_if_any(id, entry.seq.saturating_sub(1)).await?;
        if before
            .is_some_and(|before| before.verify_signature(&keys).is_ok() && entry.prev != Some(before.hash()))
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
