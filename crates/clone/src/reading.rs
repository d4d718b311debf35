//! Reading a clone as a server would be read.

use std::{future::ready, path::Path};

use async_trait::async_trait;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream::BoxStream};
use tokio::io::AsyncWriteExt;
use underlay_client::{Error, Finder, Listing, Observer, RecordLines, Result, Stage, Versions};
use underlay_protocol::{FileHash, RecordHash, Semver, SetKind, TypeSlug, log::Entry};
use underlay_repository::{
    keys,
    read::{Change, Fetch, Moves, Position, Selection, View},
    task::{Task, offload},
};
use underlay_store::ErrorKind;
use underlay_wire::{self as wire, ChangeKind, VersionRef};

use crate::{Local, history::Step};

const PAGE_ITEMS: usize = 5000;
const PAGE_BYTES: u64 = 8 << 20;
const AHEAD: usize = 8;

/// A clone's versions, unpushed commits included.
pub struct Offline {
    pub local: Local,
    pub observer: Observer,
}

fn failure(error: impl Into<crate::Error>) -> Error {
    match error.into() {
        crate::Error::Client(error) => error,
        crate::Error::Store(error) if matches!(error.kind, ErrorKind::Missing | ErrorKind::Damaged) => {
            Error::Damaged(error.to_string())
        }
        other => Error::Io { what: "the clone".into(), cause: std::io::Error::other(other) },
    }
}

impl Offline {
    async fn open(&self, version: VersionRef) -> Result<(Step, View)> {
        let step = self.local.find(version).await.map_err(failure)?;
        let step = step.ok_or_else(|| Error::NotFound(format!("the clone has no version {version}")))?;
        let view = self.local.view(&step).await.map_err(failure)?;
        Ok((step, view))
    }
}

#[async_trait]
impl Versions for Offline {
    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn log(&self) -> Result<Vec<Entry>> {
        let (local, mut entries) = (&self.local, Vec::<Entry>::new());
        let (id, pinned) = (local.state.id, local.expectations().keys.unwrap_or_default());
        for seq in 1..=local.head().await.map_err(failure)?.map_or(0, |head| head.seq) {
            let entry = local.repository.read_entry(id, seq).await.map_err(failure)?;
            let checked = entry.verify(id, entries.last().map(Entry::head).as_ref(), &pinned);
            checked.map_err(|error| Error::Damaged(format!("{}: {error}", keys::log_entry(id, seq))))?;
            entries.push(entry);
        }
        Ok(entries)
    }

    async fn version(&self, version: VersionRef) -> Result<wire::Version> {
        let (Step { semver, hash, base_semver, message, app_id, created_at, .. }, view) =
            self.open(version).await?;
        let (sets, files) = (&view.snapshot().sets, view.file_trees());
        let count =
            |slug: &TypeSlug| SetKind::BOTH.iter().map(|set| sets[*set].tree(slug.as_str()).count).sum();
        let listed = || sets.public.types.values().chain(sets.private.types.values());
        let mut summary = wire::Summary {
            semver,
            hash,
            base_semver,
            message,
            app_id,
            created_at,
            record_count: listed().map(|listed| listed.tree.count).sum(),
            file_count: files.public.count,
            total_bytes: listed().map(|listed| listed.tree.bytes).sum::<u64>() + files.public.bytes,
            type_counts: view.types().into_keys().map(|slug| (slug.clone(), count(&slug))).collect(),
            ark: None,
        };
        let mut only_private = self.local.reader.files_lost(files.private, files.public);
        while let Some(file) = only_private.try_next().await.map_err(failure)? {
            summary.file_count += 1;
            summary.total_bytes += file.size;
        }
        let schemas = view.schema_texts().await.map_err(failure)?;
        Ok(wire::Version { summary, metadata: view.snapshot().metadata.clone(), schemas })
    }

    async fn record(&self, version: VersionRef, slug: &TypeSlug, id: &str) -> Result<wire::Record> {
        let (step, view) = self.open(version).await?;
        let found = view.find(slug.as_str(), id).await.map_err(failure)?;
        let found = found.ok_or_else(|| Error::NotFound(format!("{} has no such record", step.semver)))?;
        let found = found.with_record().await.map_err(failure)?;
        if RecordHash::of(found.first().text) != found.first().hash() {
            return Err(Error::Damaged("the record does not have its hash".into()));
        }
        Ok(wire::Record { semver: Some(step.semver), ..found.first().to_record().map_err(failure)? })
    }

    async fn diff(
        &self,
        from: Option<VersionRef>,
        to: VersionRef,
        cursor: Option<String>,
    ) -> Result<wire::Diff> {
        let (step, view) = self.open(to).await?;
        let (from, base) = match from.or(step.base_semver.map(VersionRef::Semver)) {
            Some(from) => self.open(from).await.map(|(from, base)| (Some(from.semver), Some(base)))?,
            None => (None, None),
        };
        // A cursor is the last type and id of its page. No type holds a slash.
        let after = cursor.as_deref().and_then(|cursor| cursor.split_once('/'));
        let selection = Selection {
            slug: None,
            after: after.map(|(slug, id)| Position { slug: slug.into(), id: id.into() }),
        };
        let meta = view.diff_meta(base.as_ref(), after.is_none()).await.map_err(failure)?;
        let changes = view.changes(base.as_ref(), &selection, Moves::Ignore).map_ok(Change::describe);
        let mut changes = changes.try_buffered(AHEAD).boxed();
        let (mut added, mut updated, mut removed) = (Vec::new(), Vec::new(), Vec::new());
        let (mut count, mut bytes, mut next_cursor) = (0, 0, None);
        while next_cursor.is_none()
            && let Some((kind, record)) = changes.try_next().await.map_err(failure)?
        {
            (count, bytes) =
                (count + 1, bytes + record.data.as_ref().map_or(0, |data| data.get().len() as u64));
            next_cursor =
                (count == PAGE_ITEMS || bytes > PAGE_BYTES).then(|| format!("{}/{}", record.slug, record.id));
            match kind {
                ChangeKind::Added => added.push(record),
                ChangeKind::Updated => updated.push(record),
                ChangeKind::Removed => removed.push(record),
            }
        }
        let pagination =
            wire::Page { limit: count as u64, has_more: next_cursor.is_some(), next_cursor, total: None };
        Ok(wire::Diff { from, to: step.semver, added, updated, removed, pagination, meta })
    }

    async fn lines(
        &self,
        version: Semver,
        slug: Option<TypeSlug>,
    ) -> Result<BoxStream<'static, Result<RecordLines>>> {
        let (view, observer) = (self.open(VersionRef::Semver(version)).await?.1, self.observer.clone());
        let selection = Selection { slug: slug.map(|slug| slug.to_string()), after: None };
        observer.start(Stage::Downloading, view.extent(&selection).await.map_err(failure)?.records);
        let check = |piece: bytes::Bytes| {
            let damaged = |error| match error {
                Error::Unsound(problem) => Error::Damaged(problem),
                other => other,
            };
            Task::spawn(offload(move || RecordLines::check(&piece).map_err(damaged)))
        };
        let lines = view.lines(&selection).map_err(failure).map_ok(check).try_buffered(AHEAD);
        Ok(lines.inspect_ok(move |lines| observer.advance(lines.count)).boxed())
    }

    async fn manifest(&self, version: Semver) -> Result<BoxStream<'static, Result<Vec<Listing>>>> {
        let batches = self
            .open(VersionRef::Semver(version))
            .await?
            .1
            .records(&Selection::default(), Fetch::ALL_ENTRIES);
        let pages = batches.map_ok(|batch| {
            batch
                .items()
                .map(|item| Listing::new(item.slug(), &item.id(), item.hash(), item.is_private()))
                .collect()
        });
        Ok(pages.map_err(failure).boxed())
    }

    async fn finder(&self, version: Semver) -> Result<Finder> {
        let view = self.open(VersionRef::Semver(version)).await?.1;
        Ok(Box::new(move |lookup| view.clone().look_up(lookup).map_err(failure).boxed()))
    }

    async fn files(&self, version: Semver, after: Option<FileHash>) -> Result<Vec<FileHash>> {
        let files = self.open(VersionRef::Semver(version)).await?.1.files(after, PAGE_ITEMS as u64);
        files.take(PAGE_ITEMS).and_then(|file| ready(Ok(file.hash))).try_collect().await.map_err(failure)
    }

    async fn has_file(&self, file: FileHash, in_public: bool) -> Result<bool> {
        let local = &self.local;
        if !local.dir.join(keys::file(&file)).exists() && !local.state.absent_files.contains_key(&file) {
            return Ok(false);
        }
        // The folder may also have files that only a discarded commit had.
        for seq in (1..=local.last_seq().await.map_err(failure)?).rev() {
            let hash = local.step(seq).await.map_err(failure)?.hash;
            let view =
                local.reader.view(hash, !in_public && local.holds_private(seq)).await.map_err(failure)?;
            if view.file_size(file).await.map_err(failure)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn copy_file(&self, file: FileHash, path: &Path) -> Result<bool> {
        if self.local.state.absent_files.contains_key(&file) {
            return Ok(false);
        }
        let key = keys::file(&file);
        let mut bytes = underlay_repository::verify::hashed(
            file,
            self.local.repository.store().read(&key, None).await.map_err(failure)?,
        );
        let mut out = tokio::fs::File::create(path).await.map_err(Error::at(path))?;
        while let Some(piece) = bytes.try_next().await.map_err(failure)? {
            out.write_all(&piece).await.map_err(Error::at(path))?;
        }
        out.flush().await.map_err(Error::at(path)).map(|()| true)
    }
}
