//! Node parsing, and the builders against the boundary rule written plainly.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use serde_json::json;
use underlay_protocol::{
    NodeHash, RecordHash,
    tree::{Child, LeafBuilder, Levels, Node, Shape, Tree, TreeBuilder, trailing_zeros},
};

use crate::{mutated, naive::jcs};

const TINY: Shape = Shape { leaf_bits: 1, level_bits: 1, max_entries: 3, max_children: 3 };

/// A node with everything below it.
struct Built {
    level: u8,
    stated: Child,
    text: String,
    children: Vec<Built>,
}

fn keys(rng: &mut Rng, most: usize) -> BTreeSet<String> {
    let key = |rng: &mut Rng| {
        format!("{}{}", ["k", "\"", "\\\n", "é", "😀", "\u{ffff}"][rng.usize(..6)], rng.u16(..))
    };
    (0..rng.usize(1..=most)).map(|_| key(rng)).collect()
}

fn record_hash(key: &str) -> RecordHash {
    RecordHash::of(key.as_bytes())
}

fn group<T>(items: Vec<T>, level: u8, key: fn(&T) -> &str) -> Vec<Vec<T>> {
    let mut groups = vec![Vec::new()];
    for item in items {
        let (natural, last) = (trailing_zeros(key(&item)) > level, groups.len() - 1);
        groups[last].push(item);
        if natural || groups[last].len() == 3 {
            groups.push(Vec::new());
        }
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// The tree of shape `TINY` in which every entry has size 7, built a level at a time.
fn plain_tree(keys: &BTreeSet<String>) -> Built {
    let built = |level, node, last_key: &str, count, children| {
        let text = jcs(&node);
        let stated =
            Child { last_key: last_key.into(), hash: NodeHash::of(text.as_bytes()), count, bytes: 7 * count };
        Built { level, stated, text, children }
    };
    let leaf = |keys: Vec<&String>| {
        let entries: Vec<_> = keys.iter().map(|key| json!([key, record_hash(key), 7])).collect();
        built(0, json!({"t": "leaf", "e": entries}), keys[keys.len() - 1], keys.len() as u64, Vec::new())
    };
    let parent = |children: Vec<Built>| {
        let rows: Vec<_> = children.iter().map(|child| child.stated.clone()).collect();
        let (level, count) = (children[0].level + 1, rows.iter().map(|row| row.count).sum());
        built(
            level,
            json!({"t": "node", "l": level, "e": rows}),
            &rows[rows.len() - 1].last_key,
            count,
            children,
        )
    };
    let mut nodes: Vec<_> = group(keys.iter().collect(), 0, |key| key).into_iter().map(leaf).collect();
    while nodes.len() > 1 {
        let level = nodes[0].level + 1;
        nodes = group(nodes, level, |node| &node.stated.last_key).into_iter().map(parent).collect();
    }
    nodes.remove(0)
}

fn flatten(node: &Built) -> Vec<&Built> {
    [node].into_iter().chain(node.children.iter().flat_map(flatten)).collect()
}

#[test]
fn the_builder_follows_the_boundary_rule() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..100 {
        let (keys, mut builder) = (keys(&mut rng, 120), TreeBuilder::new(TINY));
        keys.iter().for_each(|key| builder.push(key, Some(&record_hash(key)), 7));
        assert_eq!(builder.finish(), Tree::from(&plain_tree(&keys).stated));
    }
    assert_eq!(TreeBuilder::new(TINY).finish(), Tree::default());
}

/// Adds `node`, whole if an old tree has it and `levels` takes it. Counts the interior nodes taken whole.
fn add(levels: &mut Levels, node: &Built, old: &HashMap<NodeHash, &Built>) -> usize {
    if (node.level == 0 || old.contains_key(&node.stated.hash))
        && levels.push(node.level, node.stated.clone()).is_ok()
    {
        return usize::from(node.level > 0);
    }
    node.children.iter().map(|child| add(levels, child, old)).sum()
}

#[test]
fn whole_subtrees_give_the_root_of_a_fresh_build() {
    let (mut rng, mut reused) = (Rng::with_seed(2), 0);
    for _ in 0..100 {
        let before = keys(&mut rng, 150);
        let (old, new) = (plain_tree(&before), plain_tree(&(&before | &keys(&mut rng, 3))));
        let old: HashMap<_, _> = flatten(&old).into_iter().map(|node| (node.stated.hash, node)).collect();
        let mut levels = Levels::new(TINY);
        reused += add(&mut levels, &new, &old);
        assert_eq!(levels.finish(), Some((new.level, new.stated.clone())));
        let fresh =
            flatten(&new).into_iter().filter(|node| node.level > 0 && !old.contains_key(&node.stated.hash));
        let fresh: BTreeSet<_> = fresh.map(|node| (node.stated.hash, node.text.clone())).collect();
        assert_eq!(BTreeSet::from_iter(levels.take_nodes()), fresh);
    }
    assert!(reused > 100);
}

#[test]
fn a_subtree_is_refused_away_from_a_boundary() {
    let child = |natural: bool| {
        let last_key =
            (0..).map(|n| format!("{natural}{n}")).find(|key| (trailing_zeros(key) >= 2) == natural).unwrap();
        Child { last_key, hash: NodeHash::of(b""), count: 1, bytes: 1 }
    };
    for natural in [false, true] {
        let mut levels = Levels::new(TINY);
        levels.push(0, child(natural)).unwrap();
        assert_eq!(levels.push(1, child(true)).is_ok(), natural);
    }
}

#[test]
fn nodes_round_trip_and_damaged_ones_pass_only_if_canonical() {
    let (mut rng, mut accepted) = (Rng::with_seed(3), 0);
    let tree = plain_tree(&(0..8).flat_map(|_| keys(&mut rng, 30)).collect());
    for node in flatten(&tree) {
        let stated = match Node::parse(node.text.clone().into()).unwrap() {
            Node::Leaf(leaf) => leaf.as_child(leaf.hash()),
            Node::Interior(interior) => interior.as_child(NodeHash::of(interior.text().as_bytes())),
        };
        assert_eq!(stated, node.stated);
        for _ in 0..200 {
            let bytes = mutated(&mut rng, &node.text);
            if Node::parse(bytes.clone()).is_ok() {
                assert_eq!(jcs(&serde_json::from_slice(&bytes).unwrap()).as_bytes(), bytes);
                accepted += 1;
            }
        }
    }
    assert!(accepted > 100);
}

#[test]
fn canonical_nodes_that_break_a_rule_are_refused() {
    let hash = record_hash("");
    let leaves =
        [json!([]), json!([["b", 1], ["a", 1]]), json!([["", 1]]), json!([["a", 1], ["b", hash, 1]])];
    let interiors = [(1, json!([])), (0, json!([["a", hash, 1, 1]])), (1, json!([["a", hash, 0, 1]]))];
    let leaves = leaves.map(|entries| json!({"t": "leaf", "e": entries}));
    for node in
        leaves.into_iter().chain(interiors.map(|(level, rows)| json!({"t": "node", "l": level, "e": rows})))
    {
        assert!(Node::parse(jcs(&node).into()).is_err(), "{node}");
    }
}

#[test]
fn entries_carry_over_from_one_leaf_to_another() {
    let mut builder = LeafBuilder::default();
    ["a", "b\"", "c"].iter().for_each(|key| builder.push(key, None, 5));
    let old = builder.take().unwrap();
    assert_eq!((old.seek(0, "b"), old.seek(1, "c"), old.seek(0, "d")), (1, 2, 3));
    builder.push("aa", None, 10);
    builder.extend(&old, 1..3);
    let new = builder.take().unwrap();
    assert_eq!(new.text(), r#"{"e":[["aa",10],["b\"",5],["c",5]],"t":"leaf"}"#);
    assert_eq!((&*new.key(1), new.size(2), new.holds_records()), ("b\"", 5, false));
}
