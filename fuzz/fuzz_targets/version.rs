//! A small sound version, and a receiver to give packs of it to.

use futures::{StreamExt, TryStreamExt, stream};
use underlay_protocol::{
    RecordHash, Root, SchemaHash, Set, TypeTree, VersionHash,
    json::to_canonical,
    tree::{LeafBuilder, Tree},
};
use underlay_repository::{Repository, gzip::deflate, keys, receive::Expected, verify::Checker};
use underlay_store::{Memory, Store};

/// The last is too large to be inline in our own bodies.
pub fn records() -> [String; 3] {
    [("a", 1), ("b", 20), ("c", 66_000)]
        .map(|(id, len)| format!(r#"{{"id":"{id}","type":"T","data":"{}"}}"#, "x".repeat(len)))
}

pub fn pointer(record: &str) -> String {
    format!(r#"{{"$ref":"{}"}}"#, RecordHash::of(record.as_bytes()))
}

pub type Objects = Vec<(String, Vec<u8>)>;

/// The schema, the leaf, each record out of line, this body, and the root.
pub fn objects(body: Vec<u8>) -> (VersionHash, Objects) {
    let (records, mut leaf, schema) = (records(), LeafBuilder::default(), SchemaHash::of(b"{}"));
    for record in &records {
        leaf.push(&record[7..8], Some(&RecordHash::of(record.as_bytes())), record.len() as u64);
    }
    let leaf = leaf.take().unwrap();
    let types =
        [("T".parse().unwrap(), TypeTree { schema, tree: Tree::from(&leaf.as_child(leaf.hash())) })].into();
    let root = Root::new(None, Set { types, files: Tree::default() }, None);
    let mut objects = vec![
        (keys::schema(&schema), b"{}".into()),
        (keys::node(&leaf.hash()), deflate(leaf.text().as_bytes())),
    ];
    objects.extend(
        records.map(|record| (keys::record(&RecordHash::of(record.as_bytes())), deflate(record.as_bytes()))),
    );
    objects
        .extend([(keys::body(&leaf.hash()), body), (keys::root(&root.hash()), to_canonical(&root).into())]);
    (root.hash(), objects)
}

pub fn append(pack: &mut Vec<u8>, kind: u8, name: &[u8], content: &[u8]) {
    let (mut header, name) = (tar::Header::new_ustar(), &name[..name.len().min(100)]);
    header.as_old_mut().name[..name.len()].copy_from_slice(name);
    header.as_old_mut().linkflag = [kind];
    header.set_size(content.len() as u64);
    header.set_cksum();
    pack.extend([header.as_bytes(), content].concat());
    pack.resize(pack.len().next_multiple_of(512), 0);
}

/// Whether the pack is accepted. If so the version must read back, and if not there must be no root.
pub fn receive(version: VersionHash, mut pack: Vec<u8>, piece_bytes: usize) -> bool {
    pack.extend([0; 1024]);
    let pieces = Vec::from_iter(pack.chunks(piece_bytes).map(|piece| Ok(piece.to_vec().into())));
    let (repository, expected) = (
        Repository::new(Store::new(Memory::default())),
        Expected { version, base: None, with_private: true },
    );
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let received = Checker::new(repository.clone())
            .receive(stream::iter(pieces).boxed(), expected, &mut |_| ())
            .await;
        assert_eq!(received.is_ok(), repository.store().list("roots/").count().await > 0);
        if received.is_ok() {
            let view = underlay_repository::read::Reader::new(repository, 1 << 20)
                .view(version, true)
                .await
                .unwrap();
            let batches: Vec<_> = view
                .records(&Default::default(), underlay_repository::read::Fetch::ALL_RECORDS)
                .try_collect()
                .await
                .unwrap();
            assert!(
                batches
                    .iter()
                    .flat_map(|batch| batch.items())
                    .map(|item| item.text)
                    .eq(records().iter().map(String::as_bytes))
            );
        }
        received.is_ok()
    })
}
