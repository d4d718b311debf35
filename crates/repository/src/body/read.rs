//! One pass through a stored body, member by member, from one consistent read.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use async_compression::tokio::bufread::GzipDecoder;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;
use underlay_protocol::{NodeHash, RecordHash, record::MAX_RECORD_BYTES, tree::Leaf};
use underlay_store::{ByteStream, join};

use super::{
    Index, Member,
    index::{FIXED_BYTES, Row},
    is_inline,
    plan::MAX_MEMBER_BYTES,
    pointer,
};
use crate::{Error, Repository, Result, gzip::HEADER, keys};

/// A byte stream that hands out exact lengths.
struct Input {
    stream: ByteStream,
    ahead: Bytes,
}

impl Input {
    /// Up to `len` bytes; fewer only at the end.
    async fn take(&mut self, mut len: usize) -> Result<Bytes> {
        let mut pieces = Vec::new();
        while len > 0 {
            if self.ahead.is_empty() {
                let Some(piece) = self.stream.try_next().await? else { break };
                self.ahead = piece;
            }
            let taken = len.min(self.ahead.len());
            pieces.push(self.ahead.split_to(taken));
            len -= taken;
        }
        Ok(join(pieces))
    }
}

type Inflated = BufReader<GzipDecoder<StreamReader<BoxStream<'static, io::Result<Bytes>>, Bytes>>>;

enum Encoding {
    Indexed(Input, std::vec::IntoIter<Row>),
    /// No index, or another codec's.
    Foreign(Box<Inflated>),
}

pub(super) struct Reader {
    repository: Repository,
    key: Arc<str>,
    leaf: Arc<Leaf>,
    encoding: Encoding,
    /// The first entry not yet read.
    pub next: usize,
}

impl Reader {
    pub async fn open(repository: &Repository, hash: NodeHash, leaf: Arc<Leaf>) -> Result<Self> {
        let key: Arc<str> = repository.key(keys::body(&hash)).into();
        let mut input =
            Input { stream: repository.store().read(&key, None).await?.fuse().boxed(), ahead: Bytes::new() };
        let start = input.take(FIXED_BYTES).await?;
        let encoding = if let Some(len) = Index::header_len(&start) {
            let header = [start, input.take(len - FIXED_BYTES).await?].concat();
            let Index { rows, has_pointers } = Index::parse(&header);
            let plausible = |row: &Row| {
                row.lines > 0 && (HEADER.len()..2 * MAX_MEMBER_BYTES).contains(&(row.size as usize))
            };
            if rows.iter().map(|row| usize::from(row.lines)).sum::<usize>() != leaf.count()
                || !rows.iter().all(plausible)
                || has_pointers == (0..leaf.count()).all(|entry| is_inline(leaf.size(entry)))
            {
                return Err(Error::damaged(&key, "the index does not fit the leaf"));
            }
            Encoding::Indexed(input, rows.into_iter())
        } else {
            let stream = futures::stream::iter([Ok(start), Ok(input.ahead)])
                .chain(input.stream)
                .map_err(io::Error::other);
            let mut decoder = GzipDecoder::new(StreamReader::new(stream.boxed()));
            decoder.multiple_members(true);
            Encoding::Foreign(Box::new(BufReader::with_capacity(64 << 10, decoder)))
        };
        Ok(Self { repository: repository.clone(), key, leaf, encoding, next: 0 })
    }

    /// The next member. There must be an entry left.
    pub async fn member(&mut self) -> Result<Member> {
        let Self { repository, key, leaf, encoding, next } = self;
        let mut member = Member {
            key: key.clone(),
            leaf: leaf.clone(),
            entries: *next..*next,
            stored: None,
            text: OnceLock::new(),
            displaced: Vec::new(),
        };
        let overlong = match encoding {
            Encoding::Indexed(input, rows) => {
                let row = rows.next().ok_or_else(|| Error::damaged(key, "the index is cut short"))?;
                let header: &[u8] = if *next == 0 { &HEADER } else { &[] };
                let rest = input.take(row.size as usize - header.len()).await?;
                if header.len() + rest.len() < row.size as usize {
                    return Err(Error::damaged(key, "the body is cut short"));
                }
                member.stored = Some(if header.is_empty() { rest } else { [header, &rest].concat().into() });
                member.entries.end += usize::from(row.lines);
                rows.len() == 0 && !input.take(1).await?.is_empty()
            }
            Encoding::Foreign(lines) => {
                read_foreign(repository, lines, &mut member).await?;
                member.entries.end == leaf.count()
                    && !lines.fill_buf().await.map_err(|error| failure(key, error))?.is_empty()
            }
        };
        *next = member.entries.end;
        if overlong { Err(Error::damaged(key, "the body goes on after its last entry")) } else { Ok(member) }
    }
}

/// A store error that came through the decoder, or else the decoder's own.
fn failure(key: &str, error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| Error::damaged(key, error))
}

/// Fills a member with the next lines, checking each against its entry and respelling it by our rule.
async fn read_foreign(repository: &Repository, lines: &mut Inflated, member: &mut Member) -> Result<()> {
    let (key, leaf) = (&member.key, &member.leaf);
    let (mut text, mut read) = (Vec::new(), 0);
    while read < MAX_MEMBER_BYTES && member.entries.end < leaf.count() {
        let entry = member.entries.end;
        let (size, pointer) = (leaf.size(entry), pointer(leaf.record_hex(entry).unwrap_or_default()));
        let mut line = Vec::new();
        let mut bounded = lines.take(MAX_RECORD_BYTES as u64 + 1);
        bounded.read_until(b'\n', &mut line).await.map_err(|error| failure(key, error))?;
        let ended = line.pop() == Some(b'\n');
        let is_pointer = line == pointer.as_bytes();
        if !ended
            || !is_pointer
                && (line.len() as u64 != size || Some(RecordHash::of(&line)) != leaf.record_hash(entry))
        {
            return Err(Error::damaged(key, format!("line {} does not match its entry", entry + 1)));
        }
        match (is_inline(size), is_pointer) {
            (true, true) => text.extend_from_slice(&repository.read_record(leaf, entry).await?),
            (true, false) | (false, true) => text.extend_from_slice(&line),
            (false, false) => {
                text.extend_from_slice(pointer.as_bytes());
                member.displaced.push((entry, line.into()));
            }
        }
        text.push(b'\n');
        read += size as usize;
        member.entries.end += 1;
    }
    member.text = OnceLock::from(Ok(text.into()));
    Ok(())
}
