//! Reading a pack's tar as a stream, one object at a time.

use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use tar::{EntryType, Header, PaxExtensions};
use underlay_store::ByteStream;

use crate::{Error, Result, body::Input, keys::Packed};

/// The key of errors that are about no one object.
pub const PACK: &str = "the pack";

const BLOCK: u64 = 512;
const MAX_PAX_BYTES: u64 = 64 << 10;
const PIECE_BYTES: u64 = 1 << 20;

pub struct Untar {
    input: Input,
    /// What is unread of the current object, and the padding after it.
    left: u64,
    padding: u64,
}

pub struct Announced {
    pub object: Packed,
    pub key: String,
    pub size: u64,
}

fn malformed(problem: impl std::fmt::Display) -> Error {
    Error::damaged(PACK, problem)
}

fn has_checksum(header: &Header) -> bool {
    let mut summed = header.clone();
    summed.set_cksum();
    header.cksum().is_ok_and(|stated| summed.cksum().is_ok_and(|sum| sum == stated))
}

impl Untar {
    pub fn new(bytes: ByteStream) -> Self {
        Self { input: Input::new(bytes), left: 0, padding: 0 }
    }

    async fn exactly(&mut self, len: u64) -> Result<Bytes> {
        let bytes = self.input.take(len as usize).await?;
        if bytes.len() as u64 == len { Ok(bytes) } else { Err(malformed("it is cut short")) }
    }

    async fn next_piece(&mut self, most: u64) -> Result<Bytes> {
        let len = self.left.min(most);
        self.left -= len;
        self.exactly(len).await
    }

    /// The next object, whose content can then be read. None at the end.
    pub async fn next(&mut self) -> Result<Option<Announced>> {
        let (mut path, mut size) = (None, None);
        loop {
            while self.left > 0 {
                self.next_piece(PIECE_BYTES).await?;
            }
            let padding = std::mem::take(&mut self.padding);
            let block = self.exactly(padding + BLOCK).await?.split_off(padding as usize);
            if block.iter().all(|byte| *byte == 0) {
                return Ok(None);
            }
            let header = Header::from_byte_slice(&block);
            let stated = header.entry_size().ok().filter(|_| has_checksum(header));
            let stated = stated.ok_or_else(|| malformed("it is not a tar, or a header is damaged"))?;
            let kind = header.entry_type();
            self.left = size.filter(|_| kind == EntryType::Regular).unwrap_or(stated);
            self.padding = self.left.wrapping_neg() % BLOCK;
            match kind {
                EntryType::Regular => {
                    let key =
                        path.unwrap_or_else(|| String::from_utf8_lossy(&header.path_bytes()).into_owned());
                    let object = Packed::parse(&key).ok_or_else(|| {
                        malformed(format!("it holds {:?}, which no pack may", format!("{key:.120}")))
                    })?;
                    return Ok(Some(Announced { object, key, size: self.left }));
                }
                EntryType::XHeader => {
                    for record in PaxExtensions::new(&self.content(PACK, MAX_PAX_BYTES as usize).await?) {
                        let record = record.map_err(malformed)?;
                        let value = String::from_utf8_lossy(record.value_bytes());
                        match record.key_bytes() {
                            b"path" => path = Some(value.into_owned()),
                            b"size" => size = Some(value.parse().map_err(malformed)?),
                            _ => {}
                        }
                    }
                }
                EntryType::XGlobalHeader | EntryType::Directory => (path, size) = (None, None),
                _ => return Err(malformed("it holds a link or a special file")),
            }
        }
    }

    /// The current object, which may be at most `limit` bytes.
    pub async fn content(&mut self, key: &str, limit: usize) -> Result<Bytes> {
        if self.left > limit as u64 {
            return Err(Error::damaged(key, format!("the object is larger than {limit} bytes")));
        }
        self.next_piece(u64::MAX).await
    }

    /// The current object, of any size.
    pub fn pieces(&mut self) -> BoxStream<'_, Result<Bytes>> {
        let pieces = stream::try_unfold(self, |tar| async move {
            Ok(if tar.left == 0 { None } else { Some((tar.next_piece(PIECE_BYTES).await?, tar)) })
        });
        pieces.boxed()
    }
}
