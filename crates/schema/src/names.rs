//! A fixed table of strings, quick to search at any size.

use foldhash::HashMap;

/// Up to this many, comparing lengths rules out most entries faster than hashing would.
const FEW: usize = 16;

pub(crate) enum Names<T> {
    Few(Box<[(Box<str>, T)]>),
    Many(HashMap<Box<str>, T>),
}

impl<T> Names<T> {
    #[inline]
    pub fn get(&self, name: &str) -> Option<&T> {
        match self {
            Self::Few(entries) => entries.iter().find(|(key, _)| same(key, name)).map(|(_, value)| value),
            Self::Many(entries) => entries.get(name),
        }
    }
}

/// Equality, without the call to `memcmp` that would dominate for short names.
#[inline]
fn same(a: &str, b: &str) -> bool {
    fn ends<const N: usize>(text: &str) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (text.as_bytes().first_chunk(), text.as_bytes().last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            2..4 => ends::<2>(a) == ends(b),
            4..8 => ends::<4>(a) == ends(b),
            8..=16 => ends::<8>(a) == ends(b),
            _ => a == b,
        }
}

impl<K: Into<Box<str>>, T> FromIterator<(K, T)> for Names<T> {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(entries: I) -> Self {
        let entries: Vec<_> = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        if entries.len() <= FEW {
            Self::Few(entries.into())
        } else {
            Self::Many(entries.into_iter().collect())
        }
    }
}
