//! Dividing a sequence of entries into leaves.
//!
//! Invariants:
//! - The writer is *anchored* once it has passed a natural boundary, or if it began at the tree's start.
//!   From there on its leaves are those of the serial build, whatever came before.
//! - Until then, and for the leaf still open when a range ends inside the tree, it writes seams.
//! - A base leaf that comes through whole is kept. Its body is not read and nothing is written.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use underlay_protocol::tree::{Child, LeafBuilder, trailing_zeros};
use underlay_repository::{
    Repository, Result, Subtree,
    body::{BodyPlan, StoredLeaf},
    task::Task,
};

use super::{Output, Piece, output::OpenBody};
use crate::batch::Change;

/// A long body starts being compressed in parts of this size.
pub(crate) const PART_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Records,
    /// Keys and numbers, with no bodies.
    Files,
}

enum Pending {
    Ready(Piece),
    Writing(Task<Result<Child>>, fn(Child) -> Piece),
}

pub(crate) struct LeafWriter {
    pub(super) repository: Repository,
    pub(super) output: Output,
    content: Content,
    anchored: bool,
    /// While the open leaf is just the first entries of a base leaf: that leaf, and how many.
    held: Option<(Arc<StoredLeaf>, usize)>,
    leaf: LeafBuilder,
    plan: BodyPlan,
    body: OpenBody,
    pending: VecDeque<Pending>,
}

impl LeafWriter {
    pub fn new(repository: &Repository, output: &Output, content: Content, at_start: bool) -> Self {
        Self {
            repository: repository.clone(),
            output: output.clone(),
            content,
            anchored: at_start,
            held: None,
            leaf: LeafBuilder::default(),
            plan: BodyPlan::default(),
            body: OpenBody::default(),
            pending: VecDeque::new(),
        }
    }

    /// Whether no leaf is open.
    pub fn is_at_boundary(&self) -> bool {
        self.held.is_none() && self.leaf.count() == 0
    }

    /// Takes a base subtree whole if its leaves would come out as they are. `followed` says whether more
    /// entries may come after it.
    pub fn keep(&mut self, subtree: &Subtree, followed: bool) -> bool {
        if !self.is_at_boundary() {
            return false;
        }
        let (shape, zeros) = (self.repository.shape(), trailing_zeros(&subtree.node.last_key));
        let open_ended =
            subtree.last && !(subtree.level == 0 && shape.closes(0, zeros, subtree.node.count as usize));
        if open_ended && followed {
            return false;
        }
        self.anchored |= shape.is_natural(0, zeros);
        self.emit(Piece::Kept(Subtree { last: open_ended, ..subtree.clone() }));
        true
    }

    pub(super) fn emit(&mut self, piece: Piece) {
        self.pending.push_back(Pending::Ready(piece));
    }

    /// Adds some entries of a stored leaf.
    pub async fn carry(&mut self, from: &Arc<StoredLeaf>, entries: Range<usize>) -> Result<()> {
        let may_be_kept = match &self.held {
            Some((held, count)) => Arc::ptr_eq(held, from) && *count == entries.start,
            None => {
                entries.start == 0
                    && self.leaf.count() == 0
                    && from.repository().is_same_area(&self.repository)
            }
        };
        if !may_be_kept {
            self.release().await?;
            return self.copy(from, entries).await;
        }
        self.held = Some((from.clone(), entries.end));
        self.keep_held(true);
        Ok(())
    }

    fn keep_held(&mut self, followed: bool) {
        if let Some((leaf, count)) = self.held.take_if(|(leaf, count)| *count == leaf.count())
            && !self.keep(&Subtree { level: 0, node: leaf.as_child(leaf.hash()), last: true }, followed)
        {
            self.held = Some((leaf, count));
        }
    }

    /// Gives up on keeping the held leaf.
    async fn release(&mut self) -> Result<()> {
        match self.held.take() {
            Some((leaf, count)) => self.copy(&leaf, 0..count).await,
            None => Ok(()),
        }
    }

    async fn copy(&mut self, from: &Arc<StoredLeaf>, mut entries: Range<usize>) -> Result<()> {
        while !entries.is_empty() {
            let room = self.repository.shape().max_entries - self.leaf.count();
            let mut fitting = entries.start..entries.end.min(entries.start + room);
            entries.start = fitting.end;
            self.leaf.extend(from, fitting.clone());
            while self.content == Content::Records && !fitting.is_empty() {
                let (member, held) = from.next_member(&mut fitting).await?;
                for (_, record) in member.displaced().iter().filter(|(entry, _)| held.contains(entry)) {
                    self.output.write_record(&mut self.body, record.clone()).await;
                }
                self.plan.extend(&member, held)?;
                if let Some(draft) = self.plan.take_closed(PART_BYTES) {
                    self.output.pack(&mut self.body, draft).await;
                }
            }
            // Inside a leaf no key is a natural boundary, so only its last one is worth hashing.
            let zeros =
                if entries.start == from.count() { trailing_zeros(&from.key(entries.start - 1)) } else { 0 };
            self.close_if_due(zeros).await;
        }
        Ok(())
    }

    /// Adds a pushed record.
    #[inline]
    pub async fn put_record(&mut self, change: Change<'_>) -> Result<()> {
        if self.held.is_some() {
            self.release().await?;
        }
        let (hash, size) = (&change.head.hash, change.head.size.into());
        self.leaf.push(change.id, Some(hash), size);
        self.plan.push(hash, size, change.line());
        if let Some(blob) = change.blob() {
            self.output.copy_record(&mut self.body, *hash, blob).await;
        }
        if let Some(draft) = self.plan.take_closed(PART_BYTES) {
            self.output.pack(&mut self.body, draft).await;
        }
        self.close_if_due(change.head.zeros).await;
        Ok(())
    }

    /// Adds an entry to a tree of files.
    pub async fn put_number(&mut self, key: &str, number: u64) -> Result<()> {
        self.release().await?;
        self.leaf.push(key, None, number);
        self.close_if_due(trailing_zeros(key)).await;
        Ok(())
    }

    #[inline]
    async fn close_if_due(&mut self, zeros: u8) {
        let shape = self.repository.shape();
        if shape.closes(0, zeros, self.leaf.count()) {
            self.close().await;
            self.anchored |= shape.is_natural(0, zeros);
        }
    }

    async fn close(&mut self) {
        let Some(leaf) = self.leaf.take() else { return };
        let body =
            (self.content == Content::Records).then(|| (std::mem::take(&mut self.body), self.plan.finish()));
        let (area, piece): (_, fn(Child) -> Piece) = if self.anchored {
            (&self.repository, Piece::Built)
        } else {
            (self.output.staging.seams(), Piece::Seam)
        };
        self.pending.push_back(Pending::Writing(self.output.write_leaf(area, leaf, body).await, piece));
    }

    /// Closes the open leaf. `at_end` says whether the tree ends here.
    pub async fn finish(&mut self, at_end: bool) -> Result<()> {
        self.keep_held(false);
        self.release().await?;
        self.anchored &= at_end;
        self.close().await;
        Ok(())
    }

    /// The next piece, once it is stored. Without `wait`, none if that has not happened yet.
    pub async fn next_piece(&mut self, wait: bool) -> Result<Option<Piece>> {
        let is_due =
            |next: &mut Pending| wait || !matches!(next, Pending::Writing(task, _) if !task.is_finished());
        Ok(match self.pending.pop_front_if(is_due) {
            Some(Pending::Ready(piece)) => Some(piece),
            Some(Pending::Writing(task, piece)) => Some(piece(task.await?)),
            None => None,
        })
    }
}
