//! Staged runs: plain in a folder, compressed elsewhere, and the same version from both.

use underlay_commit::Key;
use underlay_protocol::tree::Shape;
use underlay_store::{Folder, Memory, Store};
use underlay_testkit::counting::Counting;

use crate::{
    naive::Record,
    world::{World, edit_of},
};

#[tokio::test]
async fn a_run_of_several_shares_gives_one_version_however_it_is_packed() {
    let id = |number: usize| format!("é{:04}", number * 7919 % 3000);
    // Some are out of line, and the last hundred repeat an id.
    let text =
        |number: usize| format!("{number} ü ").repeat(if number.is_multiple_of(700) { 20_000 } else { 120 });
    let edit = edit_of((0..3100).map(|number| (id(number), Record::public(text(number)))), (0..50).map(id));
    let (world, dir) = (World::new(Shape::V2), tempfile::tempdir().unwrap());
    let stores = [Store::new(Memory::default()), Store::new(Folder::new(dir.path()))];
    let (serial, _) = world.stage_in(&edit, stores[0].clone()).await.serial().await;
    world.stage_in(&edit, stores[1].clone()).await.assert_divides(&[Key(0, id(1000))], &serial).await;

    let mut staged_bytes = Vec::new();
    for store in stores {
        staged_bytes
            .push(Counting::new(store).contents().await.values().map(|object| object.len()).sum::<usize>());
    }
    assert!(staged_bytes[0] < 1 << 20 && staged_bytes[1] > 2 << 20, "{staged_bytes:?}");
}
