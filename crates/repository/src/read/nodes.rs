//! Nodes and roots, through a cache of bounded size. They never change, so it is never stale.

use std::{hash::Hash, sync::Arc};

use quick_cache::{Weighter, sync::Cache};
use underlay_protocol::{
    NodeHash, PerSet, SetKind, TypeSlug, TypeTree, VersionHash,
    tree::{Leaf, Node, Tree},
};

use crate::{Repository, Result, Snapshot, Subtree, body::StoredLeaf, task::Task};

/// A repository with a cache. Cheap to clone.
#[derive(Clone)]
pub struct Reader {
    pub(super) repository: Repository,
    nodes: Arc<Cache<NodeHash, Arc<Cached>, BySize>>,
    snapshots: Arc<Cache<(VersionHash, bool), Arc<Snapshot>, BySize>>,
    listings: Arc<Cache<ListingKey, Arc<Listing>, BySize>>,
}

/// What a version's sets say of one type.
type Listing = PerSet<Option<TypeTree>>;
/// The flag is for the private set, as in the key of a snapshot.
type ListingKey = (VersionHash, bool, TypeSlug);

struct Cached {
    subtree: Subtree,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Leaf(Arc<Leaf>),
    Children(Arc<[Subtree]>),
}

#[derive(Clone)]
struct BySize;

impl Weighter<NodeHash, Arc<Cached>> for BySize {
    fn weight(&self, _: &NodeHash, cached: &Arc<Cached>) -> u64 {
        let bytes = match &cached.content {
            Content::Leaf(leaf) => leaf.text().len() + 32 * leaf.count(),
            Content::Children(children) => children.iter().map(|child| 112 + child.node.last_key.len()).sum(),
        };
        (256 + cached.subtree.node.last_key.len() + bytes) as u64
    }
}

impl Weighter<(VersionHash, bool), Arc<Snapshot>> for BySize {
    fn weight(&self, _: &(VersionHash, bool), snapshot: &Arc<Snapshot>) -> u64 {
        let types: usize = SetKind::BOTH.iter().map(|set| snapshot.sets[*set].types.len()).sum();
        (2048 + 320 * types + snapshot.metadata.as_ref().map_or(0, |metadata| metadata.as_str().len())) as u64
    }
}

impl Weighter<ListingKey, Arc<Listing>> for BySize {
    fn weight(&self, (.., slug): &ListingKey, _: &Arc<Listing>) -> u64 {
        320 + slug.as_str().len() as u64
    }
}

/// Callers that miss together share one read.
async fn through<K, V, F>(
    cache: &Arc<Cache<K, Arc<V>, BySize>>,
    key: K,
    read: impl FnOnce() -> F,
) -> Result<Arc<V>>
where
    K: Clone + Eq + Hash + Send + Sync + 'static,
    V: Send + Sync + 'static,
    F: Future<Output = Result<V>> + Send + 'static,
    BySize: Weighter<K, Arc<V>>,
{
    if let Some(cached) = cache.get(&key) {
        return Ok(cached);
    }
    let (cache, read) = (cache.clone(), read());
    // Spawned, or a response that waits on a slow client would keep the others waiting too.
    Task::spawn(async move { cache.get_or_insert_async(&key, async { read.await.map(Arc::new) }).await })
        .await
}

async fn read_node(repository: Repository, hash: NodeHash) -> Result<Cached> {
    // Only writers care which subtree is a tree's last.
    let at = |level, node| Subtree { level, node, last: false };
    Ok(match repository.read_node_promptly(hash).await? {
        Node::Leaf(leaf) => {
            Cached { subtree: at(0, leaf.as_child(hash)), content: Content::Leaf(leaf.into()) }
        }
        Node::Interior(node) => {
            let children = node.children().iter().map(|child| at(node.level() - 1, child.clone()));
            Cached {
                subtree: at(node.level(), node.as_child(hash)),
                content: Content::Children(children.collect()),
            }
        }
    })
}

impl Reader {
    pub const DEFAULT_CACHE_BYTES: u64 = 32 << 20;

    pub fn new(repository: Repository, cache_bytes: u64) -> Self {
        // A low estimate of the items keeps the shards few, and so large enough for the largest node.
        let (snapshots, listings) = (cache_bytes / 8, cache_bytes / 16);
        let nodes = cache_bytes - snapshots - listings;
        Self {
            repository,
            nodes: Arc::new(Cache::with_weighter(64, nodes, BySize)),
            snapshots: Arc::new(Cache::with_weighter(32, snapshots, BySize)),
            listings: Arc::new(Cache::with_weighter(32, listings, BySize)),
        }
    }

    /// The same cache over another area of the store.
    pub(super) fn area(&self, prefix: &str) -> Self {
        Self { repository: self.repository.area(prefix), ..self.clone() }
    }

    pub(super) async fn snapshot(&self, hash: VersionHash, with_private: bool) -> Result<Arc<Snapshot>> {
        let repository = self.repository.clone();
        let read = || async move { repository.read_snapshot(hash, with_private).await };
        through(&self.snapshots, (hash, with_private), read).await
    }

    pub(super) async fn listing(
        &self,
        hash: VersionHash,
        with_private: bool,
        slug: &TypeSlug,
    ) -> Result<Arc<Listing>> {
        let read = || {
            let (reader, slug) = (self.clone(), slug.clone());
            async move {
                let snapshot = reader.snapshot(hash, with_private).await?;
                Ok(PerSet::from_fn(|set| snapshot.sets[set].types.get(&slug).copied()))
            }
        };
        through(&self.listings, (hash, with_private, slug.clone()), read).await
    }

    async fn node(&self, hash: NodeHash) -> Result<Arc<Cached>> {
        through(&self.nodes, hash, || read_node(self.repository.clone(), hash)).await
    }

    /// None for an empty tree.
    pub(crate) async fn root(&self, tree: Tree) -> Result<Option<Subtree>> {
        let Some(hash) = tree.root else { return Ok(None) };
        let root = self.node(hash).await?.subtree.clone();
        if Tree::from(&root.node) == tree { Ok(Some(root)) } else { Err(self.repository.misdescribed(hash)) }
    }

    async fn open(&self, subtree: &Subtree) -> Result<Option<Content>> {
        let cached = self.node(subtree.node.hash).await?;
        Ok((cached.subtree == *subtree).then(|| cached.content.clone()))
    }

    pub(crate) async fn children(&self, parent: &Subtree) -> Result<Arc<[Subtree]>> {
        match self.open(parent).await? {
            Some(Content::Children(children)) => Ok(children),
            _ => Err(self.repository.misdescribed(parent.node.hash)),
        }
    }

    pub(super) async fn leaf(&self, subtree: &Subtree) -> Result<Arc<StoredLeaf>> {
        match self.open(subtree).await? {
            Some(Content::Leaf(leaf)) => {
                Ok(StoredLeaf::new(self.repository.clone(), subtree.node.hash, leaf))
            }
            _ => Err(self.repository.misdescribed(subtree.node.hash)),
        }
    }
}
