//! Every base, every change set and every choice of cuts, over a few keys and tiny nodes.

use underlay_commit::Key;
use underlay_protocol::tree::Shape;

use crate::{
    naive::Record,
    world::{World, edit_of, ids_with_zeros},
};

/// One trailing zero closes a leaf, two close its parent, and no node holds more than two items.
const TINY: Shape = Shape { leaf_bits: 1, level_bits: 1, max_entries: 2, max_children: 2 };

/// The ids whose digit of `number`, in this base, is `digit`.
fn chosen(ids: &[String], number: u32, base: u32, digit: u32) -> impl Iterator<Item = String> {
    (0..)
        .zip(ids)
        .filter(move |(place, _)| number / base.pow(*place) % base == digit)
        .map(|(_, id)| id.clone())
}

/// Returns how many divided commits it compared.
async fn check_everything(zeros: &[u32]) -> u32 {
    let (ids, keys) = (ids_with_zeros(zeros.iter().copied()), zeros.len() as u32);
    let mut compared = 0;
    for present in 0..2u32.pow(keys) {
        let base = World::new(TINY)
            .after(&edit_of(chosen(&ids, present, 2, 1).map(|id| (id, Record::public("old"))), []))
            .await;
        // Each key is left alone, put or deleted.
        for changes in 0..3u32.pow(keys) {
            let edit = edit_of(
                chosen(&ids, changes, 3, 1).map(|id| (id, Record::public("new"))),
                chosen(&ids, changes, 3, 2),
            );
            let session = base.stage(&edit).await;
            let (serial, _) = session.serial().await;
            // A cut may follow any key but the last.
            for cuts in 1..2u32.pow(keys - 1) {
                session
                    .assert_divides(&Vec::from_iter(chosen(&ids, cuts, 2, 1).map(|id| Key(0, id))), &serial)
                    .await;
                compared += 1;
            }
        }
    }
    compared
}

#[tokio::test]
async fn four_keys_with_a_forced_leaf_after_a_boundary() {
    assert_eq!(check_everything(&[1, 0, 0, 0]).await, 16 * 81 * 7);
}

#[tokio::test]
async fn four_keys_with_forced_and_natural_interior_nodes() {
    assert_eq!(check_everything(&[2, 1, 1, 1]).await, 16 * 81 * 7);
}

#[tokio::test]
#[ignore = "slow"]
async fn five_keys_with_every_kind_of_boundary() {
    assert_eq!(check_everything(&[0, 2, 0, 0, 1]).await, 32 * 243 * 15);
}
