//! A leaf that has been read, and the one way to its body.

use std::{ops::Range, sync::Arc};

use tokio::sync::Mutex;
use underlay_protocol::{NodeHash, tree::Leaf};

use super::{Member, Stretch, line_len, read::Reader};
use crate::{ErrorKind, Repository, Result};

/// Members stay at hand up to this much text, which covers most bodies whole.
const KEPT_BYTES: usize = 4 << 20;
/// Sparing less text than this is not worth a second request.
const SPARED_BYTES: usize = 1 << 20;

pub struct StoredLeaf {
    repository: Repository,
    hash: NodeHash,
    leaf: Arc<Leaf>,
    body: Mutex<Body>,
}

#[derive(Default)]
struct Body {
    reader: Option<Reader>,
    /// The latest members read, in order, and their size.
    kept: Vec<Arc<Member>>,
    kept_bytes: usize,
}

impl std::ops::Deref for StoredLeaf {
    type Target = Leaf;

    fn deref(&self) -> &Leaf {
        &self.leaf
    }
}

impl StoredLeaf {
    pub(crate) fn new(repository: Repository, hash: NodeHash, leaf: impl Into<Arc<Leaf>>) -> Arc<Self> {
        Arc::new(Self { repository, hash, leaf: leaf.into(), body: Mutex::default() })
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    pub fn hash(&self) -> NodeHash {
        self.hash
    }

    /// The member that holds the first of `entries`, which must not be empty, and the part of them that it
    /// holds. That part is taken off `entries`. Going forward costs one read of the body in all.
    pub async fn next_member(&self, entries: &mut Range<usize>) -> Result<(Arc<Member>, Range<usize>)> {
        let member = self.member(entries.start).await?;
        let held = entries.start..entries.end.min(member.entries.end);
        entries.start = held.end;
        Ok((member, held))
    }

    /// Like `next_member`, for callers that want the records themselves.
    pub async fn next_stretch(&self, entries: &mut Range<usize>) -> Result<Stretch> {
        let (member, held) = self.next_member(&mut entries.clone()).await?;
        let stretch = member.stretch(&self.repository, held).await?;
        entries.start = stretch.entries().end;
        Ok(stretch)
    }

    /// Starts reading `entries`, which must not be empty. If they are a small part of a large body, only their
    /// members are fetched. That is not one consistent read of the body, so nothing may be spliced from it.
    pub(crate) async fn aim(&self, entries: Range<usize>) -> Result<()> {
        let others = (0..entries.start).chain(entries.end..self.count());
        if others.map(|entry| line_len(self.size(entry))).sum::<usize>() > SPARED_BYTES {
            let mut body = self.body.lock().await;
            if body.kept.is_empty() {
                *body = match self.read_part(entries.clone()).await {
                    Err(error) if error.kind == ErrorKind::Damaged => Body::default(),
                    other => other?,
                };
            }
        }
        self.member(entries.start).await.map(drop)
    }

    async fn read_part(&self, entries: Range<usize>) -> Result<Body> {
        let reader = Reader::open_part(&self.repository, self.hash, self.leaf.clone(), entries).await?;
        let Some(mut reader) = reader else { return Ok(Body::default()) };
        let member = reader.member().await?;
        // Another writer may have replaced the body between the read of its index and this one.
        if !member.matches_hashes() {
            return Ok(Body::default());
        }
        let reader = Some(reader).filter(|reader| reader.next < reader.end);
        Ok(Body { reader, kept_bytes: member.text_len(), kept: vec![member.into()] })
    }

    /// The member that holds an entry.
    pub async fn member(&self, entry: usize) -> Result<Arc<Member>> {
        let mut body = self.body.lock().await;
        let at = body.kept.partition_point(|member| member.entries.end <= entry);
        if let Some(member) = body.kept.get(at).filter(|member| member.entries.start <= entry) {
            return Ok(member.clone());
        }
        // Taken out, so that a read that fails or is cancelled midway is not resumed.
        let mut reader = match body.reader.take().filter(|reader| reader.next <= entry) {
            Some(reader) => reader,
            None => {
                *body = Body::default();
                Reader::open(&self.repository, self.hash, self.leaf.clone()).await?
            }
        };
        loop {
            let member = Arc::new(reader.member().await?);
            if body.kept_bytes > KEPT_BYTES {
                *body = Body::default();
            }
            body.kept_bytes +=
                member.text_len() + member.displaced.iter().map(|(_, record)| record.len()).sum::<usize>();
            body.kept.push(member.clone());
            if entry < reader.next {
                body.reader = Some(reader).filter(|reader| reader.next < reader.end);
                return Ok(member);
            }
        }
    }
}
