//! A block: consecutive changes of one type.
//!
//! It is a count, each change's fixed fields, the ids and lines, and a checksum. Only the ids and lines are ever
//! compressed, since nothing can be done with hashes. Numbers are little-endian.

use std::ops::Range;

use lz4_flex::block as lz4;
use serde::{Deserialize, Serialize};
use underlay_protocol::{FileHash, RecordHash, SetKind};
use underlay_repository::body::is_inline;
use underlay_store::{Error, Result};

use super::RunId;
use crate::{
    Key,
    batch::{Batch, Blob, Change, Extras, Head},
    staging::{seal, unseal},
};

/// A block closes once its changes weigh this much.
const BLOCK_WEIGHT: usize = 60 << 10;

const DELETE: u8 = 0;
const PUBLIC: u8 = 1;
const PRIVATE: u8 = 2;

/// How a block holds its ids and lines.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Packing {
    #[default]
    Lz4,
    Plain,
}

/// A line of a run's index.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Block {
    pub first: Key,
    pub last: Key,
    pub changes: u64,
    pub bytes: u64,
    pub at: Range<u64>,
    #[serde(default)]
    pub packing: Packing,
}

impl Block {
    /// Encodes sorted changes onto `out`, as many blocks as they need.
    pub fn encode_all<'a>(
        changes: impl Iterator<Item = Change<'a>>,
        packing: Packing,
        out: &mut Vec<u8>,
    ) -> Vec<Self> {
        let mut changes = changes.peekable();
        let (mut blocks, mut texts, mut joined, mut compressed) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        while let Some(&first) = changes.peek() {
            let start = out.len();
            out.extend_from_slice(&[0; 4]);
            let (mut last, mut count, mut bytes, mut weight) = (first, 0u32, 0, 0);
            while let Some(change) =
                changes.next_if(|next| weight < BLOCK_WEIGHT && next.head.ordinal == first.head.ordinal)
            {
                encode_fields(change, out);
                texts.push(change.text.as_bytes());
                // Large records count too, so that the planner can cut between them.
                weight += change.weight() + change.blob().map_or(0, |_| 1024);
                (last, count, bytes) = (change, count + 1, bytes + u64::from(change.head.size));
            }
            out[start..start + 4].copy_from_slice(&count.to_le_bytes());
            if packing == Packing::Plain {
                texts.drain(..).for_each(|text| out.extend_from_slice(text));
            } else {
                joined.clear();
                texts.drain(..).for_each(|text| joined.extend_from_slice(text));
                compressed.resize(compressed.len().max(lz4::get_maximum_output_size(joined.len())), 0);
                let len = lz4::compress_into(&joined, &mut compressed).expect("the maximum is enough room");
                out.extend_from_slice(&compressed[..len]);
            }
            seal(out, start);
            blocks.push(Self {
                first: first.key(),
                last: last.key(),
                changes: count.into(),
                bytes,
                at: start as u64..out.len() as u64,
                packing,
            });
        }
        blocks
    }

    /// Replaces the content of `batch` with this block's changes.
    pub fn decode(&self, key: &str, stored: &[u8], batch: &mut Batch) -> Result<()> {
        decode(self.first.0, self.packing, unseal(key, stored)?, batch)
            .ok_or_else(|| Error::damaged(key, "a block is malformed"))
    }
}

#[inline]
fn encode_fields(change: Change<'_>, out: &mut Vec<u8>) {
    let Head { set, zeros, size, hash, .. } = change.head;
    let [low, high] = (change.id.len() as u16).to_le_bytes();
    let kind = set.map_or(DELETE, |set| if set == SetKind::Public { PUBLIC } else { PRIVATE });
    out.extend_from_slice(&[kind, *zeros, low, high]);
    if set.is_none() {
        return;
    }
    out.extend_from_slice(&size.to_le_bytes());
    out.extend_from_slice(&hash.0);
    out.extend_from_slice(&(change.files().len() as u32).to_le_bytes());
    change.files().iter().for_each(|file| out.extend_from_slice(&file.0));
    if let Some(Blob { run, offset, len }) = change.blob() {
        out.extend_from_slice(&run.0.to_le_bytes());
        out.extend_from_slice(&offset.to_le_bytes());
        out.extend_from_slice(&len.to_le_bytes());
    }
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (taken, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*taken)
}

fn decode(ordinal: u32, packing: Packing, mut bytes: &[u8], batch: &mut Batch) -> Option<()> {
    let bytes = &mut bytes;
    let mut text = std::mem::take(&mut batch.text);
    batch.clear();
    let mut text_len = 0;
    for _ in 0..u32::from_le_bytes(take(bytes)?) {
        let [kind, zeros, low, high] = take(bytes)?;
        let (mut head, mut extras) = (Head::delete(ordinal), None);
        if kind != DELETE {
            let (size, hash) = (u32::from_le_bytes(take(bytes)?), RecordHash(take(bytes)?));
            head = Head { ordinal, set: Some(SetKind::of(kind == PRIVATE)), zeros, size, hash };
            let files = u32::from_le_bytes(take(bytes)?);
            if files > 0 || !is_inline(size.into()) {
                extras = Some(decode_extras(bytes, files, size)?);
            }
        }
        let id_len = usize::from(u16::from_le_bytes([low, high]));
        batch.adopt(head, text_len, id_len, extras);
        text_len += id_len + head.line_len();
    }
    batch.text = if packing == Packing::Plain {
        text.clear();
        text + simdutf8::basic::from_utf8(bytes).ok().filter(|plain| plain.len() == text_len)?
    } else {
        let mut text = text.into_bytes();
        text.resize(text_len, 0);
        lz4::decompress_into(bytes, &mut text).ok().filter(|&len| len == text_len)?;
        String::from_utf8(text).ok()?
    };
    Some(())
}

fn decode_extras(bytes: &mut &[u8], files: u32, size: u32) -> Option<Extras> {
    let mut extras =
        Extras { files: (0..files).map(|_| take(bytes).map(FileHash)).collect::<Option<_>>()?, blob: None };
    if !is_inline(size.into()) {
        let (run, offset) = (RunId(u64::from_le_bytes(take(bytes)?)), u64::from_le_bytes(take(bytes)?));
        extras.blob = Some(Blob { run, offset, len: u32::from_le_bytes(take(bytes)?) });
    }
    Some(extras)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_names_no_packing_is_under_lz4() {
        let row = r#"{"first":[0,"a"],"last":[0,"b"],"changes":2,"bytes":80,"at":{"start":0,"end":150}}"#;
        assert_eq!(serde_json::from_str::<Block>(row).unwrap().packing, Packing::Lz4);
    }
}
