//! Writing an object of unknown length, a part at a time.

use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use bytes::{Bytes, BytesMut};
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use underlay_store::{Backend, Error, ErrorKind, Result};

use crate::{S3, error::failure};

/// Some stores want every part but the last to be the same size. With 10,000 parts this allows 80 GiB.
const PART_BYTES: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 2;

/// The same bytes in parts. Only the last is short, and it may be empty.
fn parts(pieces: BoxStream<'_, Result<Bytes>>) -> BoxStream<'_, Result<Bytes>> {
    let parts = stream::try_unfold(Some((pieces, Bytes::new())), |state| async move {
        let Some((mut pieces, mut ahead)) = state else { return Ok(None) };
        let mut part = BytesMut::new();
        loop {
            part.extend_from_slice(&ahead.split_to(ahead.len().min(PART_BYTES - part.len())));
            if part.len() == PART_BYTES {
                return Ok(Some((part.freeze(), Some((pieces, ahead)))));
            }
            let Some(piece) = pieces.try_next().await? else { return Ok(Some((part.freeze(), None))) };
            ahead = piece;
        }
    });
    parts.boxed()
}

impl S3 {
    pub(crate) async fn upload(&self, key: &str, pieces: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        let mut parts = parts(pieces);
        let first = parts.try_next().await?.unwrap_or_default();
        if first.len() < PART_BYTES {
            return self.patience.run(key, first.len(), || self.put(key, first.clone())).await;
        }
        let id = self.begin_parts(key).await?;
        let outcome = self.upload_parts(key, &id, stream::iter([Ok(first)]).chain(parts).boxed()).await;
        if outcome.is_err()
            && let Err(error) = self.abort_parts(key, &id).await
        {
            tracing::warn!(%error, "an unfinished upload was left in the store");
        }
        outcome
    }

    pub(crate) async fn begin_parts(&self, key: &str) -> Result<String> {
        let create =
            self.client.create_multipart_upload().bucket(&self.location.bucket).key(self.full_key(key));
        let send = || async { create.clone().send().await.map_err(|error| failure(key, error)) };
        Ok(self.patience.run(key, 0, send).await?.upload_id.unwrap_or_default())
    }

    pub(crate) async fn abort_parts(&self, key: &str, id: &str) -> Result<()> {
        let abort =
            self.client.abort_multipart_upload().bucket(&self.location.bucket).key(self.full_key(key));
        let send = || async { abort.clone().upload_id(id).send().await.map_err(|error| failure(key, error)) };
        match self.patience.run(key, 0, send).await {
            Err(error) if error.kind != ErrorKind::Missing => Err(error),
            _ => Ok(()),
        }
    }

    /// `tags` are those of parts 1, 2 and so on.
    pub(crate) async fn join_parts(&self, key: &str, id: &str, tags: Vec<String>) -> Result<()> {
        let parts = (1..)
            .zip(tags)
            .map(|(number, tag)| CompletedPart::builder().part_number(number).e_tag(tag).build());
        let complete = self
            .client
            .complete_multipart_upload()
            .bucket(&self.location.bucket)
            .key(self.full_key(key))
            .upload_id(id)
            .multipart_upload(CompletedMultipartUpload::builder().set_parts(Some(parts.collect())).build());
        let send = || async { complete.clone().send().await.map(drop).map_err(|error| failure(key, error)) };
        self.patience.run(key, 4 * PART_BYTES, send).await
    }

    async fn upload_parts(&self, key: &str, id: &str, parts: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        let numbered = parts.try_filter(|part| std::future::ready(!part.is_empty())).zip(stream::iter(1..));
        let uploads =
            numbered.map(|(part, number)| async move { self.upload_part(key, id, number, part?).await });
        let tags = uploads.buffered(PARTS_IN_FLIGHT).try_collect().await?;
        self.join_parts(key, id, tags).await.map_err(|error| match error.kind {
            // A try whose reply was lost has ended the upload. Writing it all again is safe.
            ErrorKind::Missing => Error::new(ErrorKind::Unavailable, key, "the upload ended unconfirmed"),
            _ => error,
        })
    }

    async fn upload_part(&self, key: &str, id: &str, number: i32, part: Bytes) -> Result<String> {
        let send = || async {
            let request = self
                .client
                .upload_part()
                .bucket(&self.location.bucket)
                .key(self.full_key(key))
                .upload_id(id)
                .part_number(number);
            request.body(part.clone().into()).send().await.map_err(|error| failure(key, error))
        };
        Ok(self.patience.run(key, part.len(), send).await?.e_tag.unwrap_or_default())
    }
}
