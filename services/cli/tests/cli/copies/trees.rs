//! The receiver looks at one node at a time. The protocol's builder, which looks at all the entries, must agree.

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use underlay_protocol::{
    RecordHash,
    tree::{Shape, TreeBuilder, trailing_zeros},
};
use underlay_repository::{Repository, receive::Expected, verify::Checker};
use underlay_store::{Memory, Store};

use super::{
    forge::{Forge, closing, record, tree},
    host::{Cloner, Host},
};

const DEEP: Shape = Shape { leaf_bits: 1, level_bits: 1, max_entries: 3, max_children: 3 };

/// Builds by the rule, except that it decides the other way whenever `errs` says so. Returns the root's row.
fn build(forge: &mut Forge, ids: &[String], mut errs: impl FnMut() -> bool) -> Value {
    let mut rows = Vec::from_iter(ids.iter().map(|id| json!([id])));
    for level in 0.. {
        let mut open = Vec::new();
        let count = rows.len();
        for (at, row) in std::mem::take(&mut rows).into_iter().enumerate() {
            let zeros = trailing_zeros(row[0].as_str().unwrap());
            open.push(row);
            if at + 1 == count || DEEP.closes(level, zeros, open.len()) != errs() {
                let ids = Vec::from_iter(open.iter().map(|row| row[0].as_str().unwrap()));
                rows.push(if level == 0 { forge.leaf(&ids) } else { forge.node(level, &open) });
                open.clear();
            }
        }
        if rows.len() == 1 && !errs() {
            break;
        }
    }
    forge.root_of(&rows[0]);
    rows.remove(0)
}

#[tokio::test]
async fn a_tree_is_taken_exactly_when_its_entries_build_it() {
    let (mut random, mut taken) = (fastrand::Rng::with_seed(6), 0);
    for case in 0..300 {
        let checker = Checker::new(Repository::with_shape(Store::new(Memory::default()), DEEP));
        let mut ids = Vec::from_iter((0..random.usize(1..30)).map(|at| format!("{at:02}-{}", random.u8(..))));
        let (mut base, mut next) = (Forge::default(), Forge::default());
        build(&mut base, &ids, || false);
        let added = format!("{:02}+{}", random.usize(..=ids.len()), random.u8(..));
        ids.remove(random.usize(..ids.len()));
        // Now and then out of order.
        let at = if random.u8(..8) == 0 {
            random.usize(..=ids.len())
        } else {
            ids.partition_point(|id| *id < added)
        };
        ids.insert(at, added);
        let root = build(&mut next, &ids, || random.u8(..40) == 0);
        next.objects.retain(|object| !base.objects.contains(object));

        let mut builder = TreeBuilder::new(DEEP);
        for (id, line) in ids.iter().map(|id| (id, record("T", id, json!(1)))) {
            builder.push(id, Some(&RecordHash::of(line.as_bytes())), line.len() as u64);
        }
        let is_valid = ids.is_sorted() && json!(builder.finish()) == tree(&root);
        let receive = async |version: &Forge, base: Option<&Forge>| {
            let hash = |version: &Forge| version.version.parse().unwrap();
            let expected = Expected { version: hash(version), base: base.map(hash), with_private: false };
            checker.receive(stream::iter([Ok(version.tar().into())]).boxed(), expected, &mut |_| ()).await
        };
        receive(&base, None).await.unwrap();
        let received = receive(&next, Some(&base)).await;
        assert_eq!(received.is_ok(), is_valid, "case {case}: {received:?}");
        taken += u32::from(is_valid);
    }
    assert!((60..240).contains(&taken), "{taken}");
}

#[tokio::test]
async fn a_node_of_the_base_with_one_child_is_no_root() {
    let (mut base, mut next) = (Forge::default(), Forge::default());
    let nodes = [&closing("a", 2), "b"].map(|id| {
        let leaf = base.leaf(&[id]);
        base.node(1, &[leaf])
    });
    let root = base.node(2, &nodes);
    base.root_of(&root);
    next.root_of(&nodes[1]);
    let cloner = Cloner::new().await;
    cloner.pull(&Host::new([base.clone()])).await.unwrap();
    cloner.refuses(&Host::new([base, next]), "only one child").await;
}
