//! Checks one leaf: its boundaries, and each record against its entry.

use std::ops::Range;

use underlay_protocol::{
    FileHash, RecordHash, TypeSlug,
    json::{Rules, Tape},
    record::Record,
    tree::{Child, Leaf, Tree, TreeBuilder},
};

use crate::{Error, Repository, Result, Subtree, body::Stretch, keys, task::compute};

pub(super) struct Sound {
    pub node: Child,
    pub first_key: String,
    /// The files that its records refer to or, with their sizes, that it lists.
    pub files: Vec<(FileHash, Option<u64>)>,
}

pub(super) async fn check_leaf(
    repository: &Repository,
    subtree: &Subtree,
    slug: Option<TypeSlug>,
) -> Result<Sound> {
    let leaf = repository.open_leaf(subtree).await?;
    let damaged = |problem| Error::damaged(&keys::node(&leaf.hash()), problem);
    let (entries, shape) = (leaf.clone(), repository.shape());
    let rebuilt = compute(leaf.text().len(), move || {
        let mut builder = TreeBuilder::new(shape);
        (0..entries.count()).for_each(|at| {
            builder.push(&entries.key(at), entries.record_hash(at).as_ref(), entries.size(at))
        });
        builder.finish()
    });
    if rebuilt.await != Tree::from(&subtree.node) {
        return Err(damaged("the leaf runs past a boundary"));
    }
    if leaf.holds_records() != slug.is_some() {
        return Err(damaged("the leaf belongs to the other kind of tree"));
    }
    let mut files = Vec::new();
    let mut entries: Range<usize> = 0..leaf.count();
    if let Some(slug) = slug {
        while !entries.is_empty() {
            let (stretch, slug, key) =
                (leaf.next_stretch(&mut entries).await?, slug.clone(), keys::body(&leaf.hash()));
            let found = compute(stretch.bytes(), move || check_records(&key, &stretch, &slug)).await?;
            files.extend(found.into_iter().map(|file| (file, None)));
        }
    } else {
        for at in entries {
            files.push((
                leaf.key(at).parse().map_err(|_| damaged("a key is not a file hash"))?,
                Some(leaf.size(at)),
            ));
        }
    }
    Ok(Sound { node: subtree.node.clone(), first_key: leaf.key(0).into_owned(), files })
}

fn check_records(key: &str, stretch: &Stretch, slug: &TypeSlug) -> Result<Vec<FileHash>> {
    let leaf: &Leaf = stretch.leaf();
    let (mut tape, mut canonical, mut files) = (Tape::default(), String::new(), Vec::new());
    for (at, text) in stretch.records()? {
        canonical.clear();
        let record = Record::parse(&mut tape, text, Rules::Stored).ok().filter(|record| {
            record.write_canonical(&mut canonical).is_ok()
                && canonical.as_bytes() == text
                && (record.key.id, record.key.slug) == (&leaf.key(at), slug.as_str())
                && Some(RecordHash::of(text)) == leaf.record_hash(at)
        });
        files.extend(
            record
                .ok_or_else(|| Error::damaged(key, format!("line {} does not match its entry", at + 1)))?
                .files(),
        );
    }
    Ok(files)
}
