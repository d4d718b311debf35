//! Writing another writer's nodes and bodies as our own would be.
//!
//! Nothing is copied as stored, because an index that came from outside is never trusted. Every key is derived
//! from the bytes written under it, so a source that changes after it was verified can spoil no other collection.

use underlay_protocol::{
    RecordHash,
    tree::{Leaf, LeafBuilder, Node},
};
use underlay_repository::{
    Error, Repository, Result, Subtree,
    body::{BodyPlan, Stretch, is_inline},
    keys,
    task::compute,
};

use crate::{
    Staging,
    tree::{OpenBody, Output, PART_BYTES},
};

/// Cheap to clone; the clones share one memory budget.
#[derive(Clone)]
pub struct Adopter {
    from: Repository,
    into: Repository,
    output: Output,
}

/// Adds the records to the plan, and returns any that goes out of line.
fn plan_records(stretch: &Stretch, plan: &mut BodyPlan, key: &str) -> Result<Option<Vec<u8>>> {
    let mut large = None;
    for (entry, text) in stretch.records()? {
        let (hash, size) = (RecordHash::of(text), text.len() as u64);
        let line = str::from_utf8(text).ok().filter(|_| stretch.leaf().record_hash(entry) == Some(hash));
        plan.push(
            &hash,
            size,
            line.ok_or_else(|| Error::damaged(key, format!("line {} does not match its entry", entry + 1)))?,
        );
        if !is_inline(size) {
            large = Some(text.to_vec());
        }
    }
    Ok(large)
}

impl Adopter {
    pub fn new(from: Repository, into: Repository, staging: &Staging) -> Self {
        Self { from, into, output: Output::new(staging) }
    }

    /// A node that has no body.
    pub async fn node(&self, subtree: &Subtree) -> Result<()> {
        match self.from.read_node(subtree.node.hash).await? {
            Node::Leaf(leaf) => self.output.write_leaf(&self.into, leaf, None).await.await.map(drop),
            Node::Interior(node) => {
                self.output.write_interior(&self.into, subtree.node.hash, node.text()).await.await
            }
        }
    }

    /// A leaf, its body and its large records.
    pub async fn record_leaf(&self, subtree: &Subtree) -> Result<()> {
        let stored = self.from.open_leaf(subtree).await?;
        let (mut plan, mut body, mut entries) = (BodyPlan::default(), OpenBody::default(), 0..stored.count());
        while !entries.is_empty() {
            let (stretch, key) = (stored.next_stretch(&mut entries).await?, keys::body(&stored.hash()));
            let (planned, large) = compute(stretch.bytes(), move || {
                plan_records(&stretch, &mut plan, &key).map(|large| (plan, large))
            })
            .await?;
            plan = planned;
            if let Some(record) = large {
                self.output.write_record(&mut body, record.into()).await;
            }
            if let Some(draft) = plan.take_closed(PART_BYTES) {
                self.output.pack(&mut body, draft).await;
            }
        }
        let mut copy = LeafBuilder::default();
        copy.extend(&stored, 0..stored.count());
        let leaf: Leaf =
            copy.take().ok_or_else(|| Error::damaged(&keys::node(&stored.hash()), "the leaf is empty"))?;
        self.output.write_leaf(&self.into, leaf, Some((body, plan.finish()))).await.await.map(drop)
    }
}
