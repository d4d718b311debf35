//! Checks one leaf by itself: its boundaries, and each record against its entry.

use std::sync::Arc;

use underlay_protocol::{
    FileHash, NodeHash, RecordHash, TypeSlug,
    json::{Rules, Tape},
    record::Record,
    tree::{Child, Leaf, Node, Shape, trailing_zeros},
};

use super::{Checker, Loaded};
use crate::{
    Error, ErrorKind, Result,
    body::{BodyReader, Input, Stretch},
    keys,
    task::compute,
};

/// Records go to another thread in lots of about this size.
const LOT_BYTES: usize = 512 << 10;
/// A leaf that mentions more files is read again when they are needed.
const MAX_KEPT_FILES: usize = 32 << 10;

/// What the checks of a tree need to know about a sound leaf.
pub(crate) struct Facts {
    pub(super) node: Child,
    pub(super) first_key: String,
    /// The type of its records; none if it lists files.
    pub(super) slug: Option<TypeSlug>,
    /// The files that its records refer to; none if there are too many to keep.
    pub(super) files: Option<Vec<FileHash>>,
}

impl Facts {
    pub(super) fn weight(&self) -> usize {
        let slug = self.slug.as_ref().map_or(0, |slug| slug.as_str().len());
        256 + self.first_key.len()
            + self.node.last_key.len()
            + slug
            + 32 * self.files.as_ref().map_or(0, Vec::len)
    }
}

/// What is wrong with a leaf, its body and its out-of-line records. It is never empty.
pub(crate) struct Faults(pub Vec<Error>);

pub(crate) type Checked<T> = std::result::Result<T, Faults>;

impl From<Error> for Faults {
    fn from(error: Error) -> Self {
        Self(vec![error])
    }
}

impl From<Faults> for Error {
    fn from(mut faults: Faults) -> Self {
        faults.0.swap_remove(0)
    }
}

impl Checker {
    /// A leaf in the store, with its body if it has one.
    pub(super) async fn leaf(&self, hash: NodeHash) -> Checked<Arc<Facts>> {
        if let Some(facts) = self.leaves.get(&hash) {
            return Ok(facts);
        }
        let facts = self.check_leaf(hash, self.load(hash, None).await?, None).await?;
        self.remember(facts.clone());
        Ok(facts)
    }

    /// The leaf and its body must be in the store.
    pub(crate) fn remember(&self, facts: Arc<Facts>) {
        self.leaves.insert(facts.node.hash, facts);
    }

    /// Checks a leaf against this body or, with none, the one in the store.
    pub(crate) async fn check_leaf(
        &self,
        hash: NodeHash,
        Loaded { node, turn: _turn }: Loaded,
        body: Option<Input>,
    ) -> Checked<Arc<Facts>> {
        let Node::Leaf(leaf) = node else { return Err(self.repository.misdescribed(hash).into()) };
        let (leaf, shape) = (Arc::new(leaf), self.repository.shape());
        let entries = leaf.clone();
        compute(leaf.text().len(), move || check_keys(&entries, shape))
            .await
            .map_err(|problem| Error::damaged(&keys::node(&hash), problem))?;
        let (mut slug, mut files) = (None, Some(Vec::new()));
        if leaf.holds_records() {
            let mut keep = |found: Vec<FileHash>| {
                files.take_if(|kept| kept.len() + found.len() > MAX_KEPT_FILES);
                files.iter_mut().for_each(|kept| kept.extend_from_slice(&found));
            };
            slug = self.check_body(hash, leaf.clone(), body, &mut keep).await?;
        } else if body.is_some() {
            return Err(Error::damaged(&keys::body(&hash), "a leaf of files has no body").into());
        }
        files.iter_mut().for_each(Vec::shrink_to_fit);
        Ok(Arc::new(Facts { node: leaf.as_child(hash), first_key: leaf.key(0).into_owned(), slug, files }))
    }

    /// Returns the records' type, and passes on the files that they refer to.
    pub(super) async fn check_body(
        &self,
        hash: NodeHash,
        leaf: Arc<Leaf>,
        body: Option<Input>,
        refers_to: &mut (dyn FnMut(Vec<FileHash>) + Send),
    ) -> Checked<Option<TypeSlug>> {
        let repository = &self.repository;
        let mut reader = match body {
            Some(body) => BodyReader::over(repository, hash, leaf, body).await?,
            None => BodyReader::open(repository, hash, leaf).await?,
        };
        let (mut slug, mut lot, mut bytes, mut faults) = (None, Vec::new(), 0, Vec::new());
        while reader.next < reader.end {
            let member = Arc::new(reader.member().await?);
            let mut entries = member.entries();
            while !entries.is_empty() {
                match member.clone().stretch(repository, entries.clone()).await {
                    Ok(stretch) => {
                        (entries.start, bytes) = (stretch.entries().end, bytes + stretch.bytes());
                        lot.push(stretch);
                    }
                    // An out-of-line record's, which says nothing about the next.
                    Err(error) if matches!(error.kind, ErrorKind::Missing | ErrorKind::Damaged) => {
                        entries.start += 1;
                        faults.push(error);
                    }
                    Err(error) => return Err(error.into()),
                }
                if bytes >= LOT_BYTES || entries.start == reader.end {
                    let (lot, known) = (std::mem::take(&mut lot), slug.take());
                    let checked =
                        compute(std::mem::take(&mut bytes), move || check_records(hash, &lot, known));
                    let files;
                    (slug, files) = checked.await?;
                    refers_to(files);
                }
            }
        }
        if faults.is_empty() { Ok(slug) } else { Err(Faults(faults)) }
    }
}

fn check_keys(leaf: &Leaf, shape: Shape) -> std::result::Result<(), &'static str> {
    if (1..leaf.count()).any(|len| shape.closes(0, trailing_zeros(&leaf.key(len - 1)), len)) {
        Err("the leaf runs past a boundary")
    } else if !leaf.holds_records() && (0..leaf.count()).any(|at| leaf.key(at).parse::<FileHash>().is_err()) {
        Err("a key is not a file hash")
    } else {
        Ok(())
    }
}

/// All must be of one type, which is `slug` if that is known.
fn check_records(
    hash: NodeHash,
    lot: &[Stretch],
    mut slug: Option<TypeSlug>,
) -> Result<(Option<TypeSlug>, Vec<FileHash>)> {
    let (mut tape, mut canonical, mut files) = (Tape::default(), String::new(), Vec::new());
    for stretch in lot {
        let leaf = stretch.leaf();
        for (at, text) in stretch.records()? {
            let damaged = |problem| Error::damaged(&keys::body(&hash), format!("line {} {problem}", at + 1));
            if Some(RecordHash::of(text)) != leaf.record_hash(at) {
                return Err(damaged("does not match its entry"));
            }
            canonical.clear();
            let record = Record::parse(&mut tape, text, Rules::Stored)
                .ok()
                .filter(|record| {
                    record.write_canonical(&mut canonical).is_ok() && canonical.as_bytes() == text
                })
                .ok_or_else(|| damaged("is not a canonical record"))?;
            if record.key.id != leaf.key(at) {
                return Err(damaged("has another id than its entry"));
            }
            match &slug {
                Some(slug) if slug.as_str() == record.key.slug => {}
                Some(_) => return Err(damaged("has another type than the lines before it")),
                None => slug = record.key.slug.parse().ok(),
            }
            files.extend(record.files());
        }
    }
    files.sort_unstable();
    files.dedup();
    Ok((slug, files))
}
