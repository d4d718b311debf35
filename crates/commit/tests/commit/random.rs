//! Seeded random histories of several types, both sets and files, each commit cut at random.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;
use underlay_commit::Key;
use underlay_protocol::tree::Shape;

use crate::{
    naive::{Edit, Model, Record, hash, zeros},
    world::World,
};

const SLUGS: [&str; 3] = ["A", "B", "Ç"];

struct Generator {
    rng: Rng,
    ids: Vec<String>,
    shape: Shape,
    /// The longest text in an ordinary record.
    text_bytes: usize,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // One history in eight has leaves of several members, and records out of line.
        let (shape, text_bytes) = if seed.is_multiple_of(8) {
            (Shape { leaf_bits: 4, level_bits: 1, max_entries: 24, max_children: 3 }, 16_000)
        } else {
            (
                Shape {
                    leaf_bits: rng.u8(1..=3),
                    level_bits: rng.u8(1..=2),
                    max_entries: rng.usize(2..=6),
                    max_children: rng.usize(2..=4),
                },
                3,
            )
        };
        let stems = ["k", "k\"\\", "é", "😀", "\u{ffff}", "a-long-shared-prefix/\n"];
        let ids = (0..rng.usize(4..90))
            .map(|_| format!("{}{}", stems[rng.usize(..stems.len())], rng.u32(..300)))
            .collect();
        Self { rng, ids, shape, text_bytes }
    }

    fn file(&mut self) -> String {
        hash([self.rng.u8(..25)])
    }

    fn record(&mut self, private_chance: f32) -> Record {
        let len = if self.text_bytes > 1000 && self.rng.u8(..20) == 0 {
            self.rng.usize(65_300..65_700)
        } else {
            self.rng.usize(..self.text_bytes)
        };
        let files = (0..self.rng.usize(..8).saturating_sub(5)).map(|_| self.file()).collect();
        Record { text: "x".repeat(len), files, private: self.rng.f32() < private_chance }
    }

    fn edit(&mut self, model: &Model) -> Edit {
        let mut edit = Edit::default();
        for slug in SLUGS {
            let schema = match (model.schemas.get(slug), self.rng.u8(..12)) {
                (_, 0) => continue,
                (Some(schema), 4..) => schema.clone(),
                _ => json!({ "private": self.rng.u8(..3) == 0, "title": self.rng.u8(..2).to_string() }),
            };
            edit.schemas.insert(slug.into(), schema);
        }
        for _ in 0..self.rng.usize(..5) {
            let (is_delete, share, private_chance) = (
                self.rng.u8(..3) == 0,
                [0.02, 0.1, 0.5, 0.97][self.rng.usize(..4)],
                [0.0, 0.3][self.rng.usize(..2)],
            );
            let mut upload = Vec::new();
            for name in edit
                .schemas
                .keys()
                .flat_map(|slug| self.ids.iter().map(|id| (slug.clone(), id.clone())))
                .collect::<Vec<_>>()
            {
                if self.rng.f32() < share {
                    // Some records come again as they are, or with only their set changed.
                    let again = model.records.get(&name).filter(|_| self.rng.bool());
                    let again = again.map(|record| Record {
                        private: record.private ^ (self.rng.u8(..4) == 0),
                        ..record.clone()
                    });
                    upload.push((
                        name,
                        (!is_delete).then(|| again.unwrap_or_else(|| self.record(private_chance))),
                    ));
                }
            }
            self.rng.shuffle(&mut upload);
            edit.uploads.push(upload);
        }
        edit.declare = (0..self.rng.usize(..3)).map(|_| self.file()).collect();
        edit.undeclare = (0..self.rng.usize(..8)).map(|_| self.file()).collect();
        edit
    }

    /// Cuts on keys, between them, and in types that are dropped or do not exist.
    fn cuts(&mut self) -> Vec<Key> {
        let count = [1, 3, 30][self.rng.usize(..3)];
        let cut = |_| {
            Key(
                self.rng.u32(..4),
                self.ids[self.rng.usize(..self.ids.len())].clone() + ["", "", "!"][self.rng.usize(..3)],
            )
        };
        Vec::from_iter((0..count).map(cut).collect::<BTreeSet<_>>())
    }
}

#[tokio::test]
async fn any_history_cut_anywhere_matches_the_naive_builder() {
    let seeds = std::env::var("UNDERLAY_SEEDS").map_or(64, |seeds| seeds.parse().unwrap());
    let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut generator = Generator::new(seed);
        let (mut world, mut height) = (World::new(generator.shape), 0);
        for _ in 0..6 {
            let edit = generator.edit(&world.model);
            let session = world.stage(&edit).await;
            let (next, expected) = session.serial().await;
            let (before, after) = (&world.model.records, &next.model.records);
            let mut note = |case, happened: bool| *seen.entry(case).or_default() += usize::from(happened);
            let is_boundary = |id: &str| zeros(id) >= generator.shape.leaf_bits.into();
            let is_deleted =
                |name: &(String, String)| edit.schemas.contains_key(&name.0) && !after.contains_key(name);
            note(
                "a deleted boundary key",
                before.keys().any(|name| is_boundary(&name.1) && is_deleted(name)),
            );
            note("a forced leaf", expected.forced_leaves > 0);
            note("a forced interior node", expected.forced_interiors > 0);
            note(
                "a move between sets",
                before
                    .iter()
                    .any(|(name, old)| after.get(name).is_some_and(|new| new.private != old.private)),
            );
            note(
                "a tree that shrinks",
                expected.tallest < height
                    && !after.is_empty()
                    && edit.schemas.len() >= world.model.schemas.len(),
            );
            note("a record out of line", expected.objects.keys().any(|key| key.starts_with("records/")));
            for _ in 0..3 {
                let cuts = generator.cuts();
                note(
                    "an empty range",
                    cuts.windows(2)
                        .any(|pair| pair[0].0 == pair[1].0 && pair[1].1 == pair[0].1.clone() + "!"),
                );
                session.assert_divides(&cuts, &next).await;
            }
            if generator.text_bytes > 1000 {
                assert_bodies_ignore_history(&next).await;
            }
            (world, height) = (next, expected.tallest);
        }
    }
    assert!(seen.values().all(|&count| count >= 5), "the histories are too tame: {seen:?}");
}

/// A body made by splicing has the bytes of one made from nothing.
async fn assert_bodies_ignore_history(world: &World) {
    let records =
        world.model.records.iter().map(|(name, record)| (name.clone(), Some(record.clone()))).collect();
    let fresh = World::new(world.shape)
        .after(&Edit { schemas: world.model.schemas.clone(), uploads: vec![records], ..Edit::default() })
        .await;
    for (key, bytes) in fresh.objects.iter().filter(|(key, _)| key.starts_with("bodies/")) {
        assert!(world.objects[key] == bytes, "{key} depends on its history");
    }
}
