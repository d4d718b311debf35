//! The index of a body's members, kept in the gzip extra field of the first.
//!
//! The field holds one subfield, `UL`: a codec id, a flags byte (1: some line is a pointer), and for each
//! member its size (u32) and line count (u16), little-endian. A size counts a plain ten-byte header.

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};

use crate::gzip::HEADER;

/// Names the compressor, its level, the member rule and the out-of-line size together.
const CODEC: u8 = 1;
const FLAG_EXTRA: u8 = 4;
const ROW_BYTES: usize = 6;
/// The gzip header, the field's length, the subfield's id and length, the codec and the flags.
pub(super) const FIXED_BYTES: usize = HEADER.len() + 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Row {
    pub size: u32,
    pub lines: u16,
}

#[derive(Debug, Default)]
pub struct Index {
    pub(super) rows: Vec<Row>,
    pub(super) has_pointers: bool,
}

impl Index {
    pub fn append(&mut self, other: Self) {
        self.rows.extend(other.rows);
        self.has_pointers |= other.has_pointers;
    }

    fn fixed_part(rows: usize, has_pointers: bool) -> Vec<u8> {
        // A leaf has at most 8,192 entries, so its rows always fit the field.
        let len = (2 + ROW_BYTES * rows) as u16;
        let mut out =
            [&HEADER[..], &(len + 4).to_le_bytes(), b"UL", &len.to_le_bytes(), &[CODEC, has_pointers.into()]]
                .concat();
        out[3] = FLAG_EXTRA;
        out
    }

    /// The body: the members that this indexes, with the index in place of the first one's plain header.
    pub fn frame<E, S: Stream<Item = Result<Bytes, E>>>(
        &self,
        members: S,
    ) -> impl Stream<Item = Result<Bytes, E>> + use<E, S> {
        let mut skip = HEADER.len();
        let headless = members.map_ok(move |bytes| bytes.slice(std::mem::take(&mut skip)..));
        stream::iter([Ok(self.header().into())]).chain(headless)
    }

    fn header(&self) -> Vec<u8> {
        let mut out = Self::fixed_part(self.rows.len(), self.has_pointers);
        for row in &self.rows {
            out.extend_from_slice(&row.size.to_le_bytes());
            out.extend_from_slice(&row.lines.to_le_bytes());
        }
        out
    }

    /// The length of a header with this many rows.
    pub(super) fn len_of(rows: usize) -> usize {
        FIXED_BYTES + rows * ROW_BYTES
    }

    /// The length of the whole header, if a body that starts this way is of our codec.
    pub(super) fn header_len(start: &[u8]) -> Option<usize> {
        let fixed = start.first_chunk::<FIXED_BYTES>()?;
        let rows = usize::from(u16::from_le_bytes([fixed[14], fixed[15]])) / ROW_BYTES;
        let ours = (1..=8192).contains(&rows) && fixed[..] == Self::fixed_part(rows, fixed[17] == 1);
        ours.then_some(Self::len_of(rows))
    }

    /// Reads a header of the length that `header_len` gave.
    pub(super) fn parse(header: &[u8]) -> Self {
        let rows = header[FIXED_BYTES..].as_chunks::<ROW_BYTES>().0.iter();
        let rows = rows.map(|&[a, b, c, d, e, f]| Row {
            size: u32::from_le_bytes([a, b, c, d]),
            lines: u16::from_le_bytes([e, f]),
        });
        Self { rows: rows.collect(), has_pointers: header[FIXED_BYTES - 1] == 1 }
    }
}
