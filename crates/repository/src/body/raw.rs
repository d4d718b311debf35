//! A body as it is stored, for passing on without inflating it or reading its leaf.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncBufReadExt, AsyncReadExt};
use underlay_protocol::{RecordHash, record::MAX_RECORD_BYTES, tree::Child};
use underlay_store::ByteStream;

use super::{
    Index,
    index::FIXED_BYTES,
    read::{Input, failure, inflated},
};
use crate::{Error, Repository, Result, gzip::HEADER, keys};

pub(crate) struct RawBody {
    pub len: u64,
    pub has_pointers: bool,
    pub bytes: ByteStream,
}

/// The same bytes, failing if there are not exactly `len`.
pub fn exactly(key: &str, len: u64, bytes: ByteStream) -> ByteStream {
    let checked = stream::try_unfold((bytes, len, key.to_owned()), |(mut bytes, left, key)| async move {
        match bytes.try_next().await? {
            None if left == 0 => Ok(None),
            Some(piece) if piece.len() as u64 <= left => {
                let left = left - piece.len() as u64;
                Ok(Some((piece, (bytes, left, key))))
            }
            _ => Err(Error::damaged(&key, "the object does not have its stated size")),
        }
    });
    checked.boxed()
}

impl RawBody {
    /// None if the body is another codec's.
    pub async fn open(repository: &Repository, leaf: &Child) -> Result<Option<Self>> {
        let key = repository.key(keys::body(&leaf.hash));
        let mut input = Input::open(repository, &key, None).await?;
        let start = input.take(FIXED_BYTES).await?;
        let Some(header_len) = Index::header_len(&start) else { return Ok(None) };
        let header = [start, input.take(header_len - FIXED_BYTES).await?].concat();
        let Index { rows, has_pointers } = Index::parse(&header);
        if rows.iter().map(|row| u64::from(row.lines)).sum::<u64>() != leaf.count {
            return Err(Error::damaged(&key, "the index does not fit the leaf"));
        }
        let len =
            rows.iter().map(|row| u64::from(row.size)).sum::<u64>() + (header_len - HEADER.len()) as u64;
        Ok(Some(Self { len, has_pointers, bytes: exactly(&key, len, input.after(header.into())) }))
    }

    /// Whether any line is a pointer, from the first few bytes. None if the body is another codec's.
    pub async fn has_pointers(repository: &Repository, leaf: &Child) -> Result<Option<bool>> {
        let key = repository.key(keys::body(&leaf.hash));
        let start =
            Input::open(repository, &key, Some(0..FIXED_BYTES as u64)).await?.take(FIXED_BYTES).await?;
        Ok(Index::header_len(&start).map(|_| Index::parse(&start).has_pointers))
    }

    /// The length of any writer's body, and the records that it points to.
    pub async fn survey(repository: &Repository, leaf: &Child) -> Result<(u64, Vec<RecordHash>)> {
        let key = repository.key(keys::body(&leaf.hash));
        let len = Arc::new(AtomicU64::new(0));
        let counter = len.clone();
        let stored = repository.store().read(&key, None).await?.inspect_ok(move |piece| {
            counter.fetch_add(piece.len() as u64, Ordering::Relaxed);
        });
        let (mut lines, mut line, mut pointers) = (inflated(stored.boxed()), Vec::new(), Vec::new());
        // One more than there are entries, to reach the end.
        for _ in 0..=leaf.count {
            line.clear();
            let mut bounded = (&mut lines).take(MAX_RECORD_BYTES as u64 + 1);
            bounded.read_until(b'\n', &mut line).await.map_err(|error| failure(&key, error))?;
            let hex = line.strip_prefix(b"{\"$ref\":\"").and_then(|rest| rest.strip_suffix(b"\"}\n"));
            pointers.extend(hex.and_then(|hex| str::from_utf8(hex).ok()?.parse::<RecordHash>().ok()));
        }
        Ok((len.load(Ordering::Relaxed), pointers))
    }
}
