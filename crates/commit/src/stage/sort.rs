//! Sorting a request's changes into a run.

use rayon::prelude::*;

use super::piece::Piece;
use crate::{
    Run,
    batch::{Batch, sort_prefix},
    run::{Block, RunId, RunWriter},
};

/// About how much text one thread encodes at a time.
const SHARE_BYTES: usize = 1 << 20;

/// A change's place in the request, behind enough of its key to decide most comparisons.
#[derive(Clone, Copy)]
struct Place {
    prefix: u64,
    piece: u32,
    index: u32,
}

/// The run and its object; none if there is no change.
pub(super) fn into_run(pieces: Vec<Piece>) -> Option<(Run, Vec<u8>)> {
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
    let shares = batches.iter().map(|batch| batch.text.len()).sum::<usize>() / SHARE_BYTES + 1;
    let encode = |share: &[Place]| {
        let mut encoded = Vec::with_capacity(share.len().min(8192) * 128);
        let get = |place: &Place| batches[place.piece as usize].get(place.index as usize);
        // Looked up many at a time, so that their cache misses overlap.
        let changes = share.chunks(128).flat_map(|places| Vec::from_iter(places.iter().map(get)));
        (Block::encode_all(changes, &mut encoded), encoded)
    };
    let encoded: Vec<_> = match shares {
        1 => vec![encode(&places)],
        _ => places.par_chunks(places.len().div_ceil(shares)).map(encode).collect(),
    };
    drop(batches);
    let mut writer = RunWriter::new(id, blobs);
    writer.reserve(encoded.iter().map(|(blocks, bytes)| blocks.len() * 160 + bytes.len()).sum());
    encoded.into_iter().for_each(|(blocks, bytes)| writer.append(blocks, &bytes));
    writer.finish()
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
