//! Listing the objects that a version reaches and its base does not, without reading what they hold.

use std::collections::BTreeSet;

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use underlay_protocol::{PerSet, RecordHash, SchemaHash, SetKind, tree::Tree};

use super::{AHEAD, FileEntry, Reader, Selection, View, walk::Source};
use crate::{
    Result, Subtree,
    body::{RawBody, is_inline},
    keys,
    task::Task,
};

/// How many bodies are asked at once whether they point to records.
const PEEKS_AHEAD: usize = 32;

#[derive(Debug, Clone)]
pub enum Reached {
    Schema(SchemaHash),
    File(FileEntry),
    /// With its body, and the records that the body points to.
    RecordLeaf(Subtree),
    /// An interior node, or a leaf of a file tree.
    Node(Subtree),
}

impl Reached {
    /// About the most bytes in any one of its objects; zero if they are sure to be small.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::File(file) => file.size,
            Self::RecordLeaf(leaf) => leaf.node.bytes,
            Self::Schema(_) | Self::Node(_) => 0,
        }
    }
}

impl Reader {
    /// The records of a leaf that our own writer puts out of line.
    pub(super) async fn large_records(&self, subtree: &Subtree) -> Result<Vec<RecordHash>> {
        let leaf = self.leaf(subtree).await?;
        let large = (0..leaf.count()).filter(|entry| !is_inline(leaf.size(*entry)));
        Ok(large.filter_map(|entry| leaf.record_hash(entry)).collect())
    }

    /// Its keys, each after those that it depends on.
    pub async fn keys_of(&self, reached: &Reached) -> Result<Vec<String>> {
        let leaf = match reached {
            Reached::Schema(hash) => return Ok(vec![keys::schema(hash)]),
            Reached::File(file) => return Ok(vec![keys::file(&file.hash)]),
            Reached::Node(subtree) => return Ok(vec![keys::node(&subtree.node.hash)]),
            Reached::RecordLeaf(leaf) => leaf,
        };
        let pointers = match RawBody::has_pointers(&self.repository, &leaf.node).await? {
            Some(false) => Vec::new(),
            Some(true) => self.large_records(leaf).await?,
            None => RawBody::survey(&self.repository, &leaf.node).await?.1,
        };
        let own = [keys::body(&leaf.node.hash), keys::node(&leaf.node.hash)];
        Ok(pointers.iter().map(keys::record).chain(own).collect())
    }

    /// The keys of the nodes that a version's ledger trees have, and its base's do not.
    pub fn ledger_keys(&self, trees: PerSet<Tree>, base: PerSet<Tree>) -> BoxStream<'static, Result<String>> {
        let sources =
            SetKind::BOTH.map(|set| Source { unless: vec![base[set]], ..Source::new("", set, trees[set]) });
        let area = self.area(keys::LEDGER_AREA);
        let nodes = area.nodes(sources.into(), 2);
        nodes.map_ok(move |(_, subtree)| area.repository.key(keys::node(&subtree.node.hash))).boxed()
    }
}

impl View {
    /// What a receiver that holds this view compares a set's tree of this type with.
    pub(super) fn counterpart(&self, set: SetKind, slug: &str) -> Vec<Tree> {
        let sets = &self.snapshot.sets;
        let listed =
            [&sets[set], &sets.public, &sets.private].into_iter().find_map(|set| set.types.get(slug));
        Vec::from_iter(listed.map(|listed| listed.tree))
    }

    pub(super) fn schemas_beyond(&self, base: Option<&Self>) -> BTreeSet<SchemaHash> {
        let known: BTreeSet<_> = base.iter().flat_map(|base| base.types().into_values()).collect();
        self.types().into_values().filter(|schema| !known.contains(schema)).collect()
    }

    /// Every tree, less what `base` has in its place: for each set, the types and then the files.
    pub(super) fn sources_beyond(&self, base: Option<&Self>) -> Vec<Source> {
        let mut sources = Vec::new();
        for set in SetKind::BOTH {
            sources.extend(self.sources(set, &Selection::default()).into_iter().map(|source| Source {
                unless: base.map(|base| base.counterpart(set, &source.slug)).unwrap_or_default(),
                ..source
            }));
            let unless = Vec::from_iter(base.map(|base| base.file_trees()[set]));
            sources.push(Source { unless, ..Source::new("", set, self.file_trees()[set]) });
        }
        sources
    }

    /// The key of the private set, if the view has one, and then the root's.
    pub async fn root_keys(&self) -> Result<Vec<String>> {
        let commitment =
            if self.with_private { self.reader.repository.read_root(self.hash).await?.private } else { None };
        Ok(commitment.iter().map(keys::private_set).chain([keys::root(&self.hash)]).collect())
    }

    /// All below the roots that this view has and `base` may lack: schemas, files, then nodes, parents first. The
    /// order is the same each time. Something that two trees share comes twice.
    pub fn reached(&self, base: Option<&Self>) -> BoxStream<'static, Result<Reached>> {
        let schemas = stream::iter(self.schemas_beyond(base)).map(|schema| Ok(Reached::Schema(schema)));
        let (ours, theirs) = (self.file_trees(), base.map(Self::file_trees).unwrap_or_default());
        let files =
            stream::iter(SetKind::BOTH.map(|set| self.reader.files_lost(ours[set], theirs[set]))).flatten();
        let nodes = self.reader.nodes(self.sources_beyond(base), AHEAD).map_ok(|(source, subtree)| {
            if subtree.level == 0 && !source.slug.is_empty() {
                Reached::RecordLeaf(subtree)
            } else {
                Reached::Node(subtree)
            }
        });
        schemas.chain(files.map_ok(Reached::File)).chain(nodes).boxed()
    }

    /// The keys of all that `reached` gives, and then `root_keys`.
    pub fn keys(&self, base: Option<&Self>) -> BoxStream<'static, Result<String>> {
        let (reader, view) = (self.reader.clone(), self.clone());
        let below = self.reached(base).map_ok(move |reached| {
            let reader = reader.clone();
            Task::spawn(async move { reader.keys_of(&reached).await })
        });
        let groups =
            below.try_buffered(PEEKS_AHEAD).chain(stream::once(async move { view.root_keys().await }));
        groups.map_ok(|keys| stream::iter(keys).map(Ok)).try_flatten().boxed()
    }

    /// A set's record leaves that `other` does not have in the same set and type.
    pub fn leaves_beyond(&self, set: SetKind, other: Option<&Self>) -> BoxStream<'static, Result<Subtree>> {
        let mut sources = self.sources(set, &Selection::default());
        for source in &mut sources {
            source.unless = Vec::from_iter(other.map(|other| other.trees(&source.slug)[set]));
        }
        self.reader.leaves(sources, AHEAD).map_ok(|(_, leaf)| leaf).boxed()
    }
}
