//! Letting clients move an object's bytes to and from the store themselves.

use std::time::Duration;

use async_trait::async_trait;

use crate::Result;

/// One part of an upload that [`Direct::begin_parts`] began. Numbers count from 1.
#[derive(Debug, Clone, Copy)]
pub struct Part<'a> {
    pub upload: &'a str,
    pub number: u64,
}

/// A store that signs URLs. Whoever has one can use it, any number of times, until its `life` is over.
#[async_trait]
pub trait Direct: Send + Sync {
    /// Serves the object as an attachment. `file_name` must need no quoting.
    async fn download_url(&self, key: &str, file_name: &str, life: Duration) -> Result<String>;

    /// Takes a PUT of exactly `len` bytes: the whole object, or one part.
    async fn upload_url(&self, key: &str, part: Option<Part<'_>>, len: u64, life: Duration)
    -> Result<String>;

    /// Returns the upload's id.
    async fn begin_parts(&self, key: &str) -> Result<String>;

    /// Makes the object from its parts, whose entity tags are in order. Parts that are not what was uploaded
    /// are `Damaged`, and an upload that has ended is `Missing`.
    async fn join_parts(&self, key: &str, upload: &str, tags: Vec<String>) -> Result<()>;

    /// An upload that has already ended is no error.
    async fn abort_parts(&self, key: &str, upload: &str) -> Result<()>;
}
