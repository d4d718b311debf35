//! The folders that hold what a measurement writes.
//!
//! Without a journal, ext4 searches past every inode deleted in the last minute for each new file. Removing one
//! measurement's files would charge that to the next, so they are only emptied until the run ends.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

/// Removed, with all its folders, when dropped.
pub struct Folders(TempDir);

/// Its files are emptied when it is dropped.
pub struct Folder(PathBuf);

impl Folders {
    pub fn new(within: &Path) -> io::Result<Self> {
        tempfile::tempdir_in(within).map(Self)
    }

    pub fn add(&self) -> io::Result<Folder> {
        Ok(Folder(tempfile::tempdir_in(&self.0)?.keep()))
    }
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

fn empty_files(folder: &Path) -> io::Result<()> {
    fs::read_dir(folder)?.try_for_each(|entry| {
        let entry = entry?;
        if entry.file_type()?.is_dir() { empty_files(&entry.path()) } else { fs::write(entry.path(), "") }
    })
}

impl Drop for Folder {
    fn drop(&mut self) {
        // The space is given back now, and not during a measurement.
        if let Err(error) = empty_files(&self.0).and_then(|()| std::process::Command::new("sync").status()) {
            eprintln!("cannot empty {}: {error}", self.0.display());
        }
    }
}
