//! Uploading a file in steps: begin, PUT the bytes where the answer says, complete, and wait for the hash.

use std::{collections::HashSet, time::Duration};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use underlay_catalog::{FileUpload, UploadPlan, UploadRoute};
use underlay_protocol::FileHash;
use underlay_store::{Direct, ErrorKind, Part};
use underlay_wire::{
    BeginFileUpload, FileUploadAccepted, FileUploadId, FileUploadState, FileUploadStatus, FileUploadTicket,
    PartUrl, SentPart,
};

use super::{
    put::{Expected, too_large},
    staged::{part_count, part_key, part_len, prefix, staged_keys},
};
use crate::{BodySize, Engine, Error, Publisher, Result, TokenDigest, collections::check_text, random_bytes};

const LIFE: Duration = Duration::from_secs(12 * 3600);
/// What object stores allow.
const MAX_PARTS: u64 = 10_000;
const PARTS_LISTED: usize = 100;
const MAX_PENDING: u64 = 10_000;

fn check_pending(upload: &FileUpload) -> Result<()> {
    match (upload.state, &upload.error) {
        (FileUploadState::Pending, _) => Ok(()),
        (_, Some(cause)) => Err(Error::refused(409, format!("The upload failed: {cause}"))),
        (_, None) => Err(Error::refused(409, "The upload is already complete")),
    }
}

/// The entity tags of all the parts, in order.
fn tags(plan: &UploadPlan, mut parts: Vec<SentPart>) -> Result<Vec<String>> {
    parts.sort_by_key(|part| part.part_number);
    let count = part_count(plan);
    if count > 1 && !parts.iter().map(|part| part.part_number).eq(1..=count) {
        return Err(Error::refused(400, format!("\"parts\" must list each of parts 1 to {count} once")));
    }
    match parts
        .iter()
        .find(|part| part.etag.len() > 256 || !part.etag.bytes().all(|byte| byte.is_ascii_graphic()))
    {
        Some(part) => Err(Error::refused(400, format!("The etag of part {} is malformed", part.part_number))),
        None => Ok(parts.into_iter().map(|part| part.etag).collect()),
    }
}

impl Engine {
    fn direct(&self) -> Result<&dyn Direct> {
        let direct = self.repository.store().direct().map(|direct| &**direct);
        direct.ok_or_else(|| Error::refused(409, "The server no longer takes uploads this way; begin again"))
    }

    /// `origin` is where the caller reaches this API.
    pub async fn begin_upload(
        &self,
        publisher: &Publisher,
        request: BeginFileUpload,
        origin: &str,
    ) -> Result<FileUploadTicket> {
        let BeginFileUpload { hash, size, mime_type } = request;
        check_text("mimeType", mime_type.as_deref(), 255)?;
        if size > self.settings.large_file_bytes {
            return Err(too_large(self.settings.large_file_bytes));
        }
        let (id, part_bytes) =
            (FileUploadId::generate(), self.settings.part_bytes.max(size.div_ceil(MAX_PARTS)));
        let route = match self.repository.store().direct() {
            None => UploadRoute::Streamed { secret: const_hex::encode(random_bytes::<32>()) },
            Some(_) if size <= part_bytes => UploadRoute::Direct { multipart: None },
            Some(direct) => {
                UploadRoute::Direct { multipart: Some(direct.begin_parts(&part_key(id, 1)).await?) }
            }
        };
        let upload = FileUpload {
            id,
            collection: publisher.collection.info.id,
            actor: publisher.actor.clone(),
            plan: UploadPlan { hash, size, media_type: mime_type, part_bytes, route },
            state: FileUploadState::Pending,
            error: None,
            expires_at: self.catalog.now() + LIFE,
        };
        if !self.catalog.begin_file_upload(&upload, MAX_PENDING).await? {
            self.discard_upload(&upload).await?;
            let message = format!("You have {MAX_PENDING} uploads pending already; complete some");
            return Err(Error::Busy { status: 429, message, retry_after: Duration::from_secs(10) });
        }
        let mut parts = self.part_urls(&upload, 1, origin).await?;
        let ticket = FileUploadTicket {
            id: id.to_string(),
            expires_in: LIFE.as_secs(),
            ..FileUploadTicket::default()
        };
        Ok(match part_count(&upload.plan) {
            1 => FileUploadTicket { url: parts.pop().map(|part| part.url), ..ticket },
            count => {
                FileUploadTicket { part_bytes: Some(part_bytes), part_count: Some(count), parts, ..ticket }
            }
        })
    }

    async fn part_urls(&self, upload: &FileUpload, from: u64, origin: &str) -> Result<Vec<PartUrl>> {
        let FileUpload { id, plan, expires_at, .. } = upload;
        let life =
            Duration::from_millis((expires_at.millis() - self.catalog.now().millis()).max(1000) as u64);
        let mut parts = Vec::new();
        for number in (from.max(1)..=part_count(plan)).take(PARTS_LISTED) {
            let url = match &plan.route {
                UploadRoute::Streamed { secret } => {
                    format!("{origin}/api/uploads/{id}/{number}?secret={secret}")
                }
                UploadRoute::Direct { multipart } => {
                    let part = multipart.as_deref().map(|upload| Part { upload, number });
                    self.direct()?.upload_url(&part_key(*id, 1), part, part_len(plan, number), life).await?
                }
            };
            parts.push(PartUrl { part_number: number, url });
        }
        Ok(parts)
    }

    async fn own_upload(&self, publisher: &Publisher, id: FileUploadId) -> Result<FileUpload> {
        let upload = self.catalog.file_upload(id).await?;
        let upload = upload
            .filter(|upload| upload.collection == publisher.collection.info.id)
            .ok_or_else(Error::not_found)?;
        if upload.actor == publisher.actor {
            Ok(upload)
        } else {
            Err(Error::refused(403, "The upload is another user's"))
        }
    }

    pub async fn list_parts(
        &self,
        publisher: &Publisher,
        id: FileUploadId,
        from: u64,
        origin: &str,
    ) -> Result<Vec<PartUrl>> {
        let upload = self.own_upload(publisher, id).await?;
        check_pending(&upload)?;
        self.part_urls(&upload, from, origin).await
    }

    /// Takes a part where the store cannot, from whoever has its URL. Returns its hash.
    pub async fn put_part(
        &self,
        (id, number, secret): (FileUploadId, u64, &str),
        size: BodySize,
        body: impl Stream<Item = Result<Bytes>> + Send + Unpin,
    ) -> Result<FileHash> {
        let is_meant = |FileUpload { plan, .. }: &FileUpload| {
            (1..=part_count(plan)).contains(&number)
                && matches!(&plan.route, UploadRoute::Streamed { secret: ours } if TokenDigest::of(ours) == TokenDigest::of(secret))
        };
        let upload = self.catalog.file_upload(id).await?.filter(is_meant).ok_or_else(Error::not_found)?;
        check_pending(&upload)?;
        let expected = Expected::Exactly(part_len(&upload.plan, number));
        let _room = self.admit_file(expected, size).await?;
        Ok(self.store_checked(&part_key(id, number), None, expected, body).await?.0)
    }

    /// Asking again is harmless.
    pub async fn complete_upload(
        &self,
        publisher: &Publisher,
        id: FileUploadId,
        parts: Vec<SentPart>,
    ) -> Result<FileUploadAccepted> {
        let upload = self.own_upload(publisher, id).await?;
        if matches!(upload.state, FileUploadState::Verifying | FileUploadState::Verified) {
            return Ok(FileUploadAccepted { id: id.to_string(), status: upload.state });
        }
        check_pending(&upload)?;
        let tags = tags(&upload.plan, parts)?;
        if let UploadRoute::Direct { multipart: Some(multipart) } = &upload.plan.route {
            match self.direct()?.join_parts(&part_key(id, 1), multipart, tags).await {
                // An earlier request joined them, and its answer was lost.
                Err(error) if error.kind == ErrorKind::Missing => {}
                Err(error) if error.kind == ErrorKind::Damaged => {
                    return Err(Error::refused(
                        400,
                        "A part was not uploaded, or its etag is not the one that its PUT gave",
                    ));
                }
                other => other?,
            }
        }
        let stored: HashSet<_> =
            self.repository.store().list(&prefix(id)).map_ok(|object| object.key).try_collect().await?;
        if let Some(absent) = staged_keys(&upload).iter().position(|key| !stored.contains(key)) {
            return Err(Error::refused(
                400,
                format!("The bytes of part {} have not been uploaded", absent + 1),
            ));
        }
        self.catalog.complete_file_upload(&upload).await?;
        Ok(FileUploadAccepted { id: id.to_string(), status: FileUploadState::Verifying })
    }

    pub async fn upload_status(&self, publisher: &Publisher, id: FileUploadId) -> Result<FileUploadStatus> {
        let FileUpload { plan, state, error, .. } = self.own_upload(publisher, id).await?;
        Ok(FileUploadStatus { id: id.to_string(), hash: plan.hash, size: plan.size, status: state, error })
    }
}
