//! Opens or resumes a plan's session, and sends what the server does not hold yet.

use std::{
    collections::{BTreeMap, HashSet},
    io::Write,
    path::PathBuf,
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use underlay_protocol::FileHash;
use underlay_wire::{CommitResult, OpenSession, SessionState, extension};

use super::{
    Compression, Transfer,
    batches::{BatchLimits, Emit, batches},
    journal::{Journal, Noted},
};
use crate::{
    Batch, Cause, Collection, Error, Note, Place, Problem, Result, Session, Stage, parallel::blocking,
};

/// What a session is opened with and sent.
pub(super) trait Outgoing: Send + Sync {
    fn open(&self) -> &OpenSession;

    fn lines(&self) -> u64;

    /// Where the lines come from, which tells this push's journal from others.
    fn sources(&self) -> &[PathBuf];

    /// Two from the same sources with one fingerprint send the same lines on top of the same base.
    fn fingerprint(&self) -> String;

    /// Blocks.
    fn cut(&self, limits: BatchLimits, emit: Emit<'_>) -> Result<()>;
}

/// What this call sent.
#[derive(Default)]
pub(super) struct Totals {
    pub lines: u64,
    pub files: u64,
}

type Files = BTreeMap<FileHash, (PathBuf, u64)>;

/// After a failure the session and its journal stay, for the next run to carry on or give up.
pub(super) async fn send(
    collection: &Collection,
    outgoing: Arc<dyn Outgoing>,
    files: Files,
    transfer: &Transfer,
    sent: &mut Totals,
) -> Result<CommitResult> {
    let upload = Upload::begin(collection, &*outgoing, transfer).await?;
    if !upload.is_committing {
        sent.files = upload.send_files(files, transfer.concurrency.max(1)).await?;
        sent.lines = upload.send_lines(outgoing.clone(), transfer).await?;
    }
    collection.client.observer.start(Stage::Committing, 0);
    // A new schema has every record of its type checked again.
    let changes_types = outgoing.open().schemas.is_some() && outgoing.open().base.is_some();
    let committed =
        upload.session.commit(outgoing.lines() > transfer.background_above || changes_types).await;
    if committed.is_ok() || matches!(&committed, Err(Error::Refused(unchanged)) if unchanged.hash.is_some()) {
        upload.journal.remove();
    }
    committed
}

struct Upload {
    session: Session,
    journal: Journal,
    /// An earlier run got as far as the commit.
    is_committing: bool,
    collection: Collection,
    /// The keys of batches, and the hashes of files, that need not be sent.
    held: HashSet<String>,
}

impl Upload {
    async fn begin(collection: &Collection, outgoing: &dyn Outgoing, transfer: &Transfer) -> Result<Self> {
        let observer = &collection.client.observer;
        let folder = transfer.journal.as_deref();
        let (journal, noted, mut held) =
            match folder.map(|folder| Journal::open(folder, &collection.url, outgoing.sources())) {
                Some(Err(error @ Error::Io { .. })) => {
                    observer.note(Note::NotResumable(&error));
                    Default::default()
                }
                opened => opened.transpose()?.unwrap_or_default(),
            };
        let (fingerprint, collection) = (outgoing.fingerprint(), collection.clone());
        if let Some(noted) = noted {
            let session = collection.session(noted.opened);
            let state = match session.status().await {
                // It is gone, or it was another token's.
                Err(error) if matches!(error.status(), Some(403 | 404)) => SessionState::Expired,
                status => status?.status,
            };
            if noted.fingerprint == fingerprint
                && !matches!(state, SessionState::Failed | SessionState::Expired)
            {
                held.extend(session.uploads().await?.into_iter().flatten().map(|upload| upload.key));
                observer.note(Note::Resumed);
                return Ok(Self {
                    session,
                    journal,
                    is_committing: state != SessionState::Open,
                    collection,
                    held,
                });
            }
            if state == SessionState::Open {
                observer.note(Note::Restarted);
                session.abandon().await?;
            }
        }
        let session = collection.open_session(outgoing.open()).await?;
        // A request cannot say "only if there is no version yet".
        if session.opened().base != outgoing.open().base {
            session.abandon().await?;
            return Err(Error::Overtaken);
        }
        if let Err(error) = journal.begin(&Noted { fingerprint, opened: session.opened().clone() }) {
            observer.note(Note::NotResumable(&error));
        }
        Ok(Self { session, journal, is_committing: false, collection, held: HashSet::new() })
    }

    /// Returns how many files it sent.
    async fn send_files(&self, files: Files, concurrency: usize) -> Result<u64> {
        let (observer, limit) = (&self.collection.client.observer, self.session.opened().limits.file_bytes);
        let files: Vec<_> =
            files.into_iter().filter(|(file, _)| !self.held.contains(&file.to_string())).collect();
        if let Some((_, (path, size))) = files.iter().find(|(_, (_, size))| *size > limit) {
            let message = format!("the file has {size} bytes, over the server's limit of {limit}");
            return Err(Problem::new(Cause::TooLarge, message).at(Place::of(path)).into());
        }
        if !files.is_empty() {
            observer.start(Stage::UploadingFiles, files.iter().map(|(_, (_, size))| size).sum());
        }
        let sent = stream::iter(files).map(|(file, (path, size))| async move {
            self.collection.put_file(file, &path).await?;
            self.journal.acknowledge(&file.to_string());
            observer.advance(size);
            Ok(1)
        });
        sum(sent.buffer_unordered(concurrency)).await
    }

    /// Returns how many lines it sent. Ids never repeat, so the order of arrival does not matter.
    async fn send_lines(&self, outgoing: Arc<dyn Outgoing>, transfer: &Transfer) -> Result<u64> {
        let (client, offered) = (&self.collection.client, self.session.opened().limits);
        let line_bytes = usize::try_from(offered.batch_bytes).unwrap_or(usize::MAX);
        let limits = BatchLimits {
            bytes: transfer.batch_bytes.min(line_bytes),
            line_bytes,
            lines: offered.batch_lines,
        };
        let compresses = match transfer.compression {
            Compression::UnlessLoopback => !client.origin().is_loopback(),
            chosen => chosen == Compression::Always,
        };
        let encoding = [extension::ZSTD, extension::GZIP]
            .into_iter()
            .find(|name| compresses && self.session.offers(name));

        client.observer.start(Stage::Uploading, outgoing.lines());
        let sent = batches(outgoing, limits).map_ok(|(batch, lines): (Batch, u64)| async move {
            let key = batch.key.clone().unwrap_or_default();
            let is_held = self.held.contains(&key);
            if !is_held {
                self.session.upload(&blocking(move || encode(batch, encoding)).await).await?;
                self.journal.acknowledge(&key);
            }
            client.observer.advance(lines);
            Ok(if is_held { 0 } else { lines })
        });
        sum(sent.try_buffer_unordered(transfer.concurrency.max(1))).await
    }
}

async fn sum(counts: impl futures::Stream<Item = Result<u64>>) -> Result<u64> {
    counts.try_fold(0, |sum, count| std::future::ready(Ok(sum + count))).await
}

fn encode(batch: Batch, encoding: Option<&'static str>) -> Batch {
    let compressed = match encoding {
        None => return batch,
        Some(extension::ZSTD) => zstd::bulk::compress(&batch.body, 3),
        Some(_) => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(3));
            encoder.write_all(&batch.body).and_then(|()| encoder.finish())
        }
    };
    match compressed {
        Ok(body) if body.len() < batch.body.len() => Batch { body: body.into(), encoding, ..batch },
        _ => batch,
    }
}
