//! Objects under keys. Every backend keeps the contract stated on [`Backend`].

mod direct;
mod disk;
mod error;
mod folder;
mod memory;
mod prefixed;
mod resilient;
mod task;

use std::{ops::Range, sync::Arc, time::SystemTime};

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
pub use direct::{Direct, Part};
pub use disk::{Disk, DiskFile, OsDisk};
pub use error::{Error, ErrorKind, Result, unless_missing};
pub use folder::Folder;
use futures::{TryStreamExt, stream::BoxStream};
pub use memory::Memory;
pub use resilient::{Patience, Resilient, retries_so_far};
pub use task::Task;

/// Keys outside the protocol's layout all start with this.
pub const INTERNAL: &str = "_underlay/";

/// The most keys in one call of [`Backend::delete`].
pub const MAX_DELETED: usize = 1000;

pub type ByteStream = BoxStream<'static, Result<Bytes>>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub key: String,
    pub size: u64,
    /// When it was last written, by the store's clock.
    pub modified: SystemTime,
}

/// Tells one content of an object from another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tag(pub Bytes);

/// A place for objects.
///
/// A write is atomic: readers see the old object or the new one, whole. It is durable once it returns `Ok`.
/// A write that returned an error may still have landed.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Whether the objects are on this machine, where moving a byte costs less than compressing it.
    fn is_local(&self) -> bool {
        false
    }

    /// One consistent read of an object, or of the part of `range` that lies inside it.
    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<ByteStream>;

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()>;

    /// Writes an object of any size in bounded memory. If the stream fails, nothing is written.
    async fn put_stream(&self, key: &str, stream: BoxStream<'_, Result<Bytes>>) -> Result<()>;

    /// A small object with the tag that `replace` takes; none if there is no such object.
    async fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>>;

    /// Writes only if the object still has this tag or, with none, still does not exist. Returns whether it
    /// wrote. A store that cannot tell always writes.
    async fn replace(&self, key: &str, bytes: Bytes, expected: Option<&Tag>) -> Result<bool>;

    /// The objects under a prefix that ends in `/`, in no particular order.
    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Listed>>;

    /// Removes up to [`MAX_DELETED`] objects, which need not exist. It is never tried twice, so after `Ok` no
    /// request of this call is still on its way, to remove an object that is written later.
    async fn delete(&self, keys: &[String]) -> Result<()>;

    /// Removes the objects under a prefix that ends in `/`.
    async fn delete_under(&self, prefix: &str) -> Result<()>;
}

/// A shared handle to a backend.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    direct: Option<Arc<dyn Direct>>,
}

impl Store {
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self { backend: Arc::new(backend), direct: None }
    }

    pub fn with_direct(self, direct: Option<Arc<dyn Direct>>) -> Self {
        Self { direct, ..self }
    }

    /// None if clients cannot reach the store themselves.
    pub fn direct(&self) -> Option<&Arc<dyn Direct>> {
        self.direct.as_ref()
    }

    /// The objects under a prefix that ends in `/`, as a store of their own.
    pub fn under(&self, prefix: &str) -> Self {
        Self::new(prefixed::Prefixed { inner: self.clone(), prefix: prefix.into() })
    }

    pub async fn has(&self, key: &str) -> Result<bool> {
        Ok(unless_missing(self.read(key, Some(0..0)).await)?.is_some())
    }

    /// A whole object, which may hold at most `limit` bytes.
    pub async fn get(&self, key: &str, limit: usize) -> Result<Bytes> {
        collect(key, self.read(key, None).await?, limit).await
    }

    /// Exactly the bytes of `range`.
    pub async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        let len = (range.end - range.start) as usize;
        let bytes = collect(key, self.read(key, Some(range)).await?, len).await?;
        if bytes.len() == len {
            Ok(bytes)
        } else {
            Err(Error::new(ErrorKind::Damaged, key, "the object is cut short"))
        }
    }
}

impl std::ops::Deref for Store {
    type Target = dyn Backend;

    fn deref(&self) -> &Self::Target {
        &*self.backend
    }
}

async fn collect(key: &str, mut stream: ByteStream, limit: usize) -> Result<Bytes> {
    let mut pieces = Vec::new();
    let mut len = 0;
    while let Some(piece) = stream.try_next().await? {
        len += piece.len();
        if len > limit {
            return Err(Error::new(
                ErrorKind::Damaged,
                key,
                format!("the object is larger than {limit} bytes"),
            ));
        }
        pieces.push(piece);
    }
    Ok(join(pieces))
}

/// The pieces end to end. A single piece is not copied.
pub fn join(mut pieces: Vec<Bytes>) -> Bytes {
    if pieces.len() == 1 {
        return pieces.remove(0);
    }
    let mut whole = BytesMut::with_capacity(pieces.iter().map(Bytes::len).sum());
    pieces.into_iter().for_each(|piece| whole.extend_from_slice(&piece));
    whole.freeze()
}
