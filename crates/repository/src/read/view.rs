//! One version, as far as a caller may read it.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use underlay_protocol::{PerSet, SchemaHash, SetKind, TypeSlug, VersionHash, tree::Tree};
use underlay_store::ByteStream;

use super::{
    Batch, Batches, Fetch, Hidden, Reader, batch::line_overhead, scan::merge, search::Tally, walk::Source,
};
use crate::{Result, Snapshot};

/// Lines are sent in pieces of about this size.
const PIECE_BYTES: usize = 256 << 10;

/// Cheap to clone.
#[derive(Clone)]
pub struct View {
    pub(super) reader: Reader,
    pub(super) hash: VersionHash,
    pub(super) with_private: bool,
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) hidden: Hidden,
}

/// A place in the order of records. No record need be there.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub slug: String,
    pub id: String,
}

/// Some of a version's records. The default is all of them.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Only this type.
    pub slug: Option<String>,
    pub after: Option<Position>,
}

impl Selection {
    pub fn of_type(slug: &str) -> Self {
        Self { slug: Some(slug.to_owned()), after: None }
    }

    pub(super) fn has_type(&self, slug: &str) -> bool {
        self.slug.as_ref().is_none_or(|only| only == slug)
            && self.after.as_ref().is_none_or(|after| *after.slug <= *slug)
    }

    pub(super) fn has(&self, position: &Position) -> bool {
        self.has_type(&position.slug) && self.after.as_ref().is_none_or(|after| after < position)
    }
}

/// How much a selection holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Extent {
    pub records: u64,
    /// The length of [`View::lines`].
    pub line_bytes: u64,
}

impl Reader {
    /// A version's public set and, if asked for, its private one.
    pub async fn view(&self, hash: VersionHash, with_private: bool) -> Result<View> {
        let snapshot = self.snapshot(hash, with_private).await?;
        Ok(View { reader: self.clone(), hash, with_private, snapshot, hidden: Hidden::default() })
    }

    /// As if the version had no other type, and no files or metadata. The cache has room for thousands of these,
    /// however large their roots are.
    pub async fn view_of_type(&self, hash: VersionHash, with_private: bool, slug: &TypeSlug) -> Result<View> {
        let (listing, mut snapshot) = (self.listing(hash, with_private, slug).await?, Snapshot::default());
        for set in SetKind::BOTH {
            snapshot.sets[set].types.extend(listing[set].map(|listed| (slug.clone(), listed)));
        }
        Ok(View {
            reader: self.clone(),
            hash,
            with_private,
            snapshot: snapshot.into(),
            hidden: Hidden::default(),
        })
    }
}

impl View {
    pub fn hash(&self) -> VersionHash {
        self.hash
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Each type, with its schema.
    pub fn types(&self) -> BTreeMap<TypeSlug, SchemaHash> {
        self.snapshot.types()
    }

    pub(super) fn trees(&self, slug: &str) -> PerSet<Tree> {
        PerSet::from_fn(|set| self.snapshot.sets[set].tree(slug))
    }

    /// One set's trees that hold any of the selection.
    pub(super) fn sources(&self, set: SetKind, selection: &Selection) -> Vec<Source> {
        let types = self.snapshot.sets[set].types.iter().map(|(slug, listed)| (slug.as_str(), listed.tree));
        let source = |(slug, tree)| {
            let after = selection.after.as_ref().filter(|after| after.slug == slug);
            Source { after: after.map(|after| after.id.clone()), ..Source::new(slug, set, tree) }
        };
        types.filter(|(slug, tree)| tree.count > 0 && selection.has_type(slug)).map(source).collect()
    }

    /// Both sets as one, each source adjusted first.
    pub(super) fn scan(&self, selection: &Selection, fetch: Fetch, adjust: impl Fn(&mut Source)) -> Batches {
        let [public, private] = SetKind::BOTH.map(|set| {
            let mut sources = self.sources(set, selection);
            sources.iter_mut().for_each(&adjust);
            (!sources.is_empty()).then(|| self.reader.scan(sources, fetch))
        });
        public.into_iter().chain(private).reduce(merge).unwrap_or_else(|| stream::empty().boxed())
    }

    /// The selection, by type and then id.
    pub fn records(&self, selection: &Selection, fetch: Fetch) -> Batches {
        self.hidden.remove_from(self.scan(selection, fetch, |_| {}))
    }

    /// The selection as `records.ndjson`.
    pub fn lines(&self, selection: &Selection) -> ByteStream {
        let batches = self.records(selection, Fetch::ALL_RECORDS).fuse();
        let pieces = stream::try_unfold(batches, |mut batches| async move {
            let mut piece = Vec::new();
            while piece.len() < PIECE_BYTES
                && let Some(batch) = batches.try_next().await?
            {
                if piece.is_empty() {
                    piece.reserve(PIECE_BYTES * 3 / 2);
                }
                batch.items().for_each(|item| item.write_line(&mut piece));
            }
            Ok((!piece.is_empty()).then(|| (piece.into(), batches)))
        });
        pieces.boxed()
    }

    /// A record's entry, even if it is hidden.
    pub async fn find(&self, slug: &str, id: &str) -> Result<Option<Batch>> {
        for set in SetKind::BOTH {
            if let Some((leaf, entry)) = self.reader.find(self.snapshot.sets[set].tree(slug), id).await? {
                let entries = entry..entry + 1;
                return Ok(Some(Batch { slug: slug.into(), set, leaf, entries, text: Bytes::new() }));
            }
        }
        Ok(None)
    }

    /// It reads nothing, unless the selection starts inside a type.
    pub async fn extent(&self, selection: &Selection) -> Result<Extent> {
        let mut extent = Extent::default();
        for source in SetKind::BOTH.into_iter().flat_map(|set| self.sources(set, selection)) {
            let Tally { count, bytes } = match &source.after {
                Some(after) => self.reader.tally_above(source.tree, after).await?,
                None => Tally { count: source.tree.count, bytes: source.tree.bytes },
            };
            extent.records += count;
            extent.line_bytes += bytes + count * line_overhead(source.set);
        }
        for record in self.hidden.within(selection) {
            extent.records -= 1;
            extent.line_bytes -= record.size + line_overhead(record.set);
        }
        Ok(extent)
    }

    /// What is left of a type, or of all types, after its first `offset` records.
    pub async fn skip(&self, slug: Option<String>, offset: u64) -> Result<Selection> {
        let mut selection = Selection { slug, after: None };
        let (hidden, mut allowed_for) = (self.hidden.within(&selection).count(), 0);
        loop {
            let count = offset.saturating_add(allowed_for as u64);
            selection.after = self.last_of_first(selection.slug.as_deref(), count).await?;
            // Hidden records that were skipped do not count, so as many more are skipped.
            let passed = hidden - self.hidden.within(&selection).count();
            if passed == std::mem::replace(&mut allowed_for, passed) {
                return Ok(selection);
            }
        }
    }

    /// The last of the first `count` records, hidden ones included.
    async fn last_of_first(&self, only: Option<&str>, mut count: u64) -> Result<Option<Position>> {
        let mut last = None;
        for slug in self.types().into_keys().filter(|slug| only.is_none_or(|only| only == slug.as_str())) {
            let trees = self.trees(slug.as_str());
            let held = trees.public.count + trees.private.count;
            if count > 0 && held > 0 {
                last = Some((slug, trees, count.min(held)));
                count = count.saturating_sub(held);
            }
        }
        let Some((slug, trees, count)) = last else { return Ok(None) };
        Ok(Some(Position { slug: slug.to_string(), id: self.reader.last_of_first(trees, count).await? }))
    }
}
