//! Uploading a file in one request.

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use underlay_protocol::{FileHash, FileHasher};
use underlay_repository::keys;
use underlay_wire::StoredFile;

use crate::{BodySize, Engine, Error, Publisher, Result, collections::check_text};

/// The most that storing a file holds at a time.
const BUFFERED_BYTES: u64 = 24 << 20;

/// Passes a file's bytes on, and fails instead of ending if they are not the file.
struct Checked<S> {
    body: S,
    expected: FileHash,
    hasher: FileHasher,
    size: u64,
    max_size: u64,
    refusal: Option<Error>,
}

impl<S: Stream<Item = Result<Bytes>> + Unpin> Checked<S> {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        let Some(piece) = self.body.try_next().await? else {
            let found = std::mem::take(&mut self.hasher).finish();
            let wrong = || Error::refused(400, format!("The bytes hash to {found}, not {}", self.expected));
            return if found == self.expected { Ok(None) } else { Err(wrong()) };
        };
        self.size += piece.len() as u64;
        if self.size > self.max_size {
            return Err(too_large(self.max_size));
        }
        self.hasher.update(&piece);
        Ok(Some(piece))
    }
}

fn too_large(max_size: u64) -> Error {
    Error::refused(413, format!("The file is larger than the limit of {max_size} bytes"))
}

impl Engine {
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
        let max_size = self.settings.limits.file_bytes;
        if size.exceeds(max_size) {
            return Err(too_large(max_size));
        }
        let _room = self.admission.reserve(size.exact().unwrap_or(u64::MAX).min(BUFFERED_BYTES)).await?;
        let key = keys::file(&hash);
        let mut checked =
            Checked { body, expected: hash, hasher: FileHasher::default(), size: 0, max_size, refusal: None };
        // A stream that fails writes nothing, so wrong bytes never appear under the key.
        let pieces = stream::try_unfold(&mut checked, |checked| async {
            match checked.next().await {
                Ok(piece) => Ok(piece.map(|piece| (piece, checked))),
                Err(refusal) => Err(underlay_store::Error::damaged(&key, checked.refusal.insert(refusal))),
            }
        });
        let stored = self.repository.store().put_stream(&key, pieces.boxed()).await;
        stored.map_err(|error| checked.refusal.take().unwrap_or(error.into()))?;
        self.catalog.add_file(publisher.collection.info.id, hash, checked.size, media_type).await?;
        Ok(StoredFile { hash, status: "stored".into(), size: checked.size })
    }
}
