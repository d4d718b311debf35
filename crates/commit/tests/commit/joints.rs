//! The assembler refuses pieces that do not make the tree.

use serde_json::{Value, json};
use underlay_commit::{Error, Key};
use underlay_protocol::tree::Shape;

use crate::{
    naive::Record,
    world::{World, edit_of, ids_with_zeros},
};

/// Assembles three ranges' outputs after `tamper`, and returns the complaint.
async fn complaint(tamper: impl FnOnce(&mut Vec<Value>)) -> String {
    let ids = ids_with_zeros((0..24).map(|place| u32::from(place % 3 == 2)));
    let world = World::new(Shape { leaf_bits: 1, level_bits: 3, max_entries: 8, max_children: 8 });
    let edit = edit_of(ids.iter().map(|id| (id.clone(), Record::public(""))), []);
    let attempt = world.stage(&edit).await.attempt();
    let mut outputs: Vec<_> = attempt
        .build(&[Key(0, ids[6].clone()), Key(0, ids[15].clone())])
        .await
        .iter()
        .map(|output| json!(output))
        .collect();
    tamper(&mut outputs);
    match attempt.assemble(serde_json::from_value(outputs.into()).unwrap()).await {
        Err(Error::Inconsistent(complaint)) => complaint,
        other => panic!("{other:?}"),
    }
}

/// The middle range has a seam, two built leaves and a seam.
fn middle(outputs: &mut [Value]) -> &mut Vec<Value> {
    outputs[1]["trees"][0]["pieces"]["public"].as_array_mut().unwrap()
}

#[tokio::test]
async fn a_leaf_after_an_unfinished_seam() {
    assert!(complaint(|outputs| drop(middle(outputs).remove(0))).await.contains("starts where no leaf ends"));
}

#[tokio::test]
async fn a_leaf_that_ends_off_a_boundary() {
    let pass_off_as_built =
        |outputs: &mut Vec<Value>| middle(outputs)[3] = json!({ "Built": middle(outputs)[3]["Seam"] });
    assert!(complaint(pass_off_as_built).await.contains("ends where no leaf may end"));
}

#[tokio::test]
async fn leaves_out_of_order() {
    assert!(complaint(|outputs| middle(outputs).swap(1, 2)).await.contains("out of order"));
}

#[tokio::test]
async fn a_missing_leaf() {
    assert!(complaint(|outputs| drop(middle(outputs).remove(1))).await.contains("do not add up"));
}
