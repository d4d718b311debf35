//! Finds a table's delimiter and its header, past any title above it.

use std::collections::HashSet;

use super::rows::{Rows, cells};
use crate::{
    Cause, Error, Place, Problem, Result,
    input::{
        Format, TableOptions,
        window::{Items, Window},
    },
    problem::{excerpt, some_of},
};

const SAMPLE_ROWS: usize = 50;

pub(super) struct Header {
    pub delimiter: u8,
    pub line: u64,
    pub place: Place,
    pub has_title: bool,
    /// A column with no name has an empty one.
    pub names: Vec<String>,
}

/// The start of a file, as one delimiter cuts it.
struct Sample {
    delimiter: u8,
    rows: Vec<(Place, Vec<String>)>,
    /// What ended it early.
    fault: Option<Error>,
}

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

impl Sample {
    fn read(window: Window, delimiter: u8, options: &TableOptions) -> Self {
        let mut sample = Self { delimiter, rows: Vec::new(), fault: None };
        let mut rows = Rows::new(window, delimiter, !options.no_quotes);
        while sample.rows.len() < SAMPLE_ROWS {
            let mut row = Vec::new();
            match rows.next(&mut row) {
                Ok(Some(line)) if options.header_line.is_some_and(|header| line < header) => {}
                Ok(Some(line)) => sample.rows.push((
                    rows.window.place(line),
                    cells(&row).map(|cell| cell.trim_start_matches('\u{feff}').trim().to_owned()).collect(),
                )),
                ended => return Self { fault: ended.err(), ..sample },
            }
        }
        sample
    }

    /// The first row that holds the id columns and is fuller than all above it, as no row of data is.
    fn row_with(&self, id: &[String]) -> Option<usize> {
        let index = self.rows.iter().position(|(_, row)| id.iter().all(|name| row.contains(name)))?;
        let is_fullest =
            self.rows[..index].iter().all(|(_, above)| filled(above) < filled(&self.rows[index].1));
        (is_fullest && !id.is_empty()).then_some(index)
    }

    /// The first row that is more than half as full as the fullest.
    fn likeliest_row(&self) -> Option<usize> {
        let most = self.rows.iter().map(|(_, row)| filled(row)).max()?;
        self.rows.iter().position(|(_, row)| 2 * filled(row) > most)
    }

    /// How well the rows agree with this one as their header.
    fn fit(&self, header: usize) -> (usize, usize) {
        let width = self.rows[header].1.len();
        (self.rows[header..].iter().filter(|(_, row)| width > 1 && row.len() == width).count(), width)
    }
}

impl Header {
    pub fn find(
        open: impl Fn() -> Result<Window>,
        format: Format,
        id: &[String],
        options: &TableOptions,
    ) -> Result<Self> {
        let usual = if format == Format::Tsv { b"\t,;|" } else { b",;\t|" };
        let mut samples = Vec::new();
        for &delimiter in options.delimiter.as_ref().map_or(&usual[..], std::slice::from_ref) {
            samples.push(Sample::read(open()?, delimiter, options));
        }
        let candidates = samples.iter().rev().filter_map(|sample| {
            let named = sample.row_with(id).filter(|&row| row == 0 || options.header_line.is_none());
            let first = options.header_line.and(sample.rows.first()).map(|_| 0);
            Some((named.is_some(), sample, named.or(first).or_else(|| sample.likeliest_row())?))
        });
        let best = candidates.max_by_key(|&(named, sample, row)| (named, sample.fit(row)));
        // A header that could not be read must not be reported as one that lacks a column.
        let is_cut_off = |sample: &Sample| sample.fault.is_some() && sample.rows.len() < 2;
        let Some((_, sample, row)) = best.filter(|&(named, sample, _)| named || !is_cut_off(sample)) else {
            let fault = samples.into_iter().find_map(|sample| sample.fault);
            return Err(fault.unwrap_or(open()?.fault(Cause::Empty, "the table has no header")));
        };
        let (place, mut names) = sample.rows[row].clone();
        // Data frames write their index as a first column with no name.
        if let Some(first) = names.first_mut().filter(|name| name.is_empty()) {
            *first = "column1".into();
        }
        let line = place.line.unwrap_or_default();
        let header = Self { delimiter: sample.delimiter, line, place, has_title: row > 0, names };
        header.check(id).map_err(|problem| problem.at(header.place.clone()))?;
        Ok(header)
    }

    fn check(&self, id: &[String]) -> Result<(), Problem> {
        let named = || self.names.iter().map(String::as_str).filter(|name| !name.is_empty());
        if let Some(missing) = id.iter().find(|name| !self.names.contains(name)) {
            let message =
                format!("no column is named {missing:?}; the header seems to be {}", some_of(named()));
            return Err(Problem::new(Cause::Header, message));
        }
        let mut seen = HashSet::new();
        match named().find(|name| !seen.insert(*name)) {
            Some(name) => {
                Err(Problem::new(Cause::Syntax, format!("two columns are named {}", excerpt(name))))
            }
            None => Ok(()),
        }
    }
}
