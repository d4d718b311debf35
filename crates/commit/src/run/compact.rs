//! Merging many overlapping runs into a few that share no key.

use std::sync::Arc;

use futures::{TryStreamExt, stream};
use underlay_repository::task::{Task, compute};
use underlay_store::{Result, join};

use super::{Changes, Packing, RunId, RunWriter, Share, merge::deepest_overlap};
use crate::{KeyRange, Run, Staging, batch::Batch};

/// A range job reads only the parts that its range overlaps, and each one's whole index.
const PART_BYTES: u64 = 8 << 20;
/// Runs that overlap no deeper than this, as sorted uploads do, gain nothing from a merge.
const HARMLESS_OVERLAP: usize = 2;
/// A merge holds its runs' whole indexes. Past this, the runs are left for range jobs, which keep only a slice.
const MAX_INDEX_BYTES: u64 = 160 << 20;

/// Runs that can stand in for `runs`, which are in the order of upload; none if these are as good.
/// Large records stay where they are, so the old runs must be kept.
pub async fn compact(staging: &Staging, runs: &[Run]) -> Result<Vec<Run>> {
    if deepest_overlap(runs.iter().map(|run| (&run.first, &run.last))) <= HARMLESS_OVERLAP
        || runs.iter().map(Run::index_bytes).sum::<u64>() > MAX_INDEX_BYTES
    {
        return Ok(Vec::new());
    }
    let changes = Changes::open(staging, runs, KeyRange::default()).await?;
    let batches = stream::try_unfold(changes, |mut changes| async move {
        let batch = changes.current().await?;
        changes.finish_batch();
        Result::Ok(batch.map(|batch| (batch, changes)))
    });
    let packing = staging.packing();
    let mut encoded = Box::pin(
        batches.map_ok(|batch| encode(batch, packing)).try_buffered(rayon::current_num_threads() + 1),
    );
    let (mut parts, mut storing) = (Vec::new(), None);
    loop {
        let (mut writer, mut pieces) = (RunWriter::new(RunId::generate(), 0), Vec::new());
        while writer.len() < PART_BYTES
            && let Some(share) = encoded.try_next().await?
        {
            pieces.push(writer.add(share));
        }
        if let Some(previous) = storing.take() {
            previous.await?;
        }
        let Some((run, index)) = writer.finish() else { return Ok(parts) };
        pieces.push(index);
        let (store, key) = (staging.store().clone(), staging.run_key(run.id));
        storing = Some(Task::spawn(async move { store.put(&key, join(pieces)).await }));
        parts.push(run);
    }
}

async fn encode(batch: Arc<Batch>, packing: Packing) -> Result<Share> {
    let weight = batch.weight();
    let encode = move || Share::encode((0..batch.len()).map(|index| batch.get(index)), weight, packing);
    Ok(compute(weight, encode).await)
}
