//! Receiving a pack from a server that nobody vouches for, by the rules of section 7.
//!
//! Objects are checked against their keys and written as they come, on every core. What needs the root, which
//! comes last, is checked after it by a walk of the new nodes. Only then is the root written.

mod admit;
mod untar;

use std::collections::VecDeque;

use bytes::Bytes;
use underlay_protocol::{Commitment, NodeHash, PrivateSet, Root, VersionHash};
use underlay_store::ByteStream;
pub use untar::{Announced, PACK, Untar};

use crate::{
    Error, ErrorKind, Result,
    keys::{self, Packed},
    objects::{MAX_OBJECT_BYTES, MAX_ROOT_BYTES, MAX_STORED_RECORD_BYTES, decode_private_set, decode_root},
    task::Task,
    verify::{Checker, Problems, Version},
};

/// The objects on their way to the store are at most this many and, unless there is just one, this large.
const MAX_WRITES: usize = 32;
const MAX_WRITE_BYTES: usize = 32 << 20;
/// A longer body is not held in memory.
const MAX_HELD_BODY_BYTES: usize = 8 << 20;

/// What a pack was asked for.
#[derive(Debug, Clone, Copy)]
pub struct Expected {
    pub version: VersionHash,
    /// A version that the repository holds.
    pub base: Option<VersionHash>,
    pub with_private: bool,
}

struct Write {
    done: Task<Result<()>>,
    bytes: usize,
    /// The node that is complete once this and the writes before it are.
    completes: Option<NodeHash>,
    is_record: bool,
}

struct Receiver<'a> {
    checker: &'a Checker,
    writes: VecDeque<Write>,
    /// The latest node. If it is a leaf, its body is most likely next, and the two are checked together.
    node: Option<(NodeHash, Bytes)>,
    reached: &'a mut (dyn FnMut(NodeHash) + Send),
}

impl Checker {
    /// Tells `reached` of each node once it is stored with all that came before it. A pack may leave out what the
    /// store has from an earlier try, which is then read and checked again.
    pub async fn receive(
        &self,
        pack: ByteStream,
        expected: Expected,
        reached: &mut (dyn FnMut(NodeHash) + Send),
    ) -> Result<()> {
        let mut receiver = Receiver { checker: self, writes: VecDeque::new(), node: None, reached };
        let read = receiver.read(Untar::new(pack), expected).await;
        // Even if the pack broke off, what did arrive is worth keeping.
        receiver.settle(|_| true).await?;
        let (root, private) = read?;
        let version = Version { hash: expected.version, root, private };
        if expected.with_private && version.lacks_private_set() {
            return Err(Error::damaged(PACK, "it lacks the private set that the root commits to"));
        }
        let base = match expected.base {
            Some(base) => match self.repository.read_snapshot(base, expected.with_private).await {
                Err(error) if error.kind == ErrorKind::Missing => {
                    self.repository.read_snapshot(base, false).await?
                }
                read => read?,
            },
            None => Default::default(),
        };
        let mut problems = Problems::default();
        self.reachable(&version, &base, &mut problems).await?;
        problems.into_first()?;
        self.repository.write_root(&version.root, version.private.as_ref()).await
    }
}

impl Receiver<'_> {
    async fn read(&mut self, mut tar: Untar, expected: Expected) -> Result<(Root, Option<PrivateSet>)> {
        let mut private = None;
        while let Some(Announced { object, key, size }) = tar.next().await? {
            match object {
                Packed::Node(hash) => {
                    self.write_node().await?;
                    self.node = Some((hash, tar.content(&key, MAX_OBJECT_BYTES).await?));
                }
                Packed::Body(leaf) => self.body(leaf, size, &mut tar).await?,
                Packed::Record(_) | Packed::Schema(_) => {
                    self.write(object, key.clone(), tar.content(&key, MAX_STORED_RECORD_BYTES).await?)
                        .await?;
                }
                Packed::PrivateSet(commitment) if expected.with_private => {
                    let stored = tar.content(&key, MAX_ROOT_BYTES).await?;
                    private = Some((commitment, decode_private_set(&stored, commitment)?));
                }
                Packed::PrivateSet(_) => {
                    return Err(Error::damaged(&key, "only the public set was asked for"));
                }
                Packed::Root(hash) if hash == expected.version => {
                    self.write_node().await?;
                    let root = decode_root(&tar.content(&key, MAX_ROOT_BYTES).await?, hash)?;
                    if tar.next().await?.is_some() {
                        return Err(Error::damaged(PACK, "the root is not its last object"));
                    }
                    return self.pair(root, private, expected).await;
                }
                Packed::Root(_) => return Err(Error::damaged(&key, "it is not the root that the log names")),
            }
        }
        Err(Error::damaged(PACK, "it has no root"))
    }

    /// A pack need not carry a private set that its base has too.
    async fn pair(
        &mut self,
        root: Root,
        sent: Option<(Commitment, PrivateSet)>,
        expected: Expected,
    ) -> Result<(Root, Option<PrivateSet>)> {
        let private = match sent {
            Some((commitment, private)) if root.private == Some(commitment) => Some(private),
            Some((other, _)) => {
                return Err(Error::damaged(&keys::private_set(&other), "the root does not commit to it"));
            }
            None if expected.with_private => {
                Problems::default().sift(self.checker.repository.read_salted(&root).await)?.flatten()
            }
            None => None,
        };
        Ok((root, private))
    }

    async fn body(&mut self, leaf: NodeHash, size: u64, tar: &mut Untar) -> Result<()> {
        let (key, is_held) = (keys::body(&leaf), size <= MAX_HELD_BODY_BYTES as u64);
        if let Some((_, node)) = self.node.take_if(|(hash, _)| *hash == leaf && is_held) {
            let body = tar.content(&key, MAX_HELD_BODY_BYTES).await?;
            self.settle(|writes| writes.iter().any(|write| write.is_record)).await?;
            let (checker, bytes) = (self.checker.clone(), node.len() + body.len());
            let done = Task::spawn(async move { checker.admit_leaf(leaf, Some(node), body).await });
            return self.push(Write { done, bytes, completes: Some(leaf), is_record: false }).await;
        }
        if let Some((hash, node)) = self.node.take() {
            self.checker.admit(Packed::Node(hash), &keys::node(&hash), node).await?;
        }
        self.settle(|_| true).await?;
        let admitted = if is_held {
            self.checker.admit_leaf(leaf, None, tar.content(&key, MAX_HELD_BODY_BYTES).await?).await
        } else {
            self.checker.admit_long_body(leaf, tar.pieces()).await.map_err(Error::from)
        };
        match admitted {
            Err(error) if error.kind == ErrorKind::Missing && error.key == keys::node(&leaf) => {
                Err(Error::damaged(&key, "the body comes before its leaf"))
            }
            admitted => admitted.map(|()| (self.reached)(leaf)),
        }
    }

    async fn write_node(&mut self) -> Result<()> {
        let Some((hash, stored)) = self.node.take() else { return Ok(()) };
        self.write(Packed::Node(hash), keys::node(&hash), stored).await
    }

    async fn write(&mut self, object: Packed, key: String, stored: Bytes) -> Result<()> {
        let (checker, bytes) = (self.checker.clone(), stored.len());
        let done = Task::spawn(async move { checker.admit(object, &key, stored).await });
        let completes = if let Packed::Node(hash) = object { Some(hash) } else { None };
        self.push(Write { done, bytes, completes, is_record: matches!(object, Packed::Record(_)) }).await
    }

    async fn push(&mut self, write: Write) -> Result<()> {
        self.writes.push_back(write);
        self.settle(|writes| {
            let bytes: usize = writes.iter().map(|write| write.bytes).sum();
            writes[0].done.is_finished() || writes.len() >= MAX_WRITES || bytes > MAX_WRITE_BYTES
        })
        .await
    }

    /// Waits for the oldest write as long as there is one and `must_wait` says so.
    async fn settle(&mut self, must_wait: fn(&VecDeque<Write>) -> bool) -> Result<()> {
        while !self.writes.is_empty()
            && must_wait(&self.writes)
            && let Some(write) = self.writes.pop_front()
        {
            // Those after a failed one must not count as reached.
            write.done.await.inspect_err(|_| self.writes.clear())?;
            write.completes.into_iter().for_each(&mut self.reached);
        }
        Ok(())
    }
}
