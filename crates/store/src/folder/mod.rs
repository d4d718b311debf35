//! Objects as files in a folder.

mod dir_sync;
mod threads;
mod write;

use std::{
    fs::{self, File, ReadDir},
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use threads::{reading, writing};
use write::{Draft, Root};

use crate::{Backend, ByteStream, Disk, Error, Listed, OsDisk, Result, Tag, Task};

const READ_BYTES: u64 = 1 << 20;

pub struct Folder(Arc<Root>);

impl Folder {
    /// Touches nothing until it is used.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self::on_disk(path, Arc::new(OsDisk))
    }

    pub fn on_disk(path: impl Into<PathBuf>, disk: Arc<dyn Disk>) -> Self {
        Self(Arc::new(Root::new(path.into(), disk)))
    }

    /// Removes what writers that died left half written. No other process may be writing.
    pub async fn remove_drafts(&self) -> Result<()> {
        self.delete_under(&write::drafts_prefix()).await
    }

    fn path(&self, key: &str) -> Result<PathBuf> {
        let escapes = |part: &str| matches!(part, "" | "." | "..") || part.contains(['\\', ':']);
        if !key.is_empty() && key.strip_suffix('/').unwrap_or(key).split('/').any(escapes) {
            return Err(Error::damaged(key, "the key is not a relative path"));
        }
        Ok(self.0.path().join(key))
    }
}

fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The next piece of a file, and the file again if there is more to read.
fn read_piece(mut file: io::Take<File>) -> io::Result<(Bytes, Option<io::Take<File>>)> {
    let len = file.limit().min(READ_BYTES);
    let mut piece = Vec::with_capacity(len as usize);
    if file.by_ref().take(len).read_to_end(&mut piece)? < len as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok((piece.into(), (file.limit() > 0).then_some(file)))
}

/// Walks on through the open folders until it has found a page of files.
fn list_page(open: &mut Vec<(String, ReadDir)>) -> io::Result<Vec<Listed>> {
    let mut page = Vec::new();
    while page.len() < 1000
        && let Some((prefix, entries)) = open.last_mut()
    {
        let Some(entry) = entries.next().transpose()? else {
            open.pop();
            continue;
        };
        let key = format!("{prefix}{}", entry.file_name().to_string_lossy());
        match found(fs::metadata(entry.path()))? {
            Some(folder) if folder.is_dir() => open.extend(open_dir(key + "/", &entry.path())?),
            Some(file) => page.push(Listed { key, size: file.len(), modified: file.modified()? }),
            None => {}
        }
    }
    Ok(page)
}

fn open_dir(prefix: String, path: &Path) -> io::Result<Option<(String, ReadDir)>> {
    Ok(found(fs::read_dir(path))?.map(|entries| (prefix, entries)))
}

#[async_trait]
impl Backend for Folder {
    fn is_local(&self) -> bool {
        true
    }

    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<ByteStream> {
        let path = self.path(key)?;
        let open = move || {
            let Some(mut file) = found(File::open(path))? else { return Ok(None) };
            let Range { start, end } = range.unwrap_or(0..u64::MAX);
            let len = end.min(file.metadata()?.len()).saturating_sub(start);
            if start > 0 {
                file.seek(SeekFrom::Start(start))?;
            }
            read_piece(file.take(len)).map(Some)
        };
        let (first, file) = reading(key, open).await?.ok_or_else(|| Error::missing(key))?;
        let rest = stream::try_unfold((file, key.to_owned()), async |(file, key)| {
            let Some(file) = file else { return Ok(None) };
            let (piece, file) = reading(&key, || read_piece(file)).await?;
            Ok(Some((piece, (file, key))))
        });
        Ok(stream::iter([Ok(first)]).chain(rest).boxed())
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        let (root, path) = (self.0.clone(), self.path(key)?);
        let dir = writing(key, move || Draft::create(root)?.write(&bytes)?.place(&path)).await?;
        let key = key.to_owned();
        Task::spawn(async move { dir.syncs.clone().cover(|| writing(&key, move || dir.sync())).await }).await
    }

    async fn put_stream(&self, key: &str, mut stream: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        let (root, path) = (self.0.clone(), self.path(key)?);
        let mut draft = writing(key, || Draft::create(root)).await?;
        while let Some(piece) = stream.try_next().await? {
            draft = writing(key, move || draft.write(&piece)).await?;
        }
        writing(key, move || draft.publish(&path)).await
    }

    async fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        let (root, path) = (self.0.clone(), self.path(key)?);
        let bytes = writing(key, move || found(root.read_durably(&path))).await?.map(Bytes::from);
        Ok(bytes.map(|bytes| (bytes.clone(), Tag(bytes))))
    }

    async fn replace(&self, key: &str, bytes: Bytes, expected: Option<&Tag>) -> Result<bool> {
        let (root, path, expected) = (self.0.clone(), self.path(key)?, expected.cloned());
        let replace = move || {
            let draft = Draft::create(root.clone())?.write(&bytes)?;
            let _turn = root.take_turn()?;
            let unchanged = found(fs::read(&path))?.as_deref() == expected.as_ref().map(|tag| &tag.0[..]);
            if unchanged { draft.publish(&path).map(|()| true) } else { Ok(false) }
        };
        writing(key, replace).await
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Listed>> {
        let (path, prefix) = (self.path(prefix), prefix.to_owned());
        stream::once(async move {
            let (path, top) = (path?, prefix.clone());
            let open = Vec::from_iter(reading(&prefix, move || open_dir(top, &path)).await?);
            let pages = stream::try_unfold((open, prefix), async |(mut open, prefix)| {
                let (page, open) = reading(&prefix, move || Ok((list_page(&mut open)?, open))).await?;
                Result::Ok((!page.is_empty()).then(|| (stream::iter(page).map(Ok), (open, prefix))))
            });
            Result::Ok(pages.try_flatten())
        })
        .try_flatten()
        .boxed()
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        let Some(first) = keys.first() else { return Ok(()) };
        let paths = keys.iter().map(|key| self.path(key)).collect::<Result<Vec<_>>>()?;
        let remove = move || paths.into_iter().try_for_each(|path| found(fs::remove_file(path)).map(drop));
        writing(first, remove).await
    }

    async fn delete_under(&self, prefix: &str) -> Result<()> {
        let (root, path) = (self.0.clone(), self.path(prefix)?);
        writing(prefix, move || found(root.remove_dir(&path)).map(drop)).await
    }
}
