//! The only ways for an object from outside to enter a repository: each is checked, then written.

use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use underlay_protocol::NodeHash;
use underlay_store::INTERNAL;

use crate::{
    Result,
    body::Input,
    keys::{self, Packed},
    objects::{decode_private_set, decode_record, decode_root},
    task::offload,
    verify::{Checked, Checker, check_schema},
};

impl Checker {
    /// A body's leaf and out-of-line records must be in the store.
    pub(crate) async fn admit(&self, object: Packed, key: &str, stored: Bytes) -> Result<()> {
        match object {
            Packed::Body(leaf) => return self.admit_leaf(leaf, None, stored).await,
            Packed::Node(hash) => drop(self.load(hash, Some(stored.clone())).await?),
            Packed::Record(hash) => {
                let (key, stored) = (key.to_owned(), stored.clone());
                offload(move || decode_record(&key, &stored, hash).map(drop)).await?;
            }
            Packed::Schema(hash) => drop(check_schema(&stored, hash)?),
            Packed::PrivateSet(commitment) => drop(decode_private_set(&stored, commitment)?),
            Packed::Root(hash) => drop(decode_root(&stored, hash)?),
        }
        self.repository.store().put(key, stored).await
    }

    /// A body, and its leaf unless that is in the store.
    pub(super) async fn admit_leaf(&self, hash: NodeHash, node: Option<Bytes>, body: Bytes) -> Result<()> {
        let input = Input::new(stream::iter([Ok(body.clone())]).boxed());
        let facts = self.check_leaf(hash, self.load(hash, node.clone()).await?, Some(input)).await?;
        let (store, node_key, body_key) = (self.repository.store(), keys::node(&hash), keys::body(&hash));
        let put_node = async {
            let Some(node) = node else { return Ok(()) };
            store.put(&node_key, node).await
        };
        futures::try_join!(put_node, store.put(&body_key, body))?;
        self.remember(facts);
        Ok(())
    }

    /// A body of any length, which waits outside the layout while it is checked.
    pub(crate) async fn admit_long_body(
        &self,
        hash: NodeHash,
        body: BoxStream<'_, Result<Bytes>>,
    ) -> Checked<()> {
        let (store, area) = (self.repository.store(), format!("{INTERNAL}incoming/{hash}/"));
        let waiting = format!("{area}body");
        let admitted = async {
            store.put_stream(&waiting, body).await?;
            let (leaf, input) =
                (self.load(hash, None).await?, Input::open(&self.repository, &waiting, None).await?);
            let facts = self.check_leaf(hash, leaf, Some(input)).await?;
            store.put_stream(&keys::body(&hash), store.read(&waiting, None).await?).await?;
            self.remember(facts);
            Checked::Ok(())
        };
        admitted.await.and(store.delete_under(&area).await.map_err(Into::into))
    }
}
