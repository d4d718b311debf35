//! A mirror's job: copying the versions that it lacks, in the protocol's write order.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use underlay_catalog::{Collection, Copied, Lease, MirrorRow, VersionRow};
use underlay_protocol::{CollectionId, CollectionInfo, FileHash, Visibility, json::to_canonical};
use underlay_repository::{
    Repository, keys,
    read::{Reached, View},
    task::Task,
};
use underlay_store::ErrorKind;
use underlay_wire::{MirrorId, Sets};

use super::{at_mirror, binding, check_privacy, copy::Copier};
use crate::{Engine, Error, Result, takedowns::Withholding};

/// After this long a job makes way for other mirrors, and goes on later from where it was.
const TURN: Duration = Duration::from_secs(60);
/// Progress is recorded at least this often, in time and in steps.
const NOTE_EVERY: (Duration, u64) = (Duration::from_secs(2), 512);
const AT_ONCE: usize = 32;

pub(super) async fn describe_to(mirror: &Repository, info: &CollectionInfo) -> Result<()> {
    mirror.store().put(&keys::collection(info.id), to_canonical(info).into()).await.map_err(at_mirror)
}

/// A place that gets nothing more is still told this much, or an import from it would make the collection public.
async fn mark_private(mirror: &Repository, id: CollectionId) -> Result<()> {
    match mirror.read_collection(id).await {
        Ok(info) if info.visibility == Visibility::Public => {
            describe_to(mirror, &CollectionInfo { visibility: Visibility::Private, ..info }).await
        }
        Err(error) if error.kind != ErrorKind::Missing => Err(at_mirror(error)),
        _ => Ok(()),
    }
}

/// Every turn starts by writing `collection.json`, so without it nothing copied so far can be counted on.
async fn is_emptied(mirror: &Repository, id: CollectionId) -> Result<bool> {
    Ok(!mirror.store().has(&keys::collection(id)).await.map_err(at_mirror)?)
}

struct Turn<'a> {
    engine: &'a Engine,
    lease: &'a Lease,
    id: MirrorId,
    collection: Collection,
    with_private: bool,
    withholding: Arc<Withholding>,
    mirror: Repository,
    copier: Copier,
    copied: Copied,
    /// Where the mirror's own head was. It never goes back.
    found_seq: u64,
    began: Instant,
}

impl Turn<'_> {
    /// Returns false if the turn is over: its time is up, or what may be copied has changed.
    async fn note(&self, skipped: &[FileHash], filled: &[FileHash]) -> Result<bool> {
        self.engine.catalog.note_copied(self.lease, self.id, self.copied, skipped, filled).await?;
        let (then, now) = (&self.collection, self.engine.reload(self.collection.info.id).await?);
        let is_same =
            (then.takedown_revision, then.info.visibility) == (now.takedown_revision, now.info.visibility);
        Ok(is_same && self.began.elapsed() < TURN)
    }

    async fn view(&self, row: &VersionRow) -> Result<View> {
        Ok(self.engine.reader.view(row.entry.version_hash, self.with_private && !row.public_only).await?)
    }

    /// Copies the files, leaves and schemas. Returns the interior nodes, or none if the turn ended first.
    async fn copy_bottom(&mut self, view: &View, base: Option<&View>) -> Result<Option<Vec<Reached>>> {
        let (copier, withholding, done) = (self.copier.clone(), self.withholding.clone(), self.copied.steps);
        let is_withheld = |reached: &Reached| matches!(reached, Reached::File(file) if withholding.files.contains(&file.hash));
        let is_interior = |reached: &Reached| matches!(reached, Reached::Node(subtree) if subtree.level > 0);
        let steps = view.reached(base).zip(stream::iter(1..)).map(|(reached, step): (_, u64)| {
            let is_due = reached
                .as_ref()
                .is_ok_and(|reached| step > done && !is_withheld(reached) && !is_interior(reached));
            let copier = copier.clone();
            Task::spawn(async move {
                let reached = reached?;
                if is_due {
                    copier.reached(&reached).await?;
                }
                Result::Ok((reached, step))
            })
        });
        let (mut steps, mut interior, mut skipped) =
            (steps.buffered(AT_ONCE).boxed(), Vec::new(), Vec::new());
        let mut noted = Instant::now();
        while let Some((reached, step)) = steps.try_next().await? {
            match reached {
                Reached::File(file) if step > done && is_withheld(&reached) => skipped.push(file.hash),
                reached if is_interior(&reached) => interior.push(reached),
                _ => {}
            }
            if step > done && (noted.elapsed() >= NOTE_EVERY.0 || step % NOTE_EVERY.1 == 0) {
                (self.copied.steps, noted) = (step, Instant::now());
                if !self.note(&std::mem::take(&mut skipped), &[]).await? {
                    return Ok(None);
                }
            }
        }
        if !skipped.is_empty() {
            self.note(&skipped, &[]).await?;
        }
        Ok(Some(interior))
    }

    /// Returns false if the turn is over.
    async fn copy_version(&mut self, row: &VersionRow, base: Option<&VersionRow>) -> Result<bool> {
        let (view, base) = (
            self.view(row).await?,
            futures::future::OptionFuture::from(base.map(|base| self.view(base))).await,
        );
        let base = base.transpose()?;
        let hidden = view.find_withheld(&self.withholding.records).await?;
        if view.clone().hiding(hidden).pack_has_hidden(base.as_ref()).await? {
            let semver = row.entry.semver;
            let message = format!(
                "The mirror stops before {semver}, which would carry a record that is withheld for legal reasons"
            );
            return Err(Error::refused(451, message));
        }
        let Some(mut interior) = self.copy_bottom(&view, base.as_ref()).await? else { return Ok(false) };
        let level = |reached: &Reached| if let Reached::Node(subtree) = reached { subtree.level } else { 0 };
        interior.sort_by_key(level);
        for nodes in interior.chunk_by(|a, b| level(a) == level(b)) {
            let copies: Vec<_> = nodes.iter().map(|node| self.copier.reached(node)).collect();
            stream::iter(copies).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        }
        if is_emptied(&self.mirror, row.entry.collection_id).await? {
            return Err(Error::refused(
                409,
                "The location was emptied during the copy, which will start again",
            ));
        }
        for key in view.root_keys().await? {
            self.copier.object(&key, 0).await?;
        }
        self.mirror.write_entry(&row.entry).await.map_err(at_mirror)?;
        if row.entry.seq > self.found_seq {
            let (key, head) = (keys::head(row.entry.collection_id), to_canonical(&row.entry.head()));
            self.mirror.store().put(&key, head.into()).await.map_err(at_mirror)?;
        }
        self.copied = Copied { seq: row.entry.seq, steps: 0, ..self.copied };
        self.note(&[], &[]).await
    }

    async fn run(mut self) -> Result<()> {
        let (catalog, id) = (&self.engine.catalog, self.collection.info.id);
        describe_to(&self.mirror, &self.collection.info).await?;
        let mut lifted = catalog.lifted_gaps(self.id).await?;
        lifted.retain(|file| !self.withholding.files.contains(file));
        for file in lifted {
            self.copier.object(&keys::file(&file), u64::MAX).await?;
            if !self.note(&[], &[file]).await? {
                return Ok(());
            }
        }
        let mut base = catalog.version_at(id, self.copied.seq).await?;
        while self.copied.seq < self.collection.head_seq {
            let row = catalog.version_at(id, self.copied.seq + 1).await?.ok_or_else(Error::not_found)?;
            if !self.copy_version(&row, base.as_ref()).await? {
                return Ok(());
            }
            base = Some(row);
        }
        self.copied.revision = self.collection.revision;
        self.note(&[], &[]).await.map(drop)
    }
}

impl Engine {
    /// How much of the log the mirror has. One that has more, or another history, is never written to: it may be
    /// all that is left of those versions.
    pub(super) async fn mirrored_seq(&self, mirror: &Repository, id: CollectionId) -> Result<u64> {
        let Some(head) = mirror.read_head(id).await.map_err(at_mirror)? else { return Ok(0) };
        if self.catalog.version_at(id, head.seq).await?.is_some_and(|ours| ours.entry.head() == head) {
            return Ok(head.seq);
        }
        Err(Error::refused(
            409,
            "The location holds versions of this collection that this server does not have, so it is left alone",
        ))
    }

    async fn take_turn(&self, lease: &Lease, row: MirrorRow) -> Result<()> {
        let (target, collection) = (&row.status.target, self.reload(row.collection).await?);
        let credentials = self.mirroring()?.0.open(&row.credentials, &binding(row.collection, target))?;
        let mirror = self.connect_mirror(target, &credentials).await?;
        if let Err(refusal) = check_privacy(&collection, target) {
            return mark_private(&mirror, row.collection).await.and(Err(refusal));
        }
        let found_seq = self.mirrored_seq(&mirror, row.collection).await?;
        let mut copied = row.copied;
        // The second happens when a paused worker's head lands late.
        if is_emptied(&mirror, row.collection).await? || found_seq < copied.seq {
            copied = Copied { seq: found_seq.min(copied.seq), ..Copied::default() };
            self.catalog.note_copied(lease, row.status.id, copied, &[], &[]).await?;
        }
        let turn = Turn {
            engine: self,
            lease,
            id: row.status.id,
            with_private: target.sets == Sets::All,
            withholding: self.withholding(collection.takedown_revision).await?,
            collection,
            copier: Copier::new(self.reader.clone(), self.repository.store().clone(), mirror.store().clone()),
            mirror,
            copied,
            found_seq,
            began: Instant::now(),
        };
        turn.run().await
    }

    pub(crate) async fn run_mirror(&self, lease: &Lease, id: MirrorId) -> Result<()> {
        let row = self.catalog.mirror(id).await?.ok_or_else(Error::not_found)?;
        let error = match self.take_turn(lease, row).await {
            Err(fenced @ Error::Catalog(underlay_catalog::Error::Fenced)) => return Err(fenced),
            outcome => outcome.err(),
        };
        if let Some(error) = &error {
            tracing::warn!(mirror = %id, %error, "a mirror is behind");
        }
        Ok(self.catalog.rest_mirror(lease, id, error.map(|error| error.body().error).as_deref()).await?)
    }
}
