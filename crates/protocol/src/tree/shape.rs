//! The boundary rule: where a node closes.

use crate::hash::sha256;

/// `tz(key)`: the trailing zero bits in the first eight bytes of the key's SHA-256.
#[inline]
pub fn trailing_zeros(key: &str) -> u8 {
    let digest = sha256(key.as_bytes());
    u64::from_be_bytes(std::array::from_fn(|index| digest[index])).trailing_zeros() as u8
}

/// The numbers in the boundary rule. Tests shrink them so that a few keys make a deep tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub leaf_bits: u8,
    pub level_bits: u8,
    pub max_entries: usize,
    pub max_children: usize,
}

impl Shape {
    pub const V2: Self = Self { leaf_bits: 10, level_bits: 6, max_entries: 8192, max_children: 1024 };

    /// Whether a key with these trailing zeros closes a node of `level` wherever it stands.
    #[inline]
    pub fn is_natural(&self, level: u8, zeros: u8) -> bool {
        u32::from(zeros) >= u32::from(self.leaf_bits) + u32::from(self.level_bits) * u32::from(level)
    }

    /// Whether a node of `level` that holds `len` items, the last with these trailing zeros, closes by rule.
    #[inline]
    pub fn closes(&self, level: u8, zeros: u8, len: usize) -> bool {
        self.is_natural(level, zeros) || len >= if level == 0 { self.max_entries } else { self.max_children }
    }
}
