//! Deflate for leaf nodes.
//!
//! A leaf is mostly hashes, in which a search for matches finds nothing. The one match worth having is at the
//! joint of two entries: the end of a size and the start of a key, which repeat from the joint before.

use underlay_protocol::tree::Leaf;

use super::{
    HEADER, append_trailer,
    huffman::{self, BitWriter, Code},
};

const END_OF_BLOCK: usize = 256;
/// Four literals then fit one write.
const MAX_LITERAL_BITS: u8 = 14;

struct Match {
    at: usize,
    len: usize,
    distance: usize,
}

/// A length or distance as deflate spells it: a symbol, then extra bits.
struct Spelled {
    symbol: usize,
    extra: u64,
    extra_len: u32,
}

/// Symbols come in groups of `2^group_bits`, each group with one more extra bit than the one before.
fn spell(value: usize, group_bits: u32) -> Spelled {
    let extra_len = (value | 1).ilog2().saturating_sub(group_bits);
    let symbol = ((extra_len as usize) << group_bits) + (value >> extra_len);
    Spelled { symbol, extra: value as u64 & ((1 << extra_len) - 1), extra_len }
}

impl Match {
    fn spelled(&self) -> (Spelled, Spelled) {
        let length = spell(self.len - 3, 2);
        (Spelled { symbol: length.symbol + END_OF_BLOCK + 1, ..length }, spell(self.distance - 1, 1))
    }
}

fn find_matches(text: &[u8], joints: impl Iterator<Item = usize>) -> Vec<Match> {
    let mut matches = Vec::with_capacity(joints.size_hint().0);
    let (mut previous, mut covered) = (0, 0);
    for joint in joints {
        let distance = joint - std::mem::replace(&mut previous, joint);
        if joint < covered || !(1..=32768).contains(&distance) {
            continue;
        }
        let same = |at: &usize| text[*at] == text[*at - distance];
        let mut at = joint - (covered.max(distance)..joint).rev().take_while(same).count();
        let end = joint + (joint..text.len()).take_while(same).count();
        while end - at >= 3 {
            // 258 is allowed too, but has a spelling of its own.
            let len = (end - at).min(257);
            matches.push(Match { at, len, distance });
            at += len;
            covered = at;
        }
    }
    matches
}

/// The literal text before each match, and after the last.
fn stretches<'a>(
    text: &'a [u8],
    matches: &'a [Match],
) -> impl Iterator<Item = (&'a [u8], Option<&'a Match>)> {
    let mut from = 0;
    matches.iter().map(Some).chain([None]).map(move |found| {
        let (until, next) = found.map_or((text.len(), 0), |found| (found.at, found.at + found.len));
        (&text[std::mem::replace(&mut from, next)..until], found)
    })
}

/// The codes for symbols and for distances, and the most bytes that the text takes in them.
fn choose_codes(text: &[u8], matches: &[Match]) -> ([Code; 286], [Code; 30], usize) {
    // Four tables, so that a run of one digit does not wait on one counter.
    let mut bytes = [[0u32; 256]; 4];
    let (mut symbols, mut distances) = ([0u32; 286], [0u32; 30]);
    for (literals, found) in stretches(text, matches) {
        let (quads, rest) = literals.as_chunks::<4>();
        for quad in quads {
            (0..4).for_each(|lane| bytes[lane][usize::from(quad[lane])] += 1);
        }
        rest.iter().for_each(|&byte| bytes[0][usize::from(byte)] += 1);
        if let Some((length, distance)) = found.map(Match::spelled) {
            symbols[length.symbol] += 1;
            distances[distance.symbol] += 1;
        }
    }
    (0..256).for_each(|byte| symbols[byte] = bytes.iter().map(|lane| lane[byte]).sum());
    symbols[END_OF_BLOCK] = 1;
    let codes = huffman::build(symbols, MAX_LITERAL_BITS);
    let bits: usize =
        symbols.iter().zip(codes).map(|(&count, code)| count as usize * usize::from(code.len)).sum();
    // Beyond its symbol, a match takes at most 33 bits.
    (codes, huffman::build(distances, 15), (bits + 33 * matches.len()) / 8)
}

/// Starts the one, final block and states its codes.
fn write_block_header(bits: &mut BitWriter<'_>, symbols: &[Code; 286], distances: &[Code; 30]) {
    const ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];
    let lengths = || symbols.iter().chain(distances).map(|code| usize::from(code.len));
    let mut counts = [0; 19];
    lengths().for_each(|len| counts[len] += 1);
    let codes = huffman::build(counts, 7);
    for (value, len) in [(1, 1), (2, 2), (286 - 257, 5), (30 - 1, 5), (19 - 4, 4)] {
        bits.write(value, len);
    }
    ORDER.iter().for_each(|&len| bits.write(codes[len].len.into(), 3));
    lengths().for_each(|len| bits.write_code(codes[len]));
}

/// One gzip member holding `text`. Any increasing `joints` inside the text give a correct result.
fn deflate_at_joints(text: &[u8], joints: impl Iterator<Item = usize>) -> Vec<u8> {
    let matches = find_matches(text, joints);
    let (symbols, distances, coded_bytes) = choose_codes(text, &matches);
    let mut out = vec![0; coded_bytes + 512];
    out[..HEADER.len()].copy_from_slice(&HEADER);
    let mut bits = BitWriter::new(&mut out[HEADER.len()..]);
    write_block_header(&mut bits, &symbols, &distances);
    for (literals, found) in stretches(text, &matches) {
        let (quads, rest) = literals.as_chunks::<4>();
        for quad in quads {
            let (packed, len) = quad.iter().fold((0, 0), |(packed, len), &byte| {
                let code = symbols[usize::from(byte)];
                (packed | u64::from(code.bits) << len, len + u32::from(code.len))
            });
            bits.write(packed, len);
        }
        rest.iter().for_each(|&byte| bits.write_code(symbols[usize::from(byte)]));
        if let Some((length, distance)) = found.map(Match::spelled) {
            for (code, spelled) in [(symbols[length.symbol], length), (distances[distance.symbol], distance)]
            {
                bits.write(
                    u64::from(code.bits) | spelled.extra << code.len,
                    u32::from(code.len) + spelled.extra_len,
                );
            }
        }
    }
    bits.write_code(symbols[END_OF_BLOCK]);
    let len = HEADER.len() + bits.finish();
    out.truncate(len);
    append_trailer(text, &mut out);
    out
}

pub fn deflate_leaf(leaf: &Leaf) -> Vec<u8> {
    deflate_at_joints(leaf.text().as_bytes(), leaf.entry_offsets())
}

#[cfg(test)]
mod tests {
    use underlay_protocol::{RecordHash, tree::LeafBuilder};

    use super::*;
    use crate::gzip::deflate;

    fn inflate(stored: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        std::io::Read::read_to_end(&mut flate2::bufread::GzDecoder::new(stored), &mut text).unwrap();
        assert_eq!(crate::gzip::inflate(stored, text.len()).unwrap(), text);
        text
    }

    #[test]
    fn any_text_and_joints_round_trip_through_flate2() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..400 {
            let len = [0, 1, 5, 300, 3000, 90_000][rng.usize(..6)];
            let (period, noise) = (rng.usize(1..600), rng.u32(1..400));
            let mut text: Vec<u8> = Vec::new();
            for at in 0..len {
                // Counts that halve from one symbol to the next make the longest codes.
                let fresh = if noise % 2 == 0 { rng.u8(..) } else { rng.u64(..).trailing_zeros() as u8 };
                text.push(if at >= period && rng.u32(..noise) > 0 { text[at - period] } else { fresh });
            }
            let step = [period, 1, 40_000, period * 50][rng.usize(..4)];
            let compressed = deflate_at_joints(&text, (0..len).step_by(step));
            assert_eq!(inflate(&compressed), text);
        }
    }

    #[test]
    fn a_leaf_comes_out_smaller_than_with_a_general_search() {
        let mut builder = LeafBuilder::default();
        for n in 0..1000u32 {
            builder.push(
                &format!("item-{:07}", n * 37),
                Some(&RecordHash::of(&n.to_le_bytes())),
                150 + u64::from(n % 90),
            );
        }
        let leaf = builder.take().unwrap();
        let compressed = deflate_leaf(&leaf);
        assert_eq!(inflate(&compressed), leaf.text().as_bytes());
        assert!(compressed.len() < deflate(leaf.text().as_bytes()).len());
    }
}
