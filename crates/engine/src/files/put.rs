//! Storing bytes that are checked as they pass, and uploading a file in one request.

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::OwnedSemaphorePermit;
use underlay_protocol::{FileHash, FileHasher};
use underlay_repository::keys;
use underlay_wire::StoredFile;

use crate::{BodySize, Engine, Error, Publisher, Result, collections::check_text, garbage::file_key};

/// The most that storing a file holds at a time.
const BUFFERED_BYTES: u64 = 24 << 20;

/// How many bytes there should be.
#[derive(Clone, Copy)]
pub(crate) enum Expected {
    AtMost(u64),
    Exactly(u64),
}

pub(super) fn too_large(max_size: u64) -> Error {
    Error::refused(413, format!("The file is larger than the limit of {max_size} bytes"))
}

impl Expected {
    fn check(self, size: u64, is_all: bool) -> Result<()> {
        match self {
            Self::AtMost(limit) if size > limit => Err(too_large(limit)),
            Self::Exactly(stated) if size > stated || is_all && size < stated => {
                let found = if size > stated { "more" } else { "fewer" };
                Err(Error::refused(
                    400,
                    format!("There are {found} bytes than the {stated} that were stated"),
                ))
            }
            _ => Ok(()),
        }
    }
}

/// Passes bytes on, and fails instead of ending if they are not the ones expected.
struct Checked<S> {
    body: S,
    expected: Expected,
    /// What they must hash to, if that is known; at the end, what they did.
    hash: Option<FileHash>,
    hasher: FileHasher,
    size: u64,
    refusal: Option<Error>,
}

impl<S: Stream<Item = Result<Bytes>> + Unpin> Checked<S> {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        let piece = self.body.try_next().await?;
        self.size += piece.as_ref().map_or(0, Bytes::len) as u64;
        self.expected.check(self.size, piece.is_none())?;
        if let Some(piece) = &piece {
            self.hasher.update(piece);
            return Ok(Some(piece.clone()));
        }
        let found = std::mem::take(&mut self.hasher).finish();
        match self.hash.replace(found).filter(|stated| *stated != found) {
            Some(stated) => Err(Error::refused(400, format!("The bytes hash to {found}, not {stated}"))),
            None => Ok(None),
        }
    }
}

impl Engine {
    /// Refuses a request whose length is already wrong, and otherwise waits for the memory to take it.
    pub(crate) async fn admit_file(
        &self,
        expected: Expected,
        size: BodySize,
    ) -> Result<OwnedSemaphorePermit> {
        size.exact().map_or(Ok(()), |size| expected.check(size, true))?;
        self.admission.reserve(size.exact().unwrap_or(u64::MAX).min(BUFFERED_BYTES)).await
    }

    /// Returns the hash and size. A stream that fails writes nothing, so wrong bytes never appear under the key.
    pub(crate) async fn store_checked(
        &self,
        key: &str,
        hash: Option<FileHash>,
        expected: Expected,
        body: impl Stream<Item = Result<Bytes>> + Send + Unpin,
    ) -> Result<(FileHash, u64)> {
        let mut checked =
            Checked { body, expected, hash, hasher: FileHasher::default(), size: 0, refusal: None };
        let pieces = stream::try_unfold(&mut checked, |checked| async {
            match checked.next().await {
                Ok(piece) => Ok(piece.map(|piece| (piece, checked))),
                Err(refusal) => Err(underlay_store::Error::damaged(key, checked.refusal.insert(refusal))),
            }
        });
        let stored = self.repository.store().put_stream(key, pieces.boxed()).await;
        stored.map_err(|error| checked.refusal.take().unwrap_or(error.into()))?;
        Ok((
            checked.hash.ok_or_else(|| Error::Bug("the store did not read to the end".into()))?,
            checked.size,
        ))
    }

    /// Every upload is hashed, even of bytes that are already stored: having the hash is not having the file.
    pub async fn put_file(
        &self,
        publisher: &Publisher,
        hash: FileHash,
        media_type: Option<&str>,
        size: BodySize,
        body: impl Stream<Item = Result<Bytes>> + Send + Unpin,
    ) -> Result<StoredFile> {
        check_text("Content-Type", media_type, 255)?;
        let expected = Expected::AtMost(self.settings.limits.file_bytes);
        let _room = self.admit_file(expected, size).await?;
        let (_, size) = self.store_checked(&keys::file(&hash), Some(hash), expected, body).await?;
        let add = |clearance| {
            self.catalog.add_file(publisher.collection.info.id, hash, size, media_type, clearance)
        };
        self.past_the_collector(publisher.collection.collector_tick, || file_key(hash), add).await?;
        Ok(StoredFile { hash, status: "stored".into(), size })
    }
}
