//! The planner cuts when there is much work, and shares it evenly.

use serde_json::json;
use underlay_commit::{Division, Key, KeyRange};
use underlay_protocol::tree::Shape;

use crate::{
    naive::{Edit, Record},
    world::{World, edit_of},
};

const SHAPE: Shape = Shape { leaf_bits: 4, level_bits: 3, max_entries: 128, max_children: 64 };
const DIVISION: Division = Division { above: 4000, per_range: 2000 };

fn id(number: u32) -> String {
    format!("{number:06}")
}

fn putting(numbers: impl Iterator<Item = u32>, text: &str) -> Edit {
    edit_of(numbers.map(|number| (id(number), Record::public(text))), [])
}

/// How many of the numbers below `total` each planned range holds.
async fn shares(world: &World, edit: &Edit, total: u32) -> Vec<usize> {
    let holds = |range: &KeyRange, key: Key| {
        range.after.as_ref().is_none_or(|after| key > *after)
            && range.through.as_ref().is_none_or(|through| key <= *through)
    };
    let ranges = world.stage(edit).await.attempt().commit.plan(DIVISION).await.unwrap();
    ranges.iter().map(|range| (0..total).filter(|&number| holds(range, Key(0, id(number)))).count()).collect()
}

#[track_caller]
fn assert_even(shares: &[usize], ranges: std::ops::RangeInclusive<usize>) {
    let mean = shares.iter().sum::<usize>() / shares.len();
    assert!(
        ranges.contains(&shares.len()) && shares.iter().all(|share| share.abs_diff(mean) < mean / 3),
        "{shares:?}"
    );
}

#[tokio::test]
async fn changes_are_one_range_up_to_the_threshold_and_shared_evenly_above_it() {
    let (empty, text) = (World::new(SHAPE), "x".repeat(400));
    assert_eq!(shares(&empty, &putting(0..4000, &text), 4000).await, [4000]);
    assert_even(&shares(&empty, &putting(0..4001, &text), 4001).await, 2..=2);
    let mut interleaved = putting(0..0, "");
    interleaved.uploads =
        (0..3).flat_map(|first| putting((first..12_000).step_by(3), &text).uploads).collect();
    assert_even(&shares(&empty, &interleaved, 12_000).await, 6..=6);
}

#[tokio::test]
async fn work_in_the_base_is_divided_even_when_changes_are_few() {
    let world = World::new(SHAPE).after(&putting(0..12_000, "")).await;
    assert_even(&shares(&world, &putting((0..12_000).step_by(30), "new"), 12_000).await, 5..=6);
    for schema in [json!({ "type": "object" }), json!({ "private": true })] {
        assert_even(
            &shares(&world, &Edit { schemas: [("T".into(), schema)].into(), ..Edit::default() }, 12_000)
                .await,
            6..=6,
        );
    }
    // As many changes again, but side by side, and appended.
    assert_eq!(shares(&world, &putting(5000..5400, "new"), 12_000).await, [12_000]);
    assert_eq!(shares(&world, &putting(12_000..12_400, "new"), 12_000).await, [12_000]);
}
