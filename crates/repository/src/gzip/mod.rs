//! Whole-buffer gzip. The bytes written depend on the input alone.

mod huffman;
mod leaf;
mod stream;

use std::{
    cell::RefCell,
    io::{self, Read},
};

pub use leaf::deflate_leaf;
use libdeflater::{CompressionLvl, Compressor, Decompressor};
pub use stream::deflate_stream;

/// A member's header: no flags, no time, no operating system.
pub(crate) const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

thread_local! {
    static COMPRESSOR: RefCell<Compressor> = RefCell::new(Compressor::new(CompressionLvl::new(1).expect("a valid level")));
    static DECOMPRESSOR: RefCell<Decompressor> = RefCell::new(Decompressor::new());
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

/// The faster way, which works only if `stored` is exactly one member, of `len` bytes of text.
fn inflate_member(stored: &[u8], len: usize) -> Option<Vec<u8>> {
    let mut text = vec![0; len];
    let written =
        DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.gzip_decompress(stored, &mut text));
    // libdeflate stops after one member without saying where. It met this size there.
    let size = (len as u32).to_le_bytes();
    let is_whole = memchr::memmem::find(stored, &size).is_some_and(|at| at + size.len() == stored.len());
    (written == Ok(len) && is_whole).then_some(text)
}

/// The text of one or more members, which may be at most `limit` bytes.
pub fn inflate(stored: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    // The last member's stated size is only a hint, and deflate cannot expand more than about a thousandfold.
    let stated = stored.last_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
    let likely = stated.min(limit).min(stored.len() * 1032);
    if let Some(text) = inflate_member(stored, likely) {
        return Ok(text);
    }
    let mut text = Vec::with_capacity(likely + 512);
    flate2::bufread::MultiGzDecoder::new(stored).take(limit as u64 + 1).read_to_end(&mut text)?;
    if text.len() > limit {
        Err(io::Error::other(format!("it inflates to more than {limit} bytes")))
    } else {
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_after_the_first_member_is_overlooked() {
        let member = deflate(b"text");
        assert_eq!(inflate(&member, 4).unwrap(), b"text");
        assert_eq!(inflate(&member.repeat(2), 8).unwrap(), b"texttext");
        assert!(inflate(&[&member[..], b"junk", &member[member.len() - 8..]].concat(), 8).is_err());
        assert!(inflate(&member, 3).is_err());
    }
}
