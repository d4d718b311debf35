//! Finding where a run of plain bytes ends, sixteen bytes at a time.

use wide::u8x16;

/// A kind of byte that ends a run.
trait End {
    fn is(byte: u8) -> bool;

    /// The same test on sixteen bytes, a bit for each.
    fn among(chunk: u8x16) -> u32;
}

struct Special;

// Flipping bit 1 moves the quote (0x22) to 0x20, just above the control characters.
impl End for Special {
    #[inline(always)]
    fn is(byte: u8) -> bool {
        byte ^ 2 <= 0x20 || byte == b'\\'
    }

    #[inline(always)]
    fn among(chunk: u8x16) -> u32 {
        let flipped = chunk ^ u8x16::splat(2);
        (flipped.min(u8x16::splat(0x20)).simd_eq(flipped) | chunk.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
    }
}

struct NonDigit;

impl End for NonDigit {
    #[inline(always)]
    fn is(byte: u8) -> bool {
        !byte.is_ascii_digit()
    }

    #[inline(always)]
    fn among(chunk: u8x16) -> u32 {
        let value = chunk - u8x16::splat(b'0');
        value.max(u8x16::splat(10)).simd_eq(value).to_bitmask()
    }
}

/// Most runs are short. The loop for the others is a call, so that it takes none of the caller's registers.
#[inline(always)]
fn find<E: End>(bytes: &[u8], from: usize) -> usize {
    match bytes
        .get(from..from + 16)
        .and_then(<[u8]>::as_array)
        .map(|chunk| E::among(u8x16::from_array(*chunk)))
    {
        Some(0) => find_far::<E>(bytes, from + 16),
        Some(hits) => from + hits.trailing_zeros() as usize,
        None => find_far::<E>(bytes, from),
    }
}

#[inline(never)]
fn find_far<E: End>(bytes: &[u8], mut at: usize) -> usize {
    for chunk in bytes[at..].as_chunks().0 {
        match E::among(u8x16::from_array(*chunk)) {
            0 => at += 16,
            hits => return at + hits.trailing_zeros() as usize,
        }
    }
    at + match bytes.last_chunk().map(|last| E::among(u8x16::from_array(*last))) {
        // It overlaps bytes that are already passed.
        Some(hits) => ((hits | 1 << 16) >> (16 + at - bytes.len())).trailing_zeros() as usize,
        None => bytes[at..].iter().take_while(|&&byte| !E::is(byte)).count(),
    }
}

/// The offset of the first quote, backslash or control character at or after `from`, or the length.
#[inline(always)]
pub(crate) fn next_special(bytes: &[u8], from: usize) -> usize {
    find::<Special>(bytes, from)
}

/// The offset of the first byte at or after `from` that is not a digit, or the length.
#[inline(always)]
pub(super) fn next_non_digit(bytes: &[u8], from: usize) -> usize {
    find::<NonDigit>(bytes, from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_byte_is_told_apart_at_any_place() {
        for (len, byte) in
            [1, 15, 16, 17, 31, 32, 35].into_iter().flat_map(|len| (0..=255).map(move |b| (len, b)))
        {
            for (place, from) in (0..len).flat_map(|place| [0, place, place + 1].map(|from| (place, from))) {
                let mut bytes = vec![b'7'; len];
                bytes[place] = byte;
                let expected = |is_end| if is_end && from <= place { place } else { len };
                assert_eq!(next_special(&bytes, from), expected(matches!(byte, ..0x20 | b'"' | b'\\')));
                assert_eq!(next_non_digit(&bytes, from), expected(!byte.is_ascii_digit()));
            }
        }
    }
}
