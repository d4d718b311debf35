//! Gzipping a stream on every core.

use futures::{StreamExt, TryStreamExt, stream};
use underlay_store::ByteStream;

use crate::task::compute;

const MEMBER_BYTES: usize = 1 << 20;
const MEMBERS_AHEAD: usize = 4;

/// The same bytes as gzip members, which every gzip reader takes for one stream.
pub fn deflate_stream(bytes: ByteStream) -> ByteStream {
    let texts = stream::try_unfold(bytes.fuse(), |mut bytes| async move {
        let mut text = Vec::new();
        while text.len() < MEMBER_BYTES
            && let Some(piece) = bytes.try_next().await?
        {
            text.extend_from_slice(&piece);
        }
        Ok((!text.is_empty()).then_some((text, bytes)))
    });
    let member =
        |text: Vec<u8>| async { Ok(compute(text.len(), move || super::deflate(&text)).await.into()) };
    texts.map_ok(member).try_buffered(MEMBERS_AHEAD).boxed()
}
