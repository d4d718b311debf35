//! A note on disk of one push's session and of what the server has acknowledged, so that a rerun carries on.
//!
//! It holds no records and no token. A line that is lost only makes a batch travel again.

use std::{
    collections::HashSet,
    fs::{self, File, TryLockError},
    io::{Read, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use underlay_wire::Opened;

use crate::{CollectionUrl, Error, Result};

/// The first line. Each later one is a key.
#[derive(Serialize, Deserialize)]
pub(super) struct Noted {
    pub fingerprint: String,
    pub opened: Opened,
}

/// The default notes nothing.
#[derive(Default)]
pub(super) struct Journal(Option<(PathBuf, File)>);

impl Journal {
    /// Locks the journal of these inputs and this collection, and reads what an earlier run left.
    pub fn open(
        folder: &Path,
        url: &CollectionUrl,
        inputs: &[PathBuf],
    ) -> Result<(Self, Option<Noted>, HashSet<String>)> {
        let inputs: Vec<_> = inputs.iter().map(|path| std::path::absolute(path).ok()).collect();
        let name = xxhash_rust::xxh3::xxh3_128(format!("{url} {inputs:?}").as_bytes());
        let path = folder.join(format!("{name:032x}"));
        fs::create_dir_all(folder).map_err(Error::at(folder))?;
        let mut file =
            File::options().read(true).append(true).create(true).open(&path).map_err(Error::at(&path))?;
        // Some file systems have no locks, and resuming is still safe there.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::AlreadyRunning);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(Error::at(&path))?;
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = text.lines();
        let noted = lines.next().and_then(|line| serde_json::from_str(line).ok());
        let keys = lines.map(str::to_owned).collect();
        Ok((Self(Some((path, file))), noted, keys))
    }

    pub fn begin(&self, noted: &Noted) -> Result<()> {
        let Some((path, file)) = &self.0 else { return Ok(()) };
        file.set_len(0).and_then(|()| Ok(serde_json::to_writer(file, noted)?)).map_err(Error::at(path))
    }

    pub fn acknowledge(&self, key: &str) {
        if let Some(mut file) = self.0.as_ref().map(|(_, file)| file) {
            // The line end comes first, so that a torn line spoils no other.
            let _ = file.write_all(format!("\n{key}").as_bytes());
        }
    }

    pub fn remove(self) {
        if let Some((path, _locked)) = self.0 {
            let _ = fs::remove_file(path);
        }
    }
}
