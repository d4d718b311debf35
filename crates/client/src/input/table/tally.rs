//! What the cells of one column could be.

use super::{
    number::{self, Reading},
    read_boolean,
};
use crate::input::Decimal;

/// A cell, and its line.
pub(super) type Example = Option<(u64, String)>;

#[derive(Clone, Default)]
pub(super) struct Tally {
    pub filled: u64,
    pub booleans: u64,
    /// Cells that are numbers with no notation given, with a decimal point, and with a decimal comma.
    pub plain: u64,
    pub point: u64,
    pub comma: u64,
    pub has_fractions: bool,
    pub first_not_plain: Example,
    /// The first cell that is one number with a decimal point and another with a decimal comma.
    pub first_two_ways: Example,
}

impl Tally {
    pub fn see(&mut self, cell: &str, line: u64, [with_point, with_comma]: &mut [String; 2]) {
        let read = |decimal, out: &mut String| {
            out.clear();
            number::read(cell, decimal, out).filter(|reading| *reading != Reading::Doubtful)
        };
        let plain = read(None, with_point);
        let point = plain.or_else(|| read(Some(Decimal::Point), with_point));
        let is_bare = plain.is_some() && !cell.contains('.');
        let comma = if is_bare { plain } else { read(Some(Decimal::Comma), with_comma) };
        self.filled += 1;
        self.booleans += u64::from(read_boolean(cell).is_some());
        self.plain += u64::from(plain.is_some());
        self.point += u64::from(point.is_some());
        self.comma += u64::from(comma.is_some());
        self.has_fractions |= [point, comma].contains(&Some(Reading::Fraction));
        if plain.is_none() {
            self.first_not_plain.get_or_insert_with(|| (line, cell.to_owned()));
        }
        if !is_bare && point.is_some() && comma.is_some() && with_point != with_comma {
            self.first_two_ways.get_or_insert_with(|| (line, cell.to_owned()));
        }
    }

    /// Takes in the tally of later rows.
    pub fn merge(&mut self, later: Self) {
        self.filled += later.filled;
        self.booleans += later.booleans;
        self.plain += later.plain;
        self.point += later.point;
        self.comma += later.comma;
        self.has_fractions |= later.has_fractions;
        self.first_not_plain = self.first_not_plain.take().or(later.first_not_plain);
        self.first_two_ways = self.first_two_ways.take().or(later.first_two_ways);
    }

    pub fn is_numbers(&self, decimal: Option<Decimal>) -> bool {
        self.filled
            == match decimal {
                None => self.plain,
                Some(Decimal::Point) => self.point,
                Some(Decimal::Comma) => self.comma,
            }
    }

    /// The one decimal mark with which every cell is a number.
    pub fn only_mark(&self) -> Option<Decimal> {
        match [Decimal::Point, Decimal::Comma].map(|mark| self.is_numbers(Some(mark))) {
            [true, false] => Some(Decimal::Point),
            [false, true] => Some(Decimal::Comma),
            _ => None,
        }
    }
}
