//! A clone's folder: its repository, and what it remembers beside that.

use std::{
    collections::BTreeMap,
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use underlay_client::CollectionUrl;
use underlay_commit::Ledger;
use underlay_protocol::{CollectionId, FileHash, Salt, VersionHash, log::Entry};
use underlay_repository::{Repository, keys, read::Reader, verify};
use underlay_store::{Folder, INTERNAL, Store};

use crate::{Error, Result, TrustedKey, Unpushed};

const STATE: &str = "clone.json";

/// A file that a version lists and the server did not give. Each pull asks for it again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Absent {
    pub size: u64,
    /// For legal reasons. If not, the server does not have it.
    pub withheld: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct State {
    pub url: CollectionUrl,
    pub id: CollectionId,
    /// Whether it takes private sets. None until a first pack has shown whether it may.
    pub with_private: Option<bool>,
    /// It takes them only because of a commit that is not pushed.
    pub private_by_commit: bool,
    /// The server had no private set for the versions up to this one.
    pub public_through: u64,
    pub trusted: Vec<TrustedKey>,
    pub absent_files: BTreeMap<FileHash, Absent>,
    /// Oldest first.
    pub commits: Vec<Unpushed>,
    /// The file references of the version that was committed last, from which those of any other are counted.
    pub counted: Option<(VersionHash, Ledger)>,
}

/// An open clone.
pub struct Local {
    pub(crate) dir: PathBuf,
    pub(crate) repository: Repository,
    pub(crate) reader: Reader,
    pub(crate) state: State,
    /// Held while it may write.
    _lock: Option<Lock>,
}

struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough while a child process that another thread is starting has a copy of the file.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn own_path(dir: &Path, name: &str) -> PathBuf {
    dir.join(INTERNAL).join(name)
}

fn read_state(dir: &Path) -> Result<State> {
    let path = own_path(dir, STATE);
    let text = fs::read(&path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Error::NotAClone(dir.to_owned()),
        _ => Error::at(&path)(error),
    })?;
    serde_json::from_slice(&text).map_err(|error| Error::at(&path)(error.into()))
}

fn lock(dir: &Path) -> Result<Lock> {
    let path = own_path(dir, "lock");
    let file = File::create(&path).map_err(Error::at(&path))?;
    // Some file systems have no locks, and a clone must work there too.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        Err(Error::Busy(dir.to_owned()))
    } else {
        Ok(Lock(file))
    }
}

/// Lets only its user into a folder.
pub fn close_off(dir: &Path) -> Result<()> {
    #[cfg(unix)]
    fs::set_permissions(dir, std::os::unix::fs::PermissionsExt::from_mode(0o700)).map_err(Error::at(dir))?;
    Ok(())
}

impl Local {
    pub fn is_at(dir: &Path) -> bool {
        own_path(dir, STATE).is_file()
    }

    /// For reading. It writes nothing, and works while another command pulls.
    pub fn open(dir: &Path) -> Result<Self> {
        Ok(Self::new(dir, read_state(dir)?, None))
    }

    /// For writing. It keeps other writers out until it is dropped.
    pub async fn lock(dir: &Path) -> Result<Self> {
        read_state(dir)?;
        let lock = lock(dir)?;
        Folder::new(dir).remove_drafts().await?;
        Ok(Self::new(dir, read_state(dir)?, Some(lock)))
    }

    fn new(dir: &Path, state: State, lock: Option<Lock>) -> Self {
        let repository = Repository::new(Store::new(Folder::new(dir)));
        let reader = Reader::new(repository.clone(), Reader::DEFAULT_CACHE_BYTES);
        Self { dir: dir.to_owned(), repository, reader, state, _lock: lock }
    }

    /// Fails unless a clone may be made here. A try that was killed may have left our own folder.
    pub(crate) fn check_vacant(dir: &Path) -> Result<()> {
        let is_ours =
            |entry: io::Result<fs::DirEntry>| entry.is_ok_and(|entry| entry.path() == dir.join(INTERNAL));
        match fs::read_dir(dir).map(|mut entries| entries.all(is_ours)) {
            Ok(false) => Err(Error::NotEmpty(dir.to_owned())),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::at(dir)(error)),
            _ => Ok(()),
        }
    }

    pub(crate) async fn create(dir: &Path, state: State, is_secret: bool) -> Result<Self> {
        fs::create_dir_all(dir).map_err(Error::at(dir))?;
        if is_secret {
            close_off(dir)?;
        }
        fs::create_dir_all(dir.join(INTERNAL)).map_err(Error::at(dir))?;
        let local = Self::new(dir, state, Some(lock(dir)?));
        if Self::is_at(dir) {
            return Err(Error::Busy(dir.to_owned()));
        }
        local.save().await.map(|()| local)
    }

    pub(crate) async fn save(&self) -> Result<()> {
        let text =
            serde_json::to_vec_pretty(&self.state).map_err(|error| Error::at(&self.dir)(error.into()))?;
        Ok(self.repository.store().put(&format!("{INTERNAL}{STATE}"), text.into()).await?)
    }

    /// A place under `_underlay/`.
    pub(crate) fn own_path(&self, name: &str) -> PathBuf {
        own_path(&self.dir, name)
    }

    /// Where it pulls from and pushes to.
    pub fn url(&self) -> &CollectionUrl {
        &self.state.url
    }

    pub fn takes_private_sets(&self) -> bool {
        self.state.with_private != Some(false)
    }

    /// Its folders whose content could be taken for data files. `files/` stays, as a place to look for files in.
    pub fn own_folders(&self) -> impl Iterator<Item = PathBuf> {
        keys::HASHED
            .into_iter()
            .filter(|folder| *folder != "files/")
            .chain([keys::COLLECTIONS, INTERNAL])
            .map(|folder| self.dir.join(folder))
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// Whether it holds the private set of the version with this place in the log, if there is one.
    pub(crate) fn holds_private(&self, seq: u64) -> bool {
        self.takes_private_sets() && (seq == 0 || seq > self.state.public_through)
    }

    /// The last entry that it has pulled.
    pub async fn head(&self) -> Result<Option<Entry>> {
        let Some(head) = self.repository.read_head(self.state.id).await? else { return Ok(None) };
        let entry = self.repository.read_entry(self.state.id, head.seq).await?;
        if entry.head() == head {
            return Ok(Some(entry));
        }
        let key = keys::head(self.state.id);
        Err(underlay_store::Error::damaged(&key, "the head does not name the last entry").into())
    }

    /// That of the latest private set here.
    pub(crate) async fn salt(&self) -> Result<Option<Salt>> {
        let last = self.head().await?.map_or(0, |head| head.seq);
        for seq in (1..=last).rev().take_while(|seq| self.holds_private(*seq)) {
            let root = self
                .repository
                .read_root(self.repository.read_entry(self.state.id, seq).await?.version_hash)
                .await?;
            if let Some(private) = self.repository.read_salted(&root).await? {
                return Ok(Some(private.salt));
            }
        }
        Ok(None)
    }

    /// What verification may expect of this clone: its pinned keys, its sets, and all but its absent files.
    pub fn expectations(&self) -> verify::Options {
        verify::Options {
            collection: Some(self.state.id),
            keys: Some(self.state.trusted.iter().filter_map(|trusted| trusted.among(&[])).collect()),
            private_sets: match self.state.with_private {
                Some(true) => verify::PrivateSets::After(self.state.public_through),
                _ => verify::PrivateSets::Optional,
            },
            absent_files: self.state.absent_files.keys().copied().collect(),
            ..verify::Options::default()
        }
    }
}
