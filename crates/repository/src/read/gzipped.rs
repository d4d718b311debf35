//! The public records as gzip, made of the members that are already stored.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use underlay_protocol::{SetKind, record::MAX_RECORD_BYTES};
use underlay_store::ByteStream;

use super::{AHEAD, Batch, Hidden, Selection, View, walk::Source};
use crate::{
    Result, Subtree,
    body::{RawBody, is_inline},
    gzip, keys,
    task::{Task, compute},
};

impl View {
    /// The canonical lines of the public set, or of one of its types.
    pub fn gzipped(&self, slug: Option<String>) -> ByteStream {
        let view = self.clone();
        let leaves =
            self.reader.leaves(self.sources(SetKind::Public, &Selection { slug, after: None }), AHEAD);
        let bodies =
            leaves.map_ok(move |(source, leaf)| Task::spawn(view.clone().gzipped_leaf(source, leaf)));
        // Even with no records there is a member, since an empty file is not gzip.
        bodies.try_buffered(AHEAD).try_flatten().chain(stream::iter([Ok(gzip::deflate(b"").into())])).boxed()
    }

    async fn gzipped_leaf(self, source: Arc<Source>, subtree: Subtree) -> Result<ByteStream> {
        if !self.hidden.any_in(&subtree)
            && let Some(body) = RawBody::open(&self.reader.repository, &subtree.node).await?
            && !body.has_pointers
        {
            return Ok(body.bytes);
        }
        let leaf = self.reader.leaf(&subtree).await?;
        let entries = 0..leaf.count();
        let rest = Batch { slug: source.slug.clone(), set: source.set, leaf, entries, text: Bytes::new() };
        let members = stream::try_unfold((rest, self.hidden), |(mut rest, hidden)| async move {
            if rest.is_empty() {
                return Ok(None);
            }
            Ok(Some((next_members(&mut rest, &hidden).await?, (rest, hidden))))
        });
        Ok(members.boxed())
    }
}

/// Takes some entries off a leaf. Only lines that share a member with a pointer or a hidden record are
/// compressed again.
async fn next_members(rest: &mut Batch, hidden: &Hidden) -> Result<Bytes> {
    let first = rest.entries.start;
    let member = rest.leaf.member(first).await?;
    let is_shown = |entry| !hidden.contains(&rest.slug, &rest.leaf.key(entry));
    if let Some(stored) = member.stored()
        && member.entries().all(|entry| is_shown(entry) && is_inline(rest.leaf.size(entry)))
    {
        rest.advance(member.entries().len());
        return Ok(stored.clone());
    }
    if member.stored().is_some() && is_shown(first) && !is_inline(rest.leaf.size(first)) {
        let key = keys::record(&rest.first().hash());
        let record = rest.leaf.repository().store().get(&key, 2 * MAX_RECORD_BYTES).await?;
        rest.advance(1);
        return Ok([&record[..], &gzip::deflate(b"\n")].concat().into());
    }
    let mut text = Vec::new();
    for item in hidden.split(rest.fetch().await?).iter().flat_map(Batch::items) {
        text.extend_from_slice(item.text);
        text.push(b'\n');
    }
    Ok(compute(text.len(), move || gzip::deflate(&text)).await.into())
}
