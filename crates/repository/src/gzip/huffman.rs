//! Huffman codes and bit packing, as RFC 1951 lays them out.

use std::{cmp::Reverse, collections::BinaryHeap};

/// A symbol's bits, already reversed for writing, and how many there are.
#[derive(Clone, Copy, Default)]
pub(super) struct Code {
    pub bits: u16,
    pub len: u8,
}

/// A complete canonical code, at most `max_len` bits long, for the symbols whose count is not zero.
pub(super) fn build<const N: usize>(mut counts: [u32; N], max_len: u8) -> [Code; N] {
    // A complete code has two symbols at least.
    for symbol in 0..2 {
        if counts.iter().filter(|&&count| count > 0).count() < 2 {
            counts[symbol] = counts[symbol].max(1);
        }
    }
    let mut floor = 1;
    let lengths = loop {
        let lengths = depths(&counts.map(|count| if count > 0 { count.max(floor) } else { 0 }));
        if lengths.iter().all(|&len| len <= max_len) {
            break lengths;
        }
        // Treating rare symbols as commoner flattens the tree.
        floor *= 4;
    };
    let mut next = [0u16; 17];
    for &len in lengths.iter().filter(|&&len| len > 0) {
        next[usize::from(len) + 1] += 1;
    }
    for len in 2..16 {
        next[len] = (next[len] + next[len - 1]) << 1;
    }
    lengths.map(|len| {
        if len == 0 {
            return Code::default();
        }
        let code = next[usize::from(len)];
        next[usize::from(len)] += 1;
        Code { bits: code.reverse_bits() >> (16 - len), len }
    })
}

fn depths<const N: usize>(counts: &[u32; N]) -> [u8; N] {
    let used = counts.iter().enumerate().filter(|(_, count)| **count > 0);
    let mut heap: BinaryHeap<_> = used.map(|(symbol, &count)| Reverse((u64::from(count), symbol))).collect();
    let mut parents = vec![None; N];
    while let (Some(Reverse(a)), Some(Reverse(b))) = (heap.pop(), heap.pop()) {
        let parent = parents.len();
        (parents[a.1], parents[b.1]) = (Some(parent), Some(parent));
        parents.push(None);
        heap.push(Reverse((a.0 + b.0, parent)));
    }
    std::array::from_fn(|symbol| std::iter::successors(parents[symbol], |&node| parents[node]).count() as u8)
}

/// Packs bits, lowest first, into a buffer that has eight bytes to spare.
pub(super) struct BitWriter<'a> {
    out: &'a mut [u8],
    at: usize,
    held: u64,
    held_len: u32,
}

impl<'a> BitWriter<'a> {
    pub fn new(out: &'a mut [u8]) -> Self {
        Self { out, at: 0, held: 0, held_len: 0 }
    }

    /// Writes at most 56 bits.
    #[inline(always)]
    pub fn write(&mut self, bits: u64, len: u32) {
        self.held |= bits << self.held_len;
        self.held_len += len;
        self.out[self.at..self.at + 8].copy_from_slice(&self.held.to_le_bytes());
        self.at += self.held_len as usize / 8;
        self.held >>= self.held_len & !7;
        self.held_len %= 8;
    }

    #[inline(always)]
    pub fn write_code(&mut self, code: Code) {
        self.write(code.bits.into(), code.len.into());
    }

    /// The number of bytes used.
    pub fn finish(self) -> usize {
        self.at + usize::from(self.held_len > 0)
    }
}
