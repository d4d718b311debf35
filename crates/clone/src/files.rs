//! Fetching files, each checked against its hash and size. One that broke off carries on from there.

use std::{collections::BTreeSet, future::ready, io::SeekFrom, path::PathBuf};

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    fs::{self, File},
    io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt},
};
use underlay_client::Error;
use underlay_protocol::{FileHash, FileHasher, PerSet, SetKind, tree::Tree};
use underlay_repository::{keys, read::FileEntry, task::Task};

use crate::{
    Absent, Local,
    packs::{MAX_STALLS, Remote},
};

const AT_ONCE: usize = 8;
const PIECE_BYTES: usize = 256 << 10;

/// A file on its way.
struct Partial {
    path: PathBuf,
    file: File,
    hasher: FileHasher,
    len: u64,
}

impl Partial {
    async fn open(path: PathBuf) -> std::io::Result<Self> {
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(&path).await?;
        let (mut hasher, mut len, mut piece) = (FileHasher::default(), 0, Vec::with_capacity(PIECE_BYTES));
        while file.read_buf(&mut piece).await? > 0 {
            hasher.update(&piece);
            len += piece.len() as u64;
            piece.clear();
        }
        Ok(Self { path, file, hasher, len })
    }

    async fn restart(&mut self) -> Result<(), Error> {
        (self.hasher, self.len) = (FileHasher::default(), 0);
        self.file.seek(SeekFrom::Start(0)).await.map_err(Error::at(&self.path))?;
        self.file.set_len(0).await.map_err(Error::at(&self.path))
    }

    /// Stops as soon as it has more than the entry's size.
    async fn extend(&mut self, remote: &Remote, entry: FileEntry) -> Result<(), Error> {
        let mut download = remote.collection.file(entry.hash, self.len).await?;
        if self.len > 0 && !download.is_resumed() {
            self.restart().await?;
        }
        while self.len <= entry.size
            && let Some(piece) = download.next_piece().await?
        {
            self.file.write_all(&piece).await.map_err(Error::at(&self.path))?;
            self.hasher.update(&piece);
            self.len += piece.len() as u64;
            remote.count(piece.len());
        }
        Ok(())
    }

    async fn complete(&mut self, remote: &Remote, entry: FileEntry) -> Result<(), Error> {
        let (mut stalls, mut furthest, mut is_inherited) = (0, self.len, self.len > 0);
        loop {
            let extended = if self.len == 0 || self.len < entry.size {
                self.extend(remote, entry).await
            } else {
                Ok(())
            };
            self.file.flush().await.map_err(Error::at(&self.path))?;
            stalls = if self.len > furthest { 0 } else { stalls + 1 };
            furthest = furthest.max(self.len);
            match extended {
                Err(error @ Error::Network { .. }) if stalls < MAX_STALLS => remote.note_retry(&error),
                Err(error) => return Err(error),
                Ok(())
                    if (self.len, std::mem::take(&mut self.hasher).finish()) == (entry.size, entry.hash) =>
                {
                    return Ok(());
                }
                Ok(()) => {
                    self.restart().await?;
                    // What an earlier run left may be to blame.
                    if !std::mem::take(&mut is_inherited) {
                        return Err(Error::unsound(format!(
                            "the file {} does not have its hash and size",
                            entry.hash
                        )));
                    }
                }
            }
        }
    }
}

/// Returns why the file is not here, if it is not.
async fn fetch(
    remote: Remote,
    entry: FileEntry,
    waiting: PathBuf,
    path: PathBuf,
) -> Result<Option<Absent>, Error> {
    if fs::metadata(&path).await.is_ok_and(|held| held.len() == entry.size) {
        return Ok(None);
    }
    let mut partial = Partial::open(waiting.clone()).await.map_err(Error::at(&waiting))?;
    match partial.complete(&remote, entry).await {
        Err(error) if matches!(error.status(), Some(404 | 451)) => {
            let _ = fs::remove_file(&waiting).await;
            return Ok(Some(Absent { size: entry.size, withheld: error.status() == Some(451) }));
        }
        completed => completed?,
    }
    partial.file.sync_all().await.map_err(Error::at(&waiting))?;
    fs::rename(&waiting, &path).await.map_err(Error::at(&path)).map(|()| None)
}

impl Local {
    /// The files of these trees that those of the version before do not list.
    pub(crate) async fn fetch_files(
        &mut self,
        remote: &Remote,
        trees: PerSet<Tree>,
        base: PerSet<Tree>,
    ) -> crate::Result<()> {
        for set in SetKind::BOTH.into_iter().filter(|set| trees[*set] != base[*set]) {
            let known: BTreeSet<FileHash> = self.state.absent_files.keys().copied().collect();
            let entries = self.reader.files_gained(base[set], trees[set]);
            self.fetch_each(
                remote,
                entries.try_filter(move |entry| ready(!known.contains(&entry.hash))).boxed(),
            )
            .await?;
        }
        Ok(())
    }

    /// Asks again for the files that the server did not give before.
    pub(crate) async fn fetch_absent_files(&mut self, remote: &Remote) -> crate::Result<()> {
        let absent = self.state.absent_files.iter();
        let entries: Vec<_> =
            absent.map(|(&hash, absent)| Ok(FileEntry { hash, size: absent.size })).collect();
        if entries.is_empty() { Ok(()) } else { self.fetch_each(remote, stream::iter(entries).boxed()).await }
    }

    async fn fetch_each(
        &mut self,
        remote: &Remote,
        entries: BoxStream<'static, underlay_store::Result<FileEntry>>,
    ) -> crate::Result<()> {
        let (waiting, held) = (self.own_path("partial"), self.dir.join("files"));
        for folder in [&waiting, &held] {
            fs::create_dir_all(folder).await.map_err(Error::at(folder))?;
        }
        let (remote, dir) = (remote.clone(), self.dir.clone());
        let fetches = entries.map_err(crate::Error::from).map_ok(move |entry| {
            let paths = (waiting.join(entry.hash.to_string()), dir.join(keys::file(&entry.hash)));
            let fetching = fetch(remote.clone(), entry, paths.0, paths.1);
            Task::spawn(async move { Ok((entry.hash, fetching.await?)) })
        });
        let (mut fetches, mut has_changed) = (fetches.try_buffer_unordered(AT_ONCE).boxed(), false);
        while let Some((file, absent)) = fetches.try_next().await? {
            let was = match absent {
                Some(absent) => self.state.absent_files.insert(file, absent),
                None => self.state.absent_files.remove(&file),
            };
            has_changed |= was != absent;
        }
        // The names must be durable before a log entry says that the files are here.
        for folder in [&held, &self.dir] {
            File::open(folder)
                .await
                .map_err(Error::at(folder))?
                .sync_all()
                .await
                .map_err(Error::at(folder))?;
        }
        if has_changed { self.save().await } else { Ok(()) }
    }
}
