//! A file layer that knows what a power cut would leave, and that can run out of room.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use underlay_store::{Disk, DiskFile};

/// What a power cut does with names whose folder was not synced. Content that was not synced is always lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Names {
    Lost,
    Kept,
}

/// A kind of sync to ignore, to show that a test would notice its absence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Omit {
    FileSync,
    FolderSync,
}

/// How a disk says that it is full.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Full {
    WhenAsked,
    /// As under a quota: only by refusing a write.
    OnWrite,
}

#[derive(Default)]
struct Content {
    written: Vec<u8>,
    synced: usize,
}

#[derive(Default)]
struct State {
    contents: Vec<Content>,
    /// Each file's place in `contents`, as a running process sees it and as the disk has it.
    files: BTreeMap<PathBuf, usize>,
    synced_files: BTreeMap<PathBuf, usize>,
    unsynced_folders: BTreeSet<PathBuf>,
    steps: usize,
    cut: Option<(usize, Box<dyn Fn() + Send>)>,
    is_off: bool,
    omit: Option<Omit>,
    full: Option<Full>,
}

/// Writes real files, for the folder store to read, but never syncs them.
#[derive(Clone, Default)]
pub struct FragileDisk(Arc<Mutex<State>>);

impl FragileDisk {
    pub fn omit(&self, omit: Option<Omit>) {
        self.0.lock().omit = omit;
    }

    pub fn fill(&self, full: Option<Full>) {
        self.0.lock().full = full;
    }

    /// How many renames and syncs there have been. No other call changes what a cut leaves of an object.
    pub fn steps(&self) -> usize {
        self.0.lock().steps
    }

    /// Cuts the power in place of this step, counting from zero, and calls `on_cut`.
    pub fn cut_at(&self, step: usize, on_cut: impl Fn() + Send + 'static) {
        self.0.lock().cut = Some((step, Box::new(on_cut)));
    }

    /// Cuts the power, if it is still on, and returns the files that are left under `root`.
    pub fn survivors(&self, root: &Path, names: Names) -> BTreeMap<String, Bytes> {
        let mut state = self.0.lock();
        state.is_off = true;
        let is_reachable =
            |path: &Path| !path.ancestors().any(|folder| state.unsynced_folders.contains(folder));
        let files = if names == Names::Kept { &state.files } else { &state.synced_files };
        let survivor = |(path, &index): (&PathBuf, &usize)| {
            let Content { written, synced } = &state.contents[index];
            let key = path.strip_prefix(root).unwrap().to_str().unwrap().to_owned();
            (key, Bytes::copy_from_slice(&written[..*synced]))
        };
        files.iter().filter(|(path, _)| names == Names::Kept || is_reachable(path)).map(survivor).collect()
    }

    fn powered(&self) -> io::Result<MutexGuard<'_, State>> {
        Some(self.0.lock()).filter(|state| !state.is_off).ok_or_else(|| io::Error::other("the power is off"))
    }

    fn step(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.powered()?;
        let step = state.steps;
        state.steps += 1;
        let Some((_, on_cut)) = state.cut.take_if(|(at, _)| *at == step) else { return Ok(state) };
        state.is_off = true;
        on_cut();
        Err(io::Error::other("the power went off"))
    }
}

impl Disk for FragileDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.powered()?;
        let (file, index) = (File::create_new(path)?, state.contents.len());
        state.contents.push(Content::default());
        state.files.insert(path.to_owned(), index);
        Ok(Box::new(FragileFile { disk: self.clone(), file, index }))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.powered()?;
        fs::create_dir(path)?;
        state.unsynced_folders.insert(path.to_owned());
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.step()?;
        fs::rename(from, to)?;
        let index = state.files.remove(from).unwrap();
        state.files.insert(to.to_owned(), index);
        Ok(())
    }

    fn sync_dir(&self, folder: &Path) -> io::Result<()> {
        let state = &mut *self.step()?;
        if state.omit != Some(Omit::FolderSync) {
            let is_inside = |path: &Path| path.parent() == Some(folder);
            state.unsynced_folders.retain(|path| !is_inside(path));
            let inside = state.files.iter().filter(|(path, _)| is_inside(path));
            state.synced_files.extend(inside.map(|(path, index)| (path.clone(), *index)));
        }
        Ok(())
    }

    fn available_bytes(&self, _: &Path) -> io::Result<u64> {
        Ok(if self.powered()?.full == Some(Full::WhenAsked) { 0 } else { u64::MAX })
    }
}

struct FragileFile {
    disk: FragileDisk,
    file: File,
    index: usize,
}

impl Write for FragileFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.disk.powered()?;
        if state.full == Some(Full::OnWrite) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.file.write_all(bytes)?;
        state.contents[self.index].written.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl DiskFile for FragileFile {
    fn sync(&mut self) -> io::Result<()> {
        let mut state = self.disk.step()?;
        if state.omit != Some(Omit::FileSync) {
            let content = &mut state.contents[self.index];
            content.synced = content.written.len();
        }
        Ok(())
    }
}
