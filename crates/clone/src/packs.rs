//! Fetching one version's pack, and carrying on where an earlier try stopped.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{StreamExt, stream};
use underlay_client::{Collection, Download, Event, Note};
use underlay_protocol::{NodeHash, VersionHash, log::Entry};
use underlay_repository::{
    receive::{Expected, PACK},
    verify::Checker,
};
use underlay_store::{ByteStream, ErrorKind};
use underlay_wire::{PackQuery, Sets, VersionRef};

use crate::{Error, Local, Result};

/// How often in a row a transfer may break without getting further.
pub(crate) const MAX_STALLS: u32 = 3;
/// And how often in all, since a server that starts afresh each time can seem to get further for ever.
const MAX_BREAKS: u32 = 50;

/// A collection, and a count of what has come from it. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Remote {
    pub collection: Collection,
    received: Arc<AtomicU64>,
}

impl Remote {
    pub fn new(collection: &Collection) -> Self {
        Self { collection: collection.clone(), received: Arc::default() }
    }

    pub fn received(&self) -> u64 {
        self.received.load(Relaxed)
    }

    pub fn count(&self, bytes: usize) {
        self.received.fetch_add(bytes as u64, Relaxed);
        self.collection.client().observer().tell(Event::Received(self.received()));
    }

    pub fn note_retry(&self, error: &underlay_client::Error) {
        self.collection.client().observer().note(Note::Retrying { error, after: Duration::ZERO });
    }

    /// A broken connection is `Unavailable`, under this key.
    pub fn stream(&self, key: &str, download: Download) -> ByteStream {
        let pieces = stream::try_unfold(
            (self.clone(), key.to_owned(), download),
            |(remote, key, mut download)| async move {
                let piece = download.next_piece().await.map_err(|error| {
                    let cause = if let underlay_client::Error::Network { cause, .. } = error {
                        cause
                    } else {
                        error.to_string()
                    };
                    underlay_store::Error::new(ErrorKind::Unavailable, &key, cause)
                })?;
                Ok(piece
                    .inspect(|piece| remote.count(piece.len()))
                    .map(|piece| (piece, (remote, key, download))))
            },
        );
        pieces.boxed()
    }

    pub async fn pack(
        &self,
        entry: &Entry,
        base: Option<VersionHash>,
        with_private: bool,
        after: Option<NodeHash>,
    ) -> Result<Download> {
        let sets = Some(if with_private { Sets::All } else { Sets::Public });
        let query = PackQuery { base: base.map(VersionRef::Hash), sets, after };
        match self.collection.pack(VersionRef::Hash(entry.version_hash), &query).await {
            Err(error) if error.status() == Some(451) => Err(Error::RecordWithheld(entry.semver)),
            Err(error) if error.status() == Some(403) && with_private => Err(Error::NeedsToken),
            pack => Ok(pack?),
        }
    }
}

impl Local {
    /// Stores a version, whose root comes last. `base` is the entry before it.
    pub(crate) async fn receive(
        &mut self,
        remote: &Remote,
        checker: &Checker,
        entry: &Entry,
        base: Option<&Entry>,
    ) -> Result<()> {
        let (path, mut stalls, mut may_resume) = (self.own_path("resume"), 0, true);
        let base_is_partial =
            base.is_some_and(|base| self.takes_private_sets() && !self.holds_private(base.seq));
        let (mut base, mut breaks) = (base.map(|base| base.version_hash), 0);
        loop {
            let wants_private = self.state.with_private.unwrap_or(remote.collection.client().has_token());
            // The note is only a hint: the receiver finds out if something before that node is not here.
            let transfer = format!("{} {wants_private} ", entry.version_hash);
            let noted = fs::read_to_string(&path).ok().filter(|_| may_resume);
            let after: Option<NodeHash> = noted.and_then(|noted| noted.strip_prefix(&transfer)?.parse().ok());
            let pack = match remote.pack(entry, base, wants_private, after).await {
                Err(Error::NeedsToken) if self.state.with_private.is_none() => {
                    self.state.with_private = Some(false);
                    self.save().await?;
                    continue;
                }
                pack => pack?,
            };
            // An imported collection may have versions whose private sets its server never had.
            let is_partial = wants_private && pack.is_public_only() && self.salt().await?.is_none();
            if is_partial || self.state.with_private.is_none() {
                self.state.with_private = Some(wants_private);
                self.state.public_through = if is_partial { entry.seq } else { 0 };
                self.save().await?;
            }
            let expected =
                Expected { version: entry.version_hash, base, with_private: wants_private && !is_partial };
            let mut reached = after;
            let mut note = |node| {
                reached = Some(node);
                let _ = fs::write(&path, format!("{transfer}{node}"));
            };
            let cause = match checker.receive(remote.stream(PACK, pack), expected, &mut note).await {
                Ok(()) => {
                    let _ = fs::remove_file(&path);
                    return Ok(());
                }
                Err(cause) => cause,
            };
            (may_resume, breaks) = (true, breaks + 1);
            match cause.kind {
                ErrorKind::Missing | ErrorKind::Damaged => {
                    let _ = fs::remove_file(&path);
                    // The server may have left out what an earlier try, or the base's private set, was to give.
                    let may_help = after.is_some() || base_is_partial && base.take().is_some();
                    if !may_help || breaks >= MAX_BREAKS {
                        return Err(Error::Pack { version: entry.semver, cause });
                    }
                    may_resume = false;
                }
                ErrorKind::Unavailable if cause.key == PACK => {
                    let origin = remote.collection.url().origin.to_string();
                    let error = underlay_client::Error::Network {
                        origin,
                        cause: format!("the pack of {} broke off: {}", entry.semver, cause.cause),
                    };
                    stalls = if reached == after { stalls + 1 } else { 0 };
                    if stalls >= MAX_STALLS || breaks >= MAX_BREAKS {
                        return Err(error.into());
                    }
                    remote.note_retry(&error);
                }
                _ => return Err(cause.into()),
            }
        }
    }
}
