//! The hashes of generated records, from one pass in key order with none of the server's code.

use anyhow::Result;
use underlay_protocol::{
    RecordHash, Root, SchemaHash, Set, TypeTree, VersionHash,
    json::{Rules, Tape, canonicalize},
    record::Record,
    tree::{Shape, TreeBuilder},
};

use crate::generate::{Generator, SCHEMA, TYPE};

/// One record as a tree sees it. Reusing it saves allocations.
#[derive(Default)]
pub struct Entry {
    pub id: String,
    line: String,
    tape: Tape,
    canonical: String,
}

impl Entry {
    /// Makes this the record as that version wrote it.
    pub fn generate(&mut self, generator: Generator, version: u32, number: u32) -> Result<RecordHash> {
        self.line.clear();
        self.canonical.clear();
        generator.write_line(version, number, &mut self.line);
        let record = Record::parse(&mut self.tape, self.line.trim_end().as_bytes(), Rules::Pushed)?;
        record.write_canonical(&mut self.canonical)?;
        record.key.id.clone_into(&mut self.id);
        Ok(RecordHash::of(self.canonical.as_bytes()))
    }
}

/// The hashes of the first `versions` versions.
pub fn version_hashes(generator: Generator, versions: u32) -> Result<Vec<VersionHash>> {
    let mut trees = Vec::from_iter((0..versions).map(|_| TreeBuilder::new(Shape::V2)));
    let mut entry = Entry::default();
    for number in 0..generator.records {
        let mut hash = None;
        for (version, tree) in (0..).zip(&mut trees) {
            if generator.writes(version, number) {
                hash = Some(entry.generate(generator, version, number)?);
            }
            tree.push(&entry.id, hash.as_ref(), entry.canonical.len() as u64);
        }
    }
    let schema = SchemaHash::of(canonicalize(SCHEMA.as_bytes(), Rules::Pushed)?.as_bytes());
    let seal = |tree: TreeBuilder| {
        let types = [(TYPE.parse()?, TypeTree { schema, tree: tree.finish() })].into();
        Ok(Root::new(None, Set { types, ..Set::default() }, None).hash())
    };
    trees.into_iter().map(seal).collect()
}
