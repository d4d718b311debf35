//! Atomic, durable writes to a folder: draft, sync, rename, sync the folder.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use super::dir_sync::DirSync;
use crate::{Disk, DiskFile, INTERNAL};

/// Objects stop this far short of a full disk, so that a database beside them can still record why.
const RESERVED_BYTES: u64 = 16 << 20;

pub(super) fn drafts_prefix() -> String {
    format!("{INTERNAL}drafts/")
}

pub(super) struct Root {
    path: PathBuf,
    drafts: PathBuf,
    disk: Arc<dyn Disk>,
    /// Folders known to survive a power cut. One that merely exists may be a dead process's, never synced.
    durable: Mutex<HashMap<PathBuf, Arc<DirSync>>>,
}

impl Root {
    pub fn new(path: PathBuf, disk: Arc<dyn Disk>) -> Self {
        let path = std::path::absolute(&path).unwrap_or(path);
        Self { drafts: path.join(drafts_prefix()), path, disk, durable: Mutex::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn ensure_dir(&self, dir: &Path) -> io::Result<()> {
        let Some(parent) = dir.parent().filter(|_| !self.durable.lock().contains_key(dir)) else {
            return Ok(());
        };
        if dir != self.path {
            self.ensure_dir(parent)?;
        }
        match self.disk.create_dir(dir) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => self.disk.sync_dir(parent)?,
        }
        let mut durable = self.durable.lock();
        if durable.len() >= 10_000 {
            durable.clear();
        }
        durable.entry(dir.to_owned()).or_default();
        Ok(())
    }

    /// Makes an entry in a folder, which is created first if need be.
    fn enter<T>(&self, dir: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
        let attempt = || self.ensure_dir(dir).and_then(|()| make());
        match attempt() {
            // Another process has removed a folder that was known.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.durable.lock().retain(|known, _| !dir.starts_with(known));
                attempt()
            }
            other => other,
        }
    }

    /// Reads a file and makes sure that it is durable. A writer that died after its rename has left it visible
    /// but not synced, and a caller that finds the right content does not write again.
    pub fn read_durably(&self, path: &Path) -> io::Result<Vec<u8>> {
        let bytes = fs::read(path)?;
        self.disk.sync_dir(path.parent().unwrap_or(&self.path)).map(|()| bytes)
    }

    /// Keeps other threads and processes from replacing an object, until the file is dropped.
    pub fn take_turn(&self) -> io::Result<fs::File> {
        let file = fs::File::create(self.drafts.join("lock"))?;
        file.lock().map(|()| file)
    }

    pub fn remove_dir(&self, dir: &Path) -> io::Result<()> {
        let removed = fs::remove_dir_all(dir);
        self.durable.lock().retain(|known, _| !known.starts_with(dir));
        removed
    }
}

/// A file on its way to becoming an object. Dropped early, it removes itself.
pub(super) struct Draft {
    root: Arc<Root>,
    path: PathBuf,
    file: Box<dyn DiskFile>,
    published: bool,
}

impl Draft {
    pub fn create(root: Arc<Root>) -> io::Result<Self> {
        let path = root.drafts.join(uuid::Uuid::new_v4().to_string());
        Ok(Self { file: root.enter(&root.drafts, || root.disk.create(&path))?, root, path, published: false })
    }

    pub fn write(mut self, bytes: &[u8]) -> io::Result<Self> {
        if self.root.disk.available_bytes(&self.root.path)? < RESERVED_BYTES + bytes.len() as u64 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.file.write_all(bytes)?;
        Ok(self)
    }

    pub fn publish(self, path: &Path) -> io::Result<()> {
        self.place(path)?.sync()
    }

    /// Gives the file its name, which is durable once the returned folder is synced.
    pub fn place(mut self, path: &Path) -> io::Result<Unsynced> {
        let dir = path.parent().unwrap_or(&self.root.path);
        // Synced before the rename: the other order could leave a whole name on half the content.
        self.file.sync()?;
        self.root.enter(dir, || self.root.disk.rename(&self.path, path))?;
        self.published = true;
        let syncs = self.root.durable.lock().get(dir).cloned().unwrap_or_default();
        Ok(Unsynced { root: self.root.clone(), dir: dir.to_owned(), syncs })
    }
}

/// A folder with a new entry that a power cut could still undo.
pub(super) struct Unsynced {
    root: Arc<Root>,
    dir: PathBuf,
    pub syncs: Arc<DirSync>,
}

impl Unsynced {
    pub fn sync(self) -> io::Result<()> {
        self.root.disk.sync_dir(&self.dir)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.published {
            // If this fails, `remove_drafts` gets it at the next start.
            let _ = fs::remove_file(&self.path);
        }
    }
}
