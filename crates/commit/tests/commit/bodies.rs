//! How bodies are stored: members that an edit leaves alone, leaves too large to hold, and other writers' choices.

use std::{collections::BTreeSet, io::Write};

use bytes::Bytes;
use underlay_commit::{Error, Key};
use underlay_protocol::tree::Shape;
use underlay_store::ErrorKind;

use crate::{
    naive::{Record, hash},
    world::{World, edit_of, ids_with_zeros, inflate},
};

/// A world of one leaf, whose records hold this much text each.
async fn one_leaf(sizes: impl ExactSizeIterator<Item = usize>) -> (Vec<String>, World) {
    let ids = ids_with_zeros((0..sizes.len()).map(|_| 0));
    let records = ids
        .iter()
        .zip(sizes)
        .map(|(id, size)| (id.clone(), Record::public(&hash(id).repeat(size / 64 + 1)[..size])));
    let world = World::new(Shape::V2).after(&edit_of(records, [])).await;
    (ids, world)
}

fn body_key(world: &World) -> String {
    format!("bodies/{}.ndjson.gz", world.base.snapshot.sets.public.tree("T").root.unwrap())
}

/// Divides a body as its index says, and checks each member's line count. The first keeps its long header.
fn members(body: &Bytes) -> Vec<Bytes> {
    assert_eq!((body[3], &body[12..14], body[16]), (4, &b"UL"[..], 1));
    let extra = 2 + usize::from(u16::from_le_bytes([body[10], body[11]]));
    let (mut rest, mut longer) = (body.clone(), extra);
    let split = |row: &[u8]| {
        let member = rest.split_to(
            std::mem::take(&mut longer) + u32::from_le_bytes(row[..4].try_into().unwrap()) as usize,
        );
        assert_eq!(inflate(&member).lines().count(), usize::from(u16::from_le_bytes([row[4], row[5]])));
        member
    };
    let members = body[18..10 + extra].chunks(6).map(split).collect();
    assert!(rest.is_empty());
    members
}

fn gzip(text: &str) -> Bytes {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap().into()
}

#[tokio::test]
async fn an_edit_copies_the_members_that_it_does_not_touch() {
    let (ids, mut world) = one_leaf((0..2000).map(|_| 500)).await;
    // Each later member is marked in a header byte that readers ignore, which only a copy would keep.
    let mut marked: Vec<_> = members(&world.objects[&body_key(&world)]).into_iter().map(Vec::from).collect();
    marked.iter_mut().skip(1).for_each(|member| member[9] = 3);
    world.objects.insert(body_key(&world), marked.concat().into());
    assert!(marked.len() > 10 && marked.iter().all(|member| inflate(member).len() < 130 << 10));

    let edited = world.after(&edit_of([(ids[1000].clone(), Record::public("short"))], [])).await;
    let recompressed =
        members(&edited.objects[&body_key(&edited)]).iter().skip(1).filter(|member| member[9] != 3).count();
    assert!((1..=2).contains(&recompressed), "{recompressed} of {} members", marked.len());
}

/// If this fails, bodies have changed: give the codec a new id, so that old members are not copied into new bodies.
#[tokio::test]
async fn the_codec_gives_the_bytes_that_it_always_has() {
    let (_, world) = one_leaf((0..700).map(|place| place * 7 % 900)).await;
    assert_eq!(
        hash(&world.objects[&body_key(&world)]),
        "f2364b5d595b7a657e522045957ad95ac146bf5444083253cfe8408f46c736ad"
    );
}

#[tokio::test]
async fn a_leaf_too_large_to_hold_is_the_same_however_it_is_cut() {
    let (ids, world) = one_leaf((0..400).map(|_| 60_000)).await;
    let edit = edit_of([(ids[390].clone(), Record::public("short"))], [ids[3].clone()]);
    let session = world.stage(&edit).await;
    session.assert_divides(&[Key(0, ids[20].clone())], &session.serial().await.0).await;
    let attempt = session.attempt();
    attempt.run(&[]).await;
    assert!(
        attempt.calls.take().writes_under("_underlay/staging/session/scratch/") > 0,
        "no member waited in the store"
    );
}

#[tokio::test]
async fn another_writers_body_is_rewritten_by_our_rule() {
    let (ids, ours) = one_leaf([10, 100_000, 10, 70_000, 10].into_iter()).await;
    // This writer keeps the first large record inline, puts a small one out of line, and cuts a member mid-line.
    let mut theirs = ours.clone();
    let mut lines: Vec<_> = inflate(&ours.objects[&body_key(&ours)]).lines().map(String::from).collect();
    lines[1] = inflate(&theirs.objects.remove(&format!("records/{}.json.gz", &lines[1][9..73])).unwrap());
    theirs.objects.insert(format!("records/{}.json.gz", hash(&lines[2])), gzip(&lines[2]));
    lines[2] = format!("{{\"$ref\":\"{}\"}}", hash(&lines[2]));
    let text = lines.join("\n") + "\n";
    theirs.objects.insert(body_key(&ours), [gzip(&text[..500]), gzip(&text[500..])].concat().into());

    let edit = edit_of([(ids[4].clone(), Record::public("new"))], []);
    let (from_theirs, from_ours) = (theirs.after(&edit).await, ours.after(&edit).await);
    assert_eq!(from_theirs.objects[&body_key(&from_theirs)], from_ours.objects[&body_key(&from_ours)]);
    assert!(BTreeSet::from_iter(from_ours.objects.keys()).is_subset(&from_theirs.objects.keys().collect()));
}

#[tokio::test]
async fn a_schema_change_with_edits_reads_a_long_body_at_most_twice() {
    let (ids, world) = one_leaf((0..300).map(|_| 60_000)).await;
    let mut edit = edit_of(ids.iter().skip(90).step_by(20).map(|id| (id.clone(), Record::public("new"))), []);
    edit.schemas.insert("T".into(), serde_json::json!({ "type": "object" }));
    let attempt = world.stage(&edit).await.attempt();
    attempt.run(&[]).await;
    assert!((1..=2).contains(&attempt.calls.take().reads_under("bodies/")));
}

#[tokio::test]
async fn damage_to_a_staged_large_record_stops_the_commit() {
    let (world, edit) =
        (World::new(Shape::V2), edit_of([("a".into(), Record::public("x".repeat(70_000)))], []));
    let attempt = world.stage(&edit).await.attempt();
    let (key, run) = attempt.calls.contents().await.pop_first().unwrap();
    let mut run = run.to_vec();
    run[30] ^= 1;
    attempt.calls.store().put(&key, run.into()).await.unwrap();
    let outcome = attempt.commit.build(&Default::default()).await;
    assert!(
        matches!(outcome, Err(Error::Store(error)) if error.kind == ErrorKind::Damaged && error.key == key)
    );
    assert_eq!(attempt.calls.take().writes_under("records/"), 0);
}

#[tokio::test]
async fn damage_to_the_member_being_edited_stops_the_commit() {
    let (ids, mut world) = one_leaf((0..10).map(|_| 100)).await;
    let mut body = world.objects[&body_key(&world)].to_vec();
    body[100] ^= 1;
    world.objects.insert(body_key(&world), body.into());
    let outcome =
        world.stage(&edit_of([], [ids[0].clone()])).await.attempt().commit.build(&Default::default()).await;
    assert!(
        matches!(outcome, Err(Error::Store(error)) if error.kind == ErrorKind::Damaged && error.key == body_key(&world))
    );
}
