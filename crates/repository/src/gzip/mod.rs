//! Whole-buffer gzip. The bytes written depend on the input alone.

mod huffman;
mod leaf;
mod stream;

use std::{
    cell::RefCell,
    io::{self, Read},
};

pub use leaf::deflate_leaf;
use libdeflater::{CompressionLvl, Compressor};
pub use stream::deflate_stream;

/// A member's header: no flags, no time, no operating system.
pub(crate) const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

thread_local! {
    static COMPRESSOR: RefCell<Compressor> = RefCell::new(Compressor::new(CompressionLvl::new(1).expect("a valid level")));
}

fn append_trailer(text: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&crc32fast::hash(text).to_le_bytes());
    out.extend_from_slice(&(text.len() as u32).to_le_bytes());
}

/// Appends one member holding `text`.
pub fn append_member(text: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&HEADER);
    COMPRESSOR.with_borrow_mut(|compressor| {
        let start = out.len();
        out.resize(start + compressor.deflate_compress_bound(text.len()), 0);
        let len = compressor.deflate_compress(text, &mut out[start..]).expect("the bound is enough room");
        out.truncate(start + len);
    });
    append_trailer(text, out);
}

pub fn deflate(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    append_member(text, &mut out);
    out
}

/// The text of one or more members, which may be at most `limit` bytes.
pub fn inflate(stored: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    // The last member's stated size is only a hint, and deflate cannot expand more than about a thousandfold.
    let stated = stored.last_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
    let mut text = Vec::with_capacity(stated.min(limit).min(stored.len() * 1032) + 512);
    flate2::bufread::MultiGzDecoder::new(stored).take(limit as u64 + 1).read_to_end(&mut text)?;
    if text.len() > limit {
        Err(io::Error::other(format!("it inflates to more than {limit} bytes")))
    } else {
        Ok(text)
    }
}
