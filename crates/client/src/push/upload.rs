//! Opens or resumes a plan's session, and sends what the server does not hold yet.

use std::{collections::HashSet, io::Write, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use underlay_wire::{SessionState, extension};

use super::{
    Compression,
    batches::BatchLimits,
    files::Lacking,
    journal::{Journal, Noted},
    plan::Plan,
};
use crate::{
    Batch, Cause, Collection, Error, Note, Place, Problem, Result, Session, Stage, parallel::blocking,
};

pub(super) struct Upload {
    pub session: Session,
    pub journal: Journal,
    /// An earlier run got as far as the commit.
    pub is_committing: bool,
    collection: Collection,
    /// The keys of batches, and the hashes of files, that need not be sent.
    held: HashSet<String>,
}

impl Upload {
    pub async fn begin(collection: &Collection, plan: &Plan) -> Result<Self> {
        let observer = &collection.client.observer;
        let folder = plan.push.transfer.journal.as_deref();
        let (journal, noted, mut held) =
            match folder.map(|folder| Journal::open(folder, &collection.url, &plan.push.inputs)) {
                Some(Err(error @ Error::Io { .. })) => {
                    observer.note(Note::NotResumable(&error));
                    Default::default()
                }
                opened => opened.transpose()?.unwrap_or_default(),
            };
        let (fingerprint, collection) = (plan.fingerprint(), collection.clone());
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
        let session = collection.open_session(&plan.open).await?;
        // A request cannot say "only if there is no version yet".
        if session.opened().base != plan.open.base {
            session.abandon().await?;
            return Err(Error::Overtaken);
        }
        if let Err(error) = journal.begin(&Noted { fingerprint, opened: session.opened().clone() }) {
            observer.note(Note::NotResumable(&error));
        }
        Ok(Self { session, journal, is_committing: false, collection, held: HashSet::new() })
    }

    /// Returns how many files it sent.
    pub async fn send_files(&self, lacking: Lacking, concurrency: usize) -> Result<u64> {
        let (observer, limit) = (&self.collection.client.observer, self.session.opened().limits.file_bytes);
        let files: Vec<_> =
            lacking.found.into_iter().filter(|(file, _)| !self.held.contains(&file.to_string())).collect();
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
    pub async fn send_lines(&self, plan: &Arc<Plan>, concurrency: usize) -> Result<u64> {
        let (client, offered) = (&self.collection.client, self.session.opened().limits);
        let line_bytes = usize::try_from(offered.batch_bytes).unwrap_or(usize::MAX);
        let limits = BatchLimits {
            bytes: plan.push.transfer.batch_bytes.min(line_bytes),
            line_bytes,
            lines: offered.batch_lines,
        };
        let compresses = match plan.push.transfer.compression {
            Compression::UnlessLoopback => !client.origin().is_loopback(),
            chosen => chosen == Compression::Always,
        };
        let encoding = [extension::ZSTD, extension::GZIP]
            .into_iter()
            .find(|name| compresses && self.session.offers(name));

        client.observer.start(Stage::Uploading, plan.lines());
        let (sender, mut batches) = mpsc::channel(1);
        let plan = plan.clone();
        // The channel closes only once sending has failed, and then that error is the one reported.
        let emit = move |batch, lines| sender.blocking_send((batch, lines)).map_err(|_| Error::Overtaken);
        let cutting = blocking(move || plan.cut(limits, emit));
        let sent = stream::poll_fn(move |context| batches.poll_recv(context)).map(
            |(batch, lines): (Batch, u64)| async move {
                let key = batch.key.clone().unwrap_or_default();
                let is_held = self.held.contains(&key);
                if !is_held {
                    self.session.upload(&blocking(move || encode(batch, encoding)).await).await?;
                    self.journal.acknowledge(&key);
                }
                client.observer.advance(lines);
                Ok(if is_held { 0 } else { lines })
            },
        );
        let sent = sum(sent.buffer_unordered(concurrency)).await?;
        cutting.await.map(|()| sent)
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
