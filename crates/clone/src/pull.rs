//! Making a clone, or bringing one up to date.

use std::{collections::BTreeMap, path::Path};

use serde::Serialize;
use underlay_client::{Collection, Stage};
use underlay_protocol::{
    CollectionId, CollectionInfo, FileHash, PerSet, Visibility,
    json::to_canonical,
    log::{Entry, PublicKey},
    tree::Tree,
};
use underlay_repository::{keys, verify::Checker};
use underlay_wire::HeadRef;

use crate::{
    Absent, Local, Result, TrustedKey,
    local::{State, close_off},
    log::{Fetched, fetch},
    packs::Remote,
    trust::Trust,
};

#[derive(Debug, Clone, Default)]
pub struct PullOptions {
    /// Keys to trust from now on. A clone that trusts none yet pins those that signed the log.
    pub trust: Vec<TrustedKey>,
    /// A new clone takes only the public set, even if the client may read both.
    pub public_only: bool,
    /// Drop the commits that are not pushed.
    pub discard_commits: bool,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pulled {
    pub id: CollectionId,
    pub head: Option<HeadRef>,
    /// How many versions the clone has, and how many of them are new.
    pub versions: u64,
    pub new_versions: u64,
    /// Of packs and files.
    pub received_bytes: u64,
    /// Whether the clone takes private sets too.
    pub with_private: bool,
    /// The keys that were trusted for no better reason than that they came first.
    pub pinned: Vec<PublicKey>,
    pub absent_files: BTreeMap<FileHash, Absent>,
}

/// Brings every version of a collection into `dir`, which is a clone of it, or else is empty or does not exist.
///
/// The log is checked whole before any version is taken, and each version before its root is written. After a
/// failure, the same call carries on. With a token that may read them it takes the private sets too, and then only
/// the folder's user may enter it.
pub async fn pull(collection: &Collection, dir: &Path, options: &PullOptions) -> Result<Pulled> {
    if Local::is_at(dir) {
        return Local::lock(dir).await?.pull(collection, options).await;
    }
    Local::check_vacant(dir)?;
    let mut trust = Trust::new(&[], &options.trust);
    let fetched = fetch(collection, None, &mut trust).await?;
    let with_private = (options.public_only || !collection.client().has_token()).then_some(false);
    let state = State {
        url: collection.url().clone(),
        id: fetched.info.id,
        with_private,
        private_by_commit: false,
        public_through: 0,
        trusted: Vec::new(),
        absent_files: BTreeMap::new(),
        commits: Vec::new(),
        counted: None,
    };
    let is_secret = with_private.is_none() || fetched.info.visibility != Visibility::Public;
    Local::create(dir, state, is_secret).await?.take(collection, fetched, trust).await
}

impl Local {
    /// From now on the clone follows this URL, if its log continues the clone's.
    pub async fn pull(&mut self, collection: &Collection, options: &PullOptions) -> Result<Pulled> {
        if options.public_only && *self.state.with_private.get_or_insert(false) {
            let problem = format!("{} holds private sets already", self.dir.display());
            return Err(underlay_client::Error::Usage(problem).into());
        }
        let mut trust = Trust::new(&self.state.trusted, &options.trust);
        let fetched = fetch(collection, Some(self), &mut trust).await?;
        if options.discard_commits {
            self.state.commits.clear();
            if std::mem::take(&mut self.state.private_by_commit) {
                self.state.with_private = Some(false);
            }
        }
        self.take(collection, fetched, trust).await
    }

    async fn take(&mut self, collection: &Collection, fetched: Fetched, trust: Trust) -> Result<Pulled> {
        if fetched.info.visibility != Visibility::Public {
            close_off(&self.dir)?;
        }
        self.state.trusted = trust.trusted;
        self.save().await?;
        self.remove_spent_changesets();
        self.describe(fetched.info.clone(), &trust.signers).await?;

        let (remote, checker) = (Remote::new(collection), Checker::new(self.repository.clone()));
        let (observer, new_versions, mut head) =
            (collection.client().observer(), fetched.count, self.head().await?);
        observer.start(Stage::Pulling, new_versions);
        self.fetch_absent_files(&remote).await?;
        for entry in fetched.entries() {
            let entry = entry?;
            self.take_version(&remote, &checker, &entry, head.as_ref()).await?;
            observer.advance(1);
            head = Some(entry);
        }
        // Only now, since any host can repeat a log, and pushes go to this address too.
        if self.state.url != *collection.url() {
            self.state.url = collection.url().clone();
            self.save().await?;
        }
        Ok(Pulled {
            id: self.state.id,
            head: head.as_ref().map(|head| HeadRef { semver: head.semver, hash: head.version_hash }),
            versions: head.map_or(0, |head| head.seq),
            new_versions,
            received_bytes: remote.received(),
            with_private: self.state.with_private == Some(true),
            pinned: if trust.is_first_contact { trust.signers } else { Vec::new() },
            absent_files: self.state.absent_files.clone(),
        })
    }

    /// Writes `collection.json`. It lists the keys that signed the entries here, whatever the server lists.
    async fn describe(&self, info: CollectionInfo, signers: &[PublicKey]) -> Result<()> {
        let was = self.repository.read_collection(info.id).await.ok();
        let mut keys = match (&was, self.head().await?) {
            (Some(was), _) => was.keys.clone(),
            (None, Some(_)) => self.expectations().keys.unwrap_or_default(),
            (None, None) => Vec::new(),
        };
        let new: Vec<_> = signers.iter().filter(|key| !keys.contains(key)).cloned().collect();
        keys.extend(new);
        let info = CollectionInfo { keys, ..info };
        if was.as_ref() != Some(&info) {
            self.repository.store().put(&keys::collection(info.id), to_canonical(&info).into()).await?;
        }
        Ok(())
    }

    async fn take_version(
        &mut self,
        remote: &Remote,
        checker: &Checker,
        entry: &Entry,
        base: Option<&Entry>,
    ) -> Result<()> {
        self.reseal_commit(entry).await?;
        // A root is written last, so with it all below it is here.
        let is_held = self.state.with_private.is_some()
            && self.repository.read_snapshot(entry.version_hash, self.holds_private(entry.seq)).await.is_ok();
        if !is_held {
            self.receive(remote, checker, entry, base).await?;
        }
        self.fetch_files(remote, self.file_trees(Some(entry)).await?, self.file_trees(base).await?).await?;
        self.retire_commit(entry).await?;
        self.repository.write_entry(entry).await?;
        Ok(self
            .repository
            .store()
            .put(&keys::head(entry.collection_id), to_canonical(&entry.head()).into())
            .await?)
    }

    async fn file_trees(&self, entry: Option<&Entry>) -> Result<PerSet<Tree>> {
        let Some(entry) = entry else { return Ok(PerSet::default()) };
        Ok(self.reader.view(entry.version_hash, self.holds_private(entry.seq)).await?.file_trees())
    }
}
