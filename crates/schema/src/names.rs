//! A fixed table of strings, quick to search at any size.

use foldhash::HashMap;

/// Up to this many, a name's ends pick it out faster than a full hash would. At worst all are compared.
const FEW: usize = 32;
const SLOTS_EACH: usize = 8;

pub(crate) enum Names<T> {
    /// An entry's index is in the first slot, from its own on, that was free. A free slot's is out of range.
    Few {
        entries: Box<[(Ends, Box<str>, T)]>,
        slots: Box<[u8]>,
    },
    Many(HashMap<Box<str>, T>),
}

/// A name's length and its first and last bytes. For most names that is all there is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ends(usize, u64, u64);

impl Ends {
    const COVERED_BYTES: usize = 16;

    #[inline(always)]
    fn of(name: &str) -> Self {
        let (bytes, len) = (name.as_bytes(), name.len());
        if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            Self(len, u64::from_le_bytes(*first), u64::from_le_bytes(*last))
        } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            Self(len, u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into())
        } else {
            Self(len, bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0)
        }
    }

    #[inline(always)]
    fn slot(self) -> usize {
        ((self.1 ^ self.2.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize
    }
}

impl<T> Names<T> {
    #[inline(always)]
    pub fn get(&self, name: &str) -> Option<&T> {
        let (entries, slots) = match self {
            Self::Few { entries, slots } => (entries, slots),
            Self::Many(entries) => return entries.get(name),
        };
        let wanted = Ends::of(name);
        let mut slot = wanted.slot();
        loop {
            let (ends, key, value) = entries.get(usize::from(slots[slot & (slots.len() - 1)]))?;
            if *ends == wanted && (name.len() <= Ends::COVERED_BYTES || **key == *name) {
                return Some(value);
            }
            slot += 1;
        }
    }
}

impl<K: Into<Box<str>>, T> FromIterator<(K, T)> for Names<T> {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(entries: I) -> Self {
        let entries: Vec<(Box<str>, T)> =
            entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        if entries.len() > FEW {
            return Self::Many(entries.into_iter().collect());
        }
        let entries: Box<[_]> =
            entries.into_iter().map(|(key, value)| (Ends::of(&key), key, value)).collect();
        let mut slots = vec![u8::MAX; (SLOTS_EACH * entries.len()).next_power_of_two()];
        let mask = slots.len() - 1;
        for (index, (ends, ..)) in (0..).zip(&entries) {
            let mut slot = ends.slot();
            while slots[slot & mask] != u8::MAX {
                slot += 1;
            }
            slots[slot & mask] = index;
        }
        Self::Few { entries, slots: slots.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_any_one_byte_are_told_apart() {
        for (len, place) in (1..20).flat_map(|len| (0..len).map(move |place| (len, place))) {
            let name = |number: usize| {
                String::from_iter(
                    (0..len).map(|at| if at == place { char::from(b'0' + number as u8) } else { 'x' }),
                )
            };
            for count in [0, 1, FEW, FEW + 1] {
                let names: Names<_> = (0..count).map(|number| (name(number), number)).collect();
                for number in 0..FEW + 2 {
                    assert_eq!(names.get(&name(number)), (number < count).then_some(&number));
                }
                assert_eq!([names.get(""), names.get(&(name(0) + "x"))], [None; 2]);
            }
        }
    }
}
