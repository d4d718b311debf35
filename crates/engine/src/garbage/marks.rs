//! The keys that were found reachable, in a fixed amount of memory.

use std::hash::{BuildHasher, RandomState};

/// 64 MiB. With 50 million reachable objects, one orphan in a hundred is taken for one of them.
const WORDS: usize = 8 << 20;
const PROBES: u64 = 5;

/// A Bloom filter. It can only err toward keeping an object, and each run errs on different ones.
pub(super) struct Marks {
    words: Vec<u64>,
    hasher: RandomState,
}

impl Marks {
    pub fn new() -> Self {
        Self { words: vec![0; WORDS], hasher: RandomState::new() }
    }

    fn places(&self, key: &str) -> impl Iterator<Item = (usize, u64)> + use<> {
        let hash = self.hasher.hash_one(key);
        let bits = (0..PROBES).map(move |probe| hash.wrapping_add(probe.wrapping_mul(hash >> 32 | 1)));
        bits.map(|bit| ((bit / 64) as usize % WORDS, 1 << (bit % 64)))
    }

    pub fn insert(&mut self, key: &str) {
        self.places(key).for_each(|(word, bit)| self.words[word] |= bit);
    }

    pub fn may_have(&self, key: &str) -> bool {
        self.places(key).all(|(word, bit)| self.words[word] & bit != 0)
    }
}
