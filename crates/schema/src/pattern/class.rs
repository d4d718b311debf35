//! Sets of characters.

use std::sync::Arc;

use super::property::{Ranges, holds, in_any_case};

pub(crate) const LINE_ENDS: [char; 4] = ['\n', '\r', '\u{2028}', '\u{2029}'];

/// What `\s` matches.
pub(crate) const SPACES: &Ranges = &[
    (0x09, 0x0d),
    (0x20, 0x20),
    (0xa0, 0xa0),
    (0x1680, 0x1680),
    (0x2000, 0x200a),
    (0x2028, 0x2029),
    (0x202f, 0x202f),
    (0x205f, 0x205f),
    (0x3000, 0x3000),
    (0xfeff, 0xfeff),
];

/// What `\w` matches. The last two only count when case is ignored, as they fold to `s` and `k`.
const WORD: &Ranges =
    &[(0x30, 0x39), (0x41, 0x5a), (0x5f, 0x5f), (0x61, 0x7a), (0x17f, 0x17f), (0x212a, 0x212a)];

pub(super) fn word(ignore_case: bool) -> &'static Ranges {
    if ignore_case { WORD } else { &WORD[..4] }
}

/// The steps that finding a character's other cases costs.
pub(super) const FOLD_COST: usize = 16;

/// What an escape such as `\d` or `\p{L}` names.
#[derive(Clone)]
pub(super) enum Named {
    Digit,
    Space,
    Word,
    Property(Arc<Ranges>),
}

/// Named sets are shared rather than merged, so a class takes memory in proportion to its source.
#[derive(Default)]
pub(super) struct Class {
    /// The verdict for each ASCII character, unless case is ignored.
    ascii: u128,
    ranges: Vec<(u32, u32)>,
    /// Each with whether it is inverted.
    named: Vec<(Named, bool)>,
    inverted: bool,
    pub ignore_case: bool,
}

impl Class {
    pub fn new(inverted: bool, ignore_case: bool) -> Self {
        Self { ascii: if inverted { u128::MAX } else { 0 }, inverted, ignore_case, ..Self::default() }
    }

    pub fn add_range(&mut self, first: u32, last: u32) {
        self.add_ascii(ascii_bits(&[(first, last)]));
        self.ranges.push((first, last));
    }

    pub fn add_named(&mut self, named: Named, inverted: bool) {
        let bits = ascii_bits(self.ranges_of(&named));
        self.add_ascii(if inverted { !bits } else { bits });
        self.named.push((named, inverted));
    }

    fn add_ascii(&mut self, bits: u128) {
        self.ascii = if self.inverted { self.ascii & !bits } else { self.ascii | bits };
    }

    fn ranges_of<'a>(&self, named: &'a Named) -> &'a Ranges {
        match named {
            Named::Digit => &WORD[..1],
            Named::Space => SPACES,
            Named::Word => word(self.ignore_case),
            Named::Property(ranges) => ranges,
        }
    }

    /// Every range whose ends can change the verdict.
    pub fn ranges(&self) -> impl Iterator<Item = &(u32, u32)> {
        self.ranges.iter().chain(self.named.iter().flat_map(|(named, _)| self.ranges_of(named)))
    }

    /// The steps that `contains` takes beyond the first.
    #[inline]
    pub fn cost(&self, character: char) -> usize {
        let search = self.ranges.len() / 8 + 2 * self.named.len();
        match (self.ignore_case, character.is_ascii()) {
            (true, _) => FOLD_COST + 4 * search,
            (false, true) => 0,
            (false, false) => search,
        }
    }

    #[inline]
    pub fn contains(&self, character: char) -> bool {
        let is_listed = |character: char| {
            let point = u32::from(character);
            self.ranges.iter().any(|&(first, last)| (first..=last).contains(&point))
                || self.named.iter().any(|(named, inverted)| holds(self.ranges_of(named), point) != *inverted)
        };
        match (self.ignore_case, character.is_ascii()) {
            (true, _) => in_any_case(character, is_listed) != self.inverted,
            (false, true) => self.ascii >> u32::from(character) & 1 == 1,
            (false, false) => is_listed(character) != self.inverted,
        }
    }
}

fn ascii_bits(ranges: &Ranges) -> u128 {
    let ascii = ranges.iter().take_while(|(first, _)| *first < 128);
    ascii.fold(0, |bits, &(first, last)| bits | u128::MAX << first & u128::MAX >> (127 - last.min(127)))
}
