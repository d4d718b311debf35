//! A node that parses must be canonical, and must build again from its parts.
#![no_main]

use underlay_protocol::{
    json::{Rules, canonicalize},
    tree::{LeafBuilder, Node},
};

fn check(text: String) {
    let rebuilt = match Node::parse(text.clone().into()) {
        Err(_) => return,
        Ok(Node::Interior(node)) => node.text(),
        Ok(Node::Leaf(leaf)) => {
            let mut builder = LeafBuilder::default();
            (0..leaf.count())
                .for_each(|at| builder.push(&leaf.key(at), leaf.record_hash(at).as_ref(), leaf.size(at)));
            builder.take().expect("a leaf has entries").text().to_owned()
        }
    };
    assert_eq!(rebuilt, text);
    assert_eq!(canonicalize(text.as_bytes(), Rules::Stored), Ok(text));
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    // Hashes and frames are supplied, since mutation would seldom find them.
    let text = input.replace('#', &format!("\"{}\"", "a".repeat(64)));
    check(format!(r#"{{"e":[{text}],"t":"leaf"}}"#));
    check(format!(r#"{{"e":[{text}],"l":1,"t":"node"}}"#));
    check(text);
});
