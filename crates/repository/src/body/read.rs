//! One pass through a stored body, member by member, from one consistent read.

use std::{
    io,
    ops::Range,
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
pub(crate) struct Input {
    stream: ByteStream,
    ahead: Bytes,
}

impl Input {
    pub fn new(stream: ByteStream) -> Self {
        Self { stream: stream.fuse().boxed(), ahead: Bytes::new() }
    }

    pub async fn open(repository: &Repository, key: &str, range: Option<Range<u64>>) -> Result<Self> {
        repository.store().read(key, range).await.map(Self::new)
    }

    /// What is left, with `taken` put back before it.
    pub fn after(self, taken: Bytes) -> ByteStream {
        futures::stream::iter([Ok(taken), Ok(self.ahead)]).chain(self.stream).boxed()
    }

    /// Up to `len` bytes; fewer only at the end.
    pub async fn take(&mut self, mut len: usize) -> Result<Bytes> {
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

pub(super) type Inflated = BufReader<GzipDecoder<StreamReader<BoxStream<'static, io::Result<Bytes>>, Bytes>>>;

pub(super) fn inflated(stored: ByteStream) -> Inflated {
    let mut decoder = GzipDecoder::new(StreamReader::new(stored.map_err(io::Error::other).boxed()));
    decoder.multiple_members(true);
    BufReader::with_capacity(64 << 10, decoder)
}

/// The rows of the index that a body starts with, or else the bytes that were taken to find out.
async fn read_rows(
    input: &mut Input,
    key: &str,
    leaf: &Leaf,
) -> Result<std::result::Result<Vec<Row>, Bytes>> {
    let start = input.take(FIXED_BYTES).await?;
    let Some(len) = Index::header_len(&start) else { return Ok(Err(start)) };
    let header = [start, input.take(len - FIXED_BYTES).await?].concat();
    let Index { rows, has_pointers } = Index::parse(&header);
    let plausible =
        |row: &Row| row.lines > 0 && (HEADER.len()..2 * MAX_MEMBER_BYTES).contains(&(row.size as usize));
    if rows.iter().map(|row| usize::from(row.lines)).sum::<usize>() != leaf.count()
        || !rows.iter().all(plausible)
        || has_pointers == (0..leaf.count()).all(|entry| is_inline(leaf.size(entry)))
    {
        return Err(Error::damaged(key, "the index does not fit the leaf"));
    }
    Ok(Ok(rows))
}

enum Encoding {
    Indexed(Input, std::vec::IntoIter<Row>),
    /// No index, or another codec's.
    Foreign(Box<Inflated>),
}

pub(crate) struct Reader {
    repository: Repository,
    key: Arc<str>,
    leaf: Arc<Leaf>,
    encoding: Encoding,
    /// The first entry not yet read.
    pub next: usize,
    /// The first entry that it cannot read.
    pub end: usize,
}

impl Reader {
    pub async fn open(repository: &Repository, hash: NodeHash, leaf: Arc<Leaf>) -> Result<Self> {
        let input = Input::open(repository, &repository.key(keys::body(&hash)), None).await?;
        Self::over(repository, hash, leaf, input).await
    }

    /// Reads a body that need not be in the repository. Its out-of-line records must be.
    pub async fn over(
        repository: &Repository,
        hash: NodeHash,
        leaf: Arc<Leaf>,
        mut input: Input,
    ) -> Result<Self> {
        let key: Arc<str> = repository.key(keys::body(&hash)).into();
        let encoding = match read_rows(&mut input, &key, &leaf).await? {
            Ok(rows) => Encoding::Indexed(input, rows.into_iter()),
            Err(start) => Encoding::Foreign(Box::new(inflated(input.after(start)))),
        };
        Ok(Self { repository: repository.clone(), key, encoding, next: 0, end: leaf.count(), leaf })
    }

    /// Fetches the index, then only the members that hold `entries`. None if the body has no index.
    pub async fn open_part(
        repository: &Repository,
        hash: NodeHash,
        leaf: Arc<Leaf>,
        entries: Range<usize>,
    ) -> Result<Option<Self>> {
        let key: Arc<str> = repository.key(keys::body(&hash)).into();
        let mut input = Input::open(repository, &key, Some(0..Index::len_of(leaf.count()) as u64)).await?;
        let Ok(mut rows) = read_rows(&mut input, &key, &leaf).await? else { return Ok(None) };
        // The first member's size counts a plain header, in whose place the index is.
        let header_len = Index::len_of(rows.len()) as u64;
        let mut offset = header_len - HEADER.len() as u64;
        let (mut bytes, mut held) = (header_len..0, 0..0);
        rows.retain(|row| {
            if held.end >= entries.end {
                return false;
            }
            offset += u64::from(row.size);
            (bytes.end, held.end) = (offset, held.end + usize::from(row.lines));
            if held.end <= entries.start {
                (bytes.start, held.start) = (bytes.end, held.end);
            }
            held.end > entries.start
        });
        let encoding = Encoding::Indexed(Input::open(repository, &key, Some(bytes)).await?, rows.into_iter());
        Ok(Some(Self {
            repository: repository.clone(),
            key,
            leaf,
            encoding,
            next: held.start,
            end: held.end,
        }))
    }

    /// The next member. There must be an entry left.
    pub async fn member(&mut self) -> Result<Member> {
        let Self { repository, key, leaf, encoding, next, .. } = self;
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
                if member.text_len() > MAX_MEMBER_BYTES {
                    return Err(Error::damaged(key, "the index gives a member too many lines"));
                }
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
pub(super) fn failure(key: &str, error: io::Error) -> Error {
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
