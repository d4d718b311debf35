//! Packs: the objects that a version reaches and its base does not, as they are stored.

use futures::{StreamExt, TryStreamExt, future::ready, stream};
use underlay_protocol::{NodeHash, RecordHash};
use underlay_store::ByteStream;

use super::{AHEAD, Reader, Selection, View, tar};
use crate::{Repository, Result, Subtree, body::RawBody, keys, objects::MAX_OBJECT_BYTES, task::Task};

async fn object(repository: Repository, key: String) -> Result<ByteStream> {
    Ok(tar::file(&key, 0, repository.store().get(&key, MAX_OBJECT_BYTES).await?))
}

/// `ahead` of them are fetched at a time, once the stream is reached.
fn objects(repository: &Repository, keys: Vec<String>, ahead: usize) -> ByteStream {
    let repository = repository.clone();
    let fetched = stream::iter(keys).map(move |key| Task::spawn(object(repository.clone(), key)));
    fetched.buffered(ahead).try_flatten().boxed()
}

/// A record leaf's out-of-line records, then its body.
async fn body(reader: &Reader, subtree: &Subtree) -> Result<ByteStream> {
    let (repository, key) = (&reader.repository, keys::body(&subtree.node.hash));
    let (len, pointers): (u64, Vec<RecordHash>) = match RawBody::open(repository, &subtree.node).await? {
        Some(body) if !body.has_pointers => return Ok(tar::streamed_file(&key, body.len, 0, body.bytes)),
        Some(RawBody { len, .. }) => (len, reader.large_records(subtree).await?),
        None => RawBody::survey(repository, &subtree.node).await?,
    };
    let records = objects(repository, pointers.iter().map(keys::record).collect(), AHEAD / 2);
    // Opened again only after the records, which can take longer than a store keeps an idle read.
    let (store, name) = (repository.store().clone(), key.clone());
    let bytes = stream::once(async move { store.read(&key, None).await }).try_flatten();
    Ok(records.chain(tar::streamed_file(&name, len, 0, bytes.boxed())).boxed())
}

async fn node(reader: Reader, subtree: Subtree, has_body: bool) -> Result<ByteStream> {
    let node = object(reader.repository.clone(), keys::node(&subtree.node.hash));
    if !has_body {
        return node.await;
    }
    let (node, body) = futures::try_join!(node, body(&reader, &subtree))?;
    Ok(node.chain(body).boxed())
}

impl View {
    /// Whether the pack from `base` would carry a hidden record.
    pub async fn pack_has_hidden(&self, base: Option<&Self>) -> Result<bool> {
        for record in self.hidden.within(&Selection::default()) {
            let held =
                base.map(|base| base.counterpart(record.set, &record.position.slug)).unwrap_or_default();
            if !self.reader.any_has(&held, &record.leaf).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The pack of this view's sets. `base` must be a view of the same sets. A pack cannot leave a record out.
    pub async fn pack(&self, base: Option<&Self>) -> Result<ByteStream> {
        self.pack_after(base, None).await
    }

    /// The pack, less the nodes up to the first that has the hash `after`, with their records and bodies.
    pub async fn pack_after(&self, base: Option<&Self>, mut after: Option<NodeHash>) -> Result<ByteStream> {
        let repository = &self.reader.repository;
        let schemas =
            objects(repository, self.schemas_beyond(base).iter().map(keys::schema).collect(), AHEAD);
        let sources = self.sources_beyond(base);
        let reader = self.reader.clone();
        let nodes = self.reader.nodes(sources, AHEAD).try_filter(move |(_, subtree)| {
            let is_wanted = after.is_none();
            after.take_if(|after| *after == subtree.node.hash);
            ready(is_wanted)
        });
        let nodes = nodes.map_ok(move |(source, subtree)| {
            let has_body = subtree.level == 0 && !source.slug.is_empty();
            Task::spawn(node(reader.clone(), subtree, has_body))
        });

        let last = self.root_keys().await?;
        let nodes = nodes.try_buffered(AHEAD).try_flatten();
        Ok(schemas.chain(nodes).chain(objects(repository, last, 2)).chain(tar::end()).boxed())
    }
}
