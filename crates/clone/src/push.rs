//! Pushing a clone's commits, and recognising them when they come back in the log.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use underlay_client::{Changeset, Collection, Transfer};
use underlay_protocol::{SetKind, log::Entry};
use underlay_repository::keys;
use underlay_wire::CommitResult;

use crate::{Error, Local, PullOptions, Result, Unpushed, commit::is_same, packs::Remote};

impl Local {
    /// Publishes each unpushed commit as a version, and checks that the server built the same one. It pulls first.
    /// `published` hears of each, with the number of lines that this call sent for it.
    pub async fn push(
        &mut self,
        collection: &Collection,
        transfer: &Transfer,
        mut published: impl FnMut(CommitResult, u64),
    ) -> Result<()> {
        self.pull(collection, &PullOptions::default()).await?;
        while let Some(commit) = self.state.commits.first().cloned() {
            let (result, lines) = self.send(collection, &commit, transfer).await?;
            let (semver, theirs) = (result.semver, result.hash);
            let pulled = self.pull(collection, &PullOptions::default()).await;
            let is_pending = self.state.commits.first().is_some_and(|first| first.seq == commit.seq);
            match pulled {
                Ok(_) | Err(Error::Diverged(_)) if is_pending => {
                    return Err(Error::Mismatch { semver, ours: commit.hash, theirs });
                }
                Err(cause) if is_pending => return Err(Error::Unconfirmed { semver, cause: cause.into() }),
                pulled => {
                    published(result, lines);
                    pulled?;
                }
            }
        }
        Ok(())
    }

    async fn send(
        &self,
        collection: &Collection,
        commit: &Unpushed,
        transfer: &Transfer,
    ) -> Result<(CommitResult, u64)> {
        let (mut changeset, head) = (Changeset::load(&self.changeset_folder(commit))?, self.head().await?);
        // A repair can move the head on, and the guards saw only the base that the commit was made on.
        if let Some(head) = head.as_ref().filter(|head| head.seq + 1 != commit.seq) {
            return Err(Error::Diverged(head.semver));
        }
        changeset.open.base = head.as_ref().map(|head| head.semver);
        changeset.open.drop_private = false;
        let mut base = None;
        if let Some(head) = &head {
            base = Some(self.view(&head.into()).await?);
            if !self.holds_private(head.seq)
                && self.repository.read_root(head.version_hash).await?.private.is_some()
            {
                // The guards could not see that set, so a server that has it might publish what is private in it.
                let pack = Remote::new(collection).pack(head, Some(head.version_hash), true, None).await?;
                if !pack.is_public_only() {
                    return Err(Error::PrivateSetServed(head.semver));
                }
                changeset.open.drop_private = true;
            }
        }
        let (trees, mut files) = (self.view(&commit.into()).await?.file_trees(), BTreeMap::new());
        for set in SetKind::BOTH {
            let mut gained = self
                .reader
                .files_lost(trees[set], base.as_ref().map(|base| base.file_trees()[set]).unwrap_or_default());
            while let Some(file) = gained.try_next().await? {
                if !self.state.absent_files.contains_key(&file.hash)
                    && !collection.holds_file(file.hash).await?
                {
                    files.insert(file.hash, (self.dir.join(keys::file(&file.hash)), file.size));
                }
            }
        }
        Ok(collection.push_changeset(changeset, files, transfer).await?)
    }

    /// The commit that was meant for this entry's place in the log.
    fn commit_at(&self, entry: &Entry) -> Option<&Unpushed> {
        self.state.commits.first().filter(|commit| commit.seq == entry.seq)
    }

    /// With the collection's salt, a commit's hash on the server is known, and its root need not be fetched.
    pub(crate) async fn reseal_commit(&self, entry: &Entry) -> Result<()> {
        let Some(commit) = self.commit_at(entry).filter(|commit| commit.hash != entry.version_hash) else {
            return Ok(());
        };
        let snapshot = self.repository.read_snapshot(commit.hash, true).await?;
        match self.salt().await?.map(|salt| snapshot.seal(salt)) {
            Some((root, private)) if root.hash() == entry.version_hash => {
                Ok(self.repository.write_root(&root, private.as_ref()).await?)
            }
            None if !snapshot.sets.private.is_empty() => Ok(()),
            _ => Err(Error::Diverged(entry.semver)),
        }
    }

    /// The entry's version must be here. Where the hashes differ by the salt alone, the trees are the same.
    pub(crate) async fn retire_commit(&mut self, entry: &Entry) -> Result<()> {
        let Some(commit) = self.commit_at(entry) else { return Ok(()) };
        if !is_same(self.view(&commit.into()).await?.snapshot(), self.view(&entry.into()).await?.snapshot()) {
            return Err(Error::Diverged(entry.semver));
        }
        self.state.private_by_commit &= self.view(&entry.into()).await?.snapshot().sets.private.is_empty();
        self.state.commits.remove(0);
        self.save().await?;
        self.remove_spent_changesets();
        Ok(())
    }
}
