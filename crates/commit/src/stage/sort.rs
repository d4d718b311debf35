//! Sorting a request's changes, and storing them as a run.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use underlay_repository::task::compute;
use underlay_store::{Result, join};

use super::piece::Piece;
use crate::{
    Run, Staging,
    batch::{Batch, sort_prefix},
    run::{Packing, RunId, RunWriter, Share},
};

/// About how much one thread encodes at a time.
const SHARE_WEIGHT: usize = 1 << 20;

/// A change's place in the request, behind enough of its key to decide most comparisons.
#[derive(Clone, Copy)]
struct Place {
    prefix: u64,
    piece: u32,
    index: u32,
}

/// At least one change.
pub(super) struct Sorted {
    id: RunId,
    blobs: Bytes,
    batches: Vec<Batch>,
    places: Vec<Place>,
}

impl Sorted {
    /// None if there is no change. This is CPU work.
    pub fn new(pieces: Vec<Piece>) -> Option<Self> {
        let id = RunId::generate();
        let mut blobs = Vec::with_capacity(pieces.iter().map(|piece| piece.blobs.len()).sum());
        let mut batches = Vec::new();
        for mut piece in pieces {
            for blob in piece.batch.blobs_mut() {
                (blob.run, blob.offset) = (id, blob.offset + blobs.len() as u64);
            }
            blobs.extend_from_slice(&piece.blobs);
            batches.push(piece.batch);
        }
        let places = sorted(&batches);
        (!places.is_empty()).then(|| Self { id, blobs: blobs.into(), batches, places })
    }

    fn encode(&self, share: Range<usize>, weight: usize, packing: Packing) -> Share {
        let get = |place: &Place| self.batches[place.piece as usize].get(place.index as usize);
        // Looked up many at a time, so that their cache misses overlap.
        let changes =
            self.places[share].chunks(128).flat_map(|places| Vec::from_iter(places.iter().map(get)));
        Share::encode(changes, weight, packing)
    }

    pub async fn store(self, staging: &Staging, room: impl Send) -> Result<Run> {
        let (key, packing, blobs) = (staging.run_key(self.id), staging.packing(), self.blobs.clone());
        let (mut writer, mut run) = (RunWriter::new(self.id, blobs.len()), None);
        let (count, weight) = (self.places.len(), self.batches.iter().map(Batch::weight).sum::<usize>());
        let shares = weight.div_ceil(SHARE_WEIGHT).min(count);
        // Each share has a hold of its own, so that the changes are freed once the last is encoded.
        let holds = std::iter::repeat_n(Arc::new(self), shares).enumerate();
        let encoded = stream::iter(holds).map(move |(at, sorted)| {
            let (share, weight) = (count * at / shares..count * (at + 1) / shares, weight / shares);
            compute(weight, move || sorted.encode(share, weight, packing))
        });
        let encoded = encoded.buffered(rayon::current_num_threads()).map(Some).chain(stream::iter([None]));
        let rest = encoded.map(|share| match share {
            Some(share) => writer.add(share),
            None => run.insert(writer.finish().expect("there is a change")).1.clone(),
        });
        let pieces = stream::iter([blobs]).chain(rest).map(Ok);
        // A local store takes each share while it is still in the cache. Another needs all of it, to try again.
        if staging.store().is_local() && shares > 1 {
            // Waiting for the disk takes no memory, and the next request can have the cores meanwhile.
            let end = stream::once(async { drop(room) }).flat_map(|()| stream::empty());
            staging.store().put_stream(&key, pieces.chain(end).boxed()).await?;
        } else {
            staging.store().put(&key, join(pieces.try_collect().await?)).await?;
        }
        Ok(run.expect("the index was stored").0)
    }
}

/// The last change of each key, in key order.
fn sorted(batches: &[Batch]) -> Vec<Place> {
    let mut places = Vec::with_capacity(batches.iter().map(Batch::len).sum());
    for (piece, batch) in batches.iter().enumerate() {
        let place = |index| Place {
            prefix: batch.head(index).ordinal.into(),
            piece: piece as u32,
            index: index as u32,
        };
        places.extend((0..batch.len()).map(place));
    }
    places.sort_by_key(|place| place.prefix);
    let id = |place: &Place| batches[place.piece as usize].id(place.index as usize).as_bytes();
    let mut kept = Vec::with_capacity(places.len());
    for of_type in places.chunk_by_mut(|a, b| a.prefix == b.prefix) {
        // Ids often start alike, and what they all share decides nothing.
        let first = id(&of_type[0]);
        let shared = of_type.iter().fold(first.len(), |shared, place| {
            first[..shared].iter().zip(id(place)).take_while(|(a, b)| a == b).count()
        });
        of_type
            .iter_mut()
            .for_each(|place| place.prefix = u64::from_be_bytes(sort_prefix(&id(place)[shared..])));
        of_type.sort_unstable_by_key(|place| place.prefix);
        for tied in of_type.chunk_by_mut(|a, b| a.prefix == b.prefix) {
            tied.sort_unstable_by(|a, b| (id(a), a.piece, a.index).cmp(&(id(b), b.piece, b.index)));
            kept.extend(tied.chunk_by(|a, b| id(a) == id(b)).filter_map(<[Place]>::last));
        }
    }
    kept
}
