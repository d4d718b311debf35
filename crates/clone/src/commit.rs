//! Committing to a clone: a version that has a root here, and no entry in any log yet.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use bytes::Bytes;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use underlay_client::{Changeset, Counts, Observer, Outcome, Push, Versions};
use underlay_commit::Changed;
use underlay_protocol::{FileHash, Metadata, Salt, Semver, Timestamp, VersionHash, Visibility};
use underlay_repository::{Snapshot, keys, verify::hashed};
use underlay_wire::{Changes, CommitResult, HeadRef, VersionRef};

use crate::{Error, Local, Offline, Result, history::Step, local::close_off};

const CHANGESETS: &str = "commits";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unpushed {
    /// The place in the log and the number that it will get.
    pub seq: u64,
    pub semver: Semver,
    /// If it has a private set and the collection's salt is not known here, the server's will be another.
    pub hash: VersionHash,
    pub base_semver: Option<Semver>,
    pub message: Option<String>,
    pub created_at: Timestamp,
    pub changes: Changes,
    /// The name of the folder with what a push sends.
    pub(crate) changeset: String,
}

pub struct Committed {
    /// `Published` is a commit that is made.
    pub outcome: Outcome,
    pub counts: Counts,
}

pub(crate) fn is_same(a: &Snapshot, b: &Snapshot) -> bool {
    a.sets == b.sets && a.metadata.as_ref().map(Metadata::as_str) == b.metadata.as_ref().map(Metadata::as_str)
}

impl Local {
    /// Does what [`underlay_client::Collection::push`] does, with the same guards, but here and offline.
    pub async fn commit(&mut self, push: Push, observer: &Observer) -> Result<Committed> {
        let base = self.find(VersionRef::Latest).await?;
        let lacks_private = match &base {
            Some(base) => {
                !self.holds_private(base.seq) && self.repository.read_root(base.hash).await?.private.is_some()
            }
            None => false,
        };
        if let Some(base) = base.as_ref().filter(|_| lacks_private && !push.allow.drop_private) {
            return Err(Error::PrivateSetAbsent(base.semver));
        }
        let (offline, is_dry_run) =
            (Offline { local: Self::open(&self.dir)?, observer: observer.clone() }, push.dry_run);
        let version = match &base {
            Some(base) => Some(offline.version(VersionRef::Semver(base.semver)).await?),
            None => None,
        };
        let is_public =
            self.repository.read_collection(self.state.id).await?.visibility == Visibility::Public;
        let prepared = push.prepare(&offline, version, is_public).await?;
        let unchanged = || match &base {
            Some(base) => Ok(Outcome::Unchanged(HeadRef { semver: base.semver, hash: base.hash })),
            None => Err(underlay_client::Error::Usage("there is nothing to commit".into())),
        };
        let outcome = if prepared.changes_nothing() {
            unchanged()?
        } else if is_dry_run {
            Outcome::DryRun
        } else {
            // What is not published yet is nobody else's to read.
            close_off(&self.dir)?;
            self.remove_spent_changesets();
            let folder = self.own_path(CHANGESETS);
            fs::create_dir_all(&folder).map_err(Error::at(&folder))?;
            let mut draft = tempfile::Builder::new()
                .prefix("")
                .rand_bytes(16)
                .tempdir_in(&folder)
                .map_err(Error::at(&folder))?;
            let mut changeset = prepared.save(draft.path()).await?;
            changeset.open.drop_private = lacks_private;
            for (file, (path, _)) in &prepared.files {
                self.add_file(*file, path).await?;
            }
            fs::File::open(&folder).and_then(|folder| folder.sync_all()).map_err(Error::at(&folder))?;
            // From here the saved state may name it, even if saving seems to fail.
            draft.disable_cleanup(true);
            let made = self.seal(&changeset, draft.path(), base.as_ref(), observer).await;
            if let Ok(saved) = Self::open(&self.dir) {
                saved.remove_spent_changesets();
            }
            made?.map_or_else(unchanged, |result| Ok(Outcome::Published(result)))?
        };
        Ok(Committed { outcome, counts: prepared.counts().clone() })
    }

    async fn add_file(&self, file: FileHash, path: &Path) -> Result<()> {
        let (key, opened) = (keys::file(&file), tokio::fs::File::open(path).await.map_err(Error::at(path))?);
        let name: &str = &path.display().to_string();
        let pieces = stream::try_unfold(opened, |mut opened| async move {
            let mut piece = Vec::with_capacity(1 << 20);
            let len = opened
                .read_buf(&mut piece)
                .await
                .map_err(|error| underlay_store::Error::from_io(name, error))?;
            Ok((len > 0).then(|| (Bytes::from(piece), opened)))
        });
        match self.repository.store().put_stream(&key, hashed(file, pieces.boxed())).await {
            Err(error) if error.kind == underlay_store::ErrorKind::Damaged => {
                Err(underlay_client::Error::InputChanged(name.into()).into())
            }
            stored => Ok(stored?),
        }
    }

    /// None if the version is its base.
    async fn seal(
        &mut self,
        changeset: &Changeset,
        folder: &Path,
        base: Option<&Step>,
        observer: &Observer,
    ) -> Result<Option<CommitResult>> {
        let view = match base {
            Some(base) => Some(self.view(base).await?),
            None => None,
        };
        let assembled = self.build(changeset, view.as_ref(), observer).await?;
        let drops_private = changeset.open.drop_private;
        if !drops_private && view.is_some_and(|view| is_same(view.snapshot(), &assembled.snapshot)) {
            return Ok(None);
        }
        let mut salt = Salt([0; 32]);
        getrandom::fill(&mut salt.0).map_err(|error| Error::at(&self.dir)(std::io::Error::other(error)))?;
        let (root, private) = assembled.snapshot.seal(self.salt().await?.unwrap_or(salt));
        self.repository.write_root(&root, private.as_ref()).await?;

        let (seq, base_semver) = (base.map_or(0, |base| base.seq) + 1, base.map(|base| base.semver));
        if private.is_some() && self.state.with_private != Some(true) {
            self.state.public_through = self.head().await?.map_or(0, |head| head.seq);
            self.state.private_by_commit = self.state.with_private.replace(true) == Some(false);
        }
        let Changed { added, removed, updated } = assembled.changed;
        let (semver, hash, changes) =
            (Semver::after(base_semver, assembled.bump), root.hash(), Changes { added, removed, updated });
        self.state.counted = Some((hash, assembled.ledger));
        self.state.commits.push(Unpushed {
            seq,
            semver,
            hash,
            base_semver,
            message: changeset.open.message.clone(),
            created_at: Timestamp::from_millis(0) + UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO),
            changes,
            changeset: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        });
        self.save().await?;
        let sets = &assembled.snapshot.sets;
        let record_count = sets
            .public
            .types
            .values()
            .chain(sets.private.types.values())
            .map(|listed| listed.tree.count)
            .sum();
        let file_count = sets.public.files.count + sets.private.files.count - assembled.ledger.shared_files;
        Ok(Some(CommitResult { semver, hash, record_count, file_count, changes }))
    }

    pub(crate) fn changeset_folder(&self, commit: &Unpushed) -> PathBuf {
        self.own_path(CHANGESETS).join(&commit.changeset)
    }

    /// Those of commits that were pushed, discarded or never finished. What stays is tried again next time.
    pub(crate) fn remove_spent_changesets(&self) {
        for folder in
            fs::read_dir(self.own_path(CHANGESETS)).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            if !self.state.commits.iter().any(|commit| self.changeset_folder(commit) == folder) {
                let _ = fs::remove_dir_all(folder);
            }
        }
    }
}
