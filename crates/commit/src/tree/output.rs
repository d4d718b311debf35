//! Compressing and storing what a job makes, in the background and within a memory budget.

use std::{future::Future, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future::try_join, stream};
use tokio::sync::Semaphore;
use underlay_protocol::{NodeHash, RecordHash, tree::Child, tree::Leaf};
use underlay_repository::{
    Repository, Result,
    body::{Draft, Index, Packed},
    gzip, keys,
    task::{Task, compute},
};

use crate::{
    Staging,
    batch::Blob,
    staging::{seal, unseal},
};

/// What one job may have on its way to the store.
const BUDGET_BYTES: usize = 24 << 20;
/// The least that a write counts for, which bounds the requests in flight.
const MIN_CHARGE_BYTES: usize = 384 << 10;
/// A body's key and index are known only at its end. Past this much text its members wait in the staging
/// area, because a leaf can hold half a gigabyte.
const HELD_BODY_BYTES: usize = 16 << 20;

/// Consecutive members of a body.
enum Part {
    Held(Bytes),
    Spooled(String),
}

/// The parts of a body that are under way, and the large records that it points to.
#[derive(Default)]
pub(crate) struct OpenBody {
    parts: Vec<Task<Result<(Index, Part)>>>,
    weight: usize,
    records: Vec<Task<Result<()>>>,
}

/// Cheap to clone; the clones share the budget.
#[derive(Clone)]
pub(crate) struct Output {
    pub(super) staging: Staging,
    budget: Arc<Semaphore>,
}

impl Output {
    pub fn new(staging: &Staging) -> Self {
        Self { staging: staging.clone(), budget: Arc::new(Semaphore::new(BUDGET_BYTES)) }
    }

    /// Waits for room, then starts `work`.
    async fn start<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        let room =
            self.budget.clone().acquire_many_owned(bytes.clamp(MIN_CHARGE_BYTES, BUDGET_BYTES) as u32).await;
        Task::spawn(async move {
            let _room = room;
            work.await
        })
    }

    pub async fn write_interior(
        &self,
        repository: &Repository,
        hash: NodeHash,
        text: String,
    ) -> Task<Result<()>> {
        let (repository, len) = (repository.clone(), text.len());
        self.start(len, async move {
            repository.write_node(hash, compute(len, move || gzip::deflate(text.as_bytes())).await).await
        })
        .await
    }

    /// Moves a large record from its run into the repository.
    pub(super) async fn copy_record(
        &self,
        body: &mut OpenBody,
        hash: RecordHash,
        Blob { run, offset, len }: Blob,
    ) {
        let staging = self.staging.clone();
        let copy = async move {
            let key = staging.run_key(run);
            let sealed = staging.store().get_range(&key, offset..offset + u64::from(len)).await?;
            staging.seams().write_record(hash, sealed.slice_ref(unseal(&key, &sealed)?)).await
        };
        body.records.push(self.start(2 * len as usize, copy).await);
    }

    pub async fn write_record(&self, body: &mut OpenBody, record: Bytes) {
        let (repository, len) = (self.staging.seams().clone(), record.len());
        let write = async move {
            let (hash, compressed) =
                compute(len, move || (RecordHash::of(&record), gzip::deflate(&record))).await;
            repository.write_record(hash, compressed.into()).await
        };
        body.records.push(self.start(len, write).await);
    }

    /// Starts on members of a body that is not finished.
    pub async fn pack(&self, body: &mut OpenBody, draft: Draft) {
        let weight = draft.weight();
        body.weight += weight;
        let spool = (body.weight > HELD_BODY_BYTES).then(|| self.staging.clone());
        let pack = async move {
            let Packed { mut bytes, index } = compute(weight, || draft.pack()).await?;
            let Some(staging) = spool else {
                bytes.shrink_to_fit();
                return Ok((index, Part::Held(bytes.into())));
            };
            let key = staging.scratch_key();
            seal(&mut bytes, 0);
            staging.store().put(&key, bytes.into()).await?;
            Ok((index, Part::Spooled(key)))
        };
        body.parts.push(self.start(weight, pack).await);
    }

    /// Stores a leaf and, for records, its body, whose last members are the draft.
    pub async fn write_leaf(
        &self,
        repository: &Repository,
        leaf: Leaf,
        body: Option<(OpenBody, Draft)>,
    ) -> Task<Result<Child>> {
        let repository = repository.clone();
        let (body, draft) = body.unzip();
        let work = leaf.text().len() + draft.as_ref().map_or(0, Draft::weight);
        let held = body.as_ref().map_or(0, |body| body.weight.min(HELD_BODY_BYTES));
        let write = async move {
            let encode =
                move || (leaf.as_child(leaf.hash()), gzip::deflate_leaf(&leaf), draft.map(Draft::pack));
            let (child, node, tail) = compute(work, encode).await;
            let node = repository.write_node(child.hash, node);
            match body.zip(tail) {
                Some((body, tail)) => {
                    try_join(node, write_body(&repository, child.hash, body, tail?)).await.map(drop)?
                }
                None => node.await?,
            }
            Ok(child)
        };
        self.start(work + held, write).await
    }
}

async fn write_body(repository: &Repository, leaf: NodeHash, body: OpenBody, tail: Packed) -> Result<()> {
    for record in body.records {
        record.await?;
    }
    let (mut index, mut parts) = (Index::default(), Vec::new());
    for part in body.parts {
        let (members, part) = part.await?;
        index.append(members);
        parts.push(part);
    }
    index.append(tail.index);
    parts.push(Part::Held(tail.bytes.into()));
    let (store, key) = (repository.store(), repository.key(keys::body(&leaf)));
    let spooled = parts.iter().any(|part| matches!(part, Part::Spooled(_)));
    let fetch = |part| async move {
        match part {
            Part::Held(bytes) => Ok(bytes),
            Part::Spooled(key) => {
                let sealed = store.get(&key, usize::MAX).await?;
                Ok(sealed.slice_ref(unseal(&key, &sealed)?))
            }
        }
    };
    let pieces = index.frame(stream::iter(parts).map(fetch).buffered(2));
    if spooled {
        store.put_stream(&key, pieces.boxed()).await
    } else {
        store.put(&key, underlay_store::join(pieces.try_collect().await?)).await
    }
}
