//! The protocol's published vectors, and those of RFC 8785. The schema crate covers the two schema sections.

mod folder;

use serde_json::{Value, from_value, json};
use underlay_protocol::{
    FileHash, PrivateSet, RecordHash, Root,
    json::{Rules, Tape, canonicalize},
    log::{Entry, Head, SigningKey},
    record::Record,
    tree::{LeafBuilder, Levels, Node, Shape, TreeBuilder, trailing_zeros},
};

use self::folder::{files, list, read, section};
use crate::canonical_record;

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

fn assert_verdict(line: &str, case: &Value) {
    match canonical_record(line) {
        Ok(record) => assert_eq!(json!(RecordHash::of(record.as_bytes())), case["hash"], "{case}"),
        Err(error) => assert_eq!(error.code.to_string(), case["error"], "{case}"),
    }
}

fn tree_keys(recipe: &Value) -> Vec<String> {
    let mut keys: Vec<String> = from_value(recipe.clone()).unwrap_or_else(|_| {
        let below = recipe["below"].as_u64().expect("a count");
        list(&recipe["prefixes"])
            .iter()
            .flat_map(|prefix| (0..below).map(move |n| format!("{}{n}", text(prefix))))
            .collect()
    });
    keys.retain(|key| recipe["withoutNaturalBoundaries"] != true || trailing_zeros(key) < 10);
    keys.sort();
    keys
}

#[test]
#[ignore = "needs the shared test data"]
fn canonical_json() {
    let canonical = |input: &str| canonicalize(input.as_bytes(), Rules::Stored).unwrap();
    for case in list(&section("jcs")) {
        assert_eq!(canonical(text(&case["input"])), case["output"]);
    }
    for file in files("jcs/input") {
        assert_eq!(canonical(&read(&format!("jcs/input/{file}"))), read(&format!("jcs/output/{file}")));
    }
}

#[test]
#[ignore = "needs the shared test data"]
fn input_rules_and_record_hashes() {
    list(&section("inputRules")).iter().for_each(|case| assert_verdict(text(&case["line"]), case));
    list(&section("recordHashes")).iter().for_each(|case| assert_verdict(&case.to_string(), case));
    for case in list(&section("inputRuleRecipes")) {
        let middle = text(&case["repeat"]).repeat(case["n"].as_u64().unwrap() as usize);
        assert_verdict(&[text(&case["prefix"]), &middle, text(&case["suffix"])].concat(), case);
    }
}

#[test]
#[ignore = "needs the shared test data"]
fn boundaries() {
    for case in list(&section("boundary")) {
        assert_eq!(trailing_zeros(text(&case["key"])), case["trailingZeros"]);
        assert!(FileHash::of(text(&case["key"]).as_bytes()).to_string().starts_with(text(&case["u"])));
    }
}

#[test]
#[ignore = "needs the shared test data"]
fn record_trees() {
    for case in list(&section("trees")) {
        let keys = tree_keys(&case["keys"]);
        let (mut builder, mut leaf, mut levels) =
            (TreeBuilder::new(Shape::V2), LeafBuilder::default(), Levels::new(Shape::V2));
        let mut sizes = Vec::new();
        for key in &keys {
            let record =
                canonical_record(json!({"id": key, "type": "T", "data": {"k": key}}).to_string()).unwrap();
            let hash = RecordHash::of(record.as_bytes());
            builder.push(key, Some(&hash), record.len() as u64);
            leaf.push(key, Some(&hash), record.len() as u64);
            if Shape::V2.closes(0, trailing_zeros(key), leaf.count()) || Some(key) == keys.last() {
                let closed = leaf.take().unwrap();
                sizes.push(closed.count());
                levels.push(0, closed.as_child(closed.hash())).unwrap();
            }
        }
        assert_eq!(builder.finish(), from_value(case.clone()).unwrap(), "{}", case["name"]);
        assert!(case.get("leafSizes").is_none_or(|expected| *expected == json!(sizes)));
        let mut per_level =
            levels.finish().map_or(Vec::new(), |(top, _)| vec![sizes.len(); usize::from(top) + 1]);
        per_level.iter_mut().skip(1).for_each(|count| *count = 0);
        for (_, text) in levels.take_nodes() {
            let Ok(Node::Interior(node)) = Node::parse(text.into()) else { panic!("not an interior node") };
            per_level[usize::from(node.level())] += 1;
        }
        assert_eq!(json!(per_level), case["nodesPerLevel"]);
    }
}

#[test]
#[ignore = "needs the shared test data"]
fn file_tree() {
    let mut entries: Vec<_> =
        (0..3000).map(|n| (FileHash::of(format!("file{n}").as_bytes()), 1000 * n + 1)).collect();
    entries.sort();
    let mut builder = TreeBuilder::new(Shape::V2);
    entries.iter().for_each(|(hash, size)| builder.push(&hash.to_string(), None, *size));
    assert_eq!(json!(builder.finish()), section("fileTree"));
}

#[test]
#[ignore = "needs the shared test data"]
fn roots() {
    for case in list(&section("roots")) {
        let root: Root = serde_json::from_str(&case["root"].to_string()).unwrap();
        assert_eq!(json!(root.hash()), case["versionHash"]);
        let private: Option<PrivateSet> = from_value(case["privateSet"].clone()).unwrap();
        assert_eq!(json!(private.map(|set| set.commitment())), case["commitment"]);
    }
}

#[test]
#[ignore = "needs the shared test data"]
fn file_references() {
    for case in list(&section("fileRefs")) {
        let line = json!({"id": "r", "type": "t", "data": case["data"]}).to_string();
        let files = Record::parse(&mut Tape::default(), line.as_bytes(), Rules::Pushed).unwrap().files();
        assert_eq!(json!(files), case["refs"]);
    }
}

#[test]
#[ignore = "needs the shared test data"]
fn log_entry() {
    let case = section("logEntry");
    let key = SigningKey::from_seed(from_value(case["seedBytes"].clone()).unwrap());
    let entry: Entry = from_value(case["entry"].clone()).unwrap();
    assert_eq!(json!(key.public()), case["publicKey"]);
    assert_eq!(json!(key.sign((*entry).clone())), case["entry"]);
    assert_eq!(json!(entry.hash()), case["entryHash"]);
    let previous = Head { entry_hash: entry.prev.unwrap(), seq: 1, version_hash: entry.version_hash };
    assert_eq!(entry.verify(entry.collection_id, Some(&previous), &[key.public()]), Ok(()));
}
