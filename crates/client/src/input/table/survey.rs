//! Settles each column's type from the schema or from every row, before any row becomes a record.

use std::collections::BTreeMap;

use super::{ColumnType, Table, declared::declared_type, rows::cells, tally::Tally};
use crate::{
    Cause, Note, Observer, Place, Problem, Result, Stage,
    infer::Shape,
    input::{Chunk, Decimal, Input, Layout},
    parallel::map_in_order,
    problem::excerpt,
};

/// One file's share of a column: its cells, the file's decimal mark, and its header.
type Part<'a> = (&'a Tally, Option<Decimal>, Place);

impl Input {
    /// Returns the columns whose types were inferred, since a column with no values shows in no record.
    pub fn settle_columns(
        &mut self,
        schema: Option<&serde_json::Value>,
        observer: &Observer,
    ) -> Result<Shape> {
        let Some(plain) = self.options.plain.clone().filter(|_| self.tables().next().is_some()) else {
            return Ok(Shape::default());
        };
        let tallies = self.survey(observer)?;
        let options = self.options.table.clone();
        let is_kept_as_text = |name: &str| options.text_columns.iter().any(|text| text == name);
        let declared = |name: &str| schema.and_then(|schema| declared_type(schema, name));
        let is_text =
            |name: &str| declared(name).map_or(is_kept_as_text(name), |given| given != ColumnType::Number);

        let mut columns: BTreeMap<String, Vec<Part<'_>>> = BTreeMap::new();
        for (table, tallies) in self.tables_mut().zip(&tallies) {
            let named = || table.header.names.iter().zip(tallies).filter(|(name, _)| !name.is_empty());
            // An id such as 1.10 is a label, and says nothing about how the file writes numbers.
            let is_label = |name: &String, tally: &Tally| plain.id.contains(name) && tally.has_fractions;
            let numeric: Vec<_> =
                named().filter(|(name, tally)| !is_text(name) && !is_label(name, tally)).collect();
            let decimal =
                options.decimal.map_or_else(|| table.decimal_mark(&numeric), |mark| Ok(Some(mark)))?;
            for (name, tally) in named() {
                columns.entry(name.clone()).or_default().push((tally, decimal, table.header.place.clone()));
            }
            table.decimal = decimal;
        }

        let mut inferred = BTreeMap::new();
        for (name, parts) in columns.iter().filter(|(name, _)| declared(name).is_none()) {
            let is_label = plain.id.contains(name)
                && parts.iter().any(|(tally, ..)| tally.has_fractions || tally.booleans > 0);
            let is_free = !is_kept_as_text(name) && !is_label;
            inferred
                .insert(name.as_str(), if is_free { infer(name, parts, observer) } else { ColumnType::Text });
        }
        for table in self.tables_mut() {
            table
                .set_types(|name| declared(name).or(inferred.get(name).copied()).unwrap_or(ColumnType::Text));
        }
        Ok(if inferred.is_empty() {
            Shape::default()
        } else {
            Shape::of_fields(inferred.iter().map(|(name, column)| (*name, column.kind())))
        })
    }

    pub(in crate::input) fn tables(&self) -> impl Iterator<Item = (usize, &Table)> {
        self.files.iter().enumerate().filter_map(|(index, file)| match &file.layout {
            Layout::Table(table) => Some((index, table)),
            _ => None,
        })
    }

    fn tables_mut(&mut self) -> impl Iterator<Item = &mut Table> {
        self.files.iter_mut().filter_map(|file| match &mut file.layout {
            Layout::Table(table) => Some(table),
            _ => None,
        })
    }

    /// A tally for each column of each table.
    fn survey(&self, observer: &Observer) -> Result<Vec<Vec<Tally>>> {
        observer.start(Stage::Surveying, self.stored_bytes());
        let blank = |table: &Table| vec![Tally::default(); table.header.names.len()];
        let mut totals: BTreeMap<_, _> = self.tables().map(|(file, table)| (file, blank(table))).collect();
        let tally = |chunk: Chunk| {
            let Layout::Table(table) = &self.files[chunk.span.file].layout else { return None };
            let (mut tallies, mut scratch) = (blank(table), Default::default());
            for row in chunk.items() {
                for (tally, cell) in
                    tallies.iter_mut().zip(cells(row.text)).filter(|(_, cell)| !cell.is_empty())
                {
                    tally.see(cell, row.line, &mut scratch);
                }
            }
            Some((chunk.span.file, tallies))
        };
        map_in_order(self.chunks(observer), tally, |tallied| {
            if let Some((file, tallies)) = tallied {
                totals
                    .entry(file)
                    .or_default()
                    .iter_mut()
                    .zip(tallies)
                    .for_each(|(total, tally)| total.merge(tally));
            }
            Ok(())
        })?;
        Ok(totals.into_values().collect())
    }
}

impl Table {
    /// The mark that this file's numbers use, if they need one. It is never guessed.
    fn decimal_mark(&self, columns: &[(&String, &Tally)]) -> Result<Option<Decimal>> {
        // Spreadsheets write semicolons where the comma is the decimal mark, so there a point may group thousands.
        let has_semicolons = self.header.delimiter == b';';
        let mut marks = columns.iter().filter_map(|(_, tally)| tally.only_mark());
        if has_semicolons
            && let Some(mark) = marks.next()
            && marks.all(|other| other == mark)
        {
            return Ok(Some(mark));
        }
        for (name, tally) in columns {
            let [plain, point, comma] =
                [None, Some(Decimal::Point), Some(Decimal::Comma)].map(|mark| tally.is_numbers(mark));
            let unclear = match (plain, point || comma) {
                (true, _) => tally.first_two_ways.as_ref().filter(|_| has_semicolons && comma),
                (false, true) => tally.first_not_plain.as_ref(),
                (false, false) => None,
            };
            if let Some((line, cell)) = unclear {
                let message =
                    format!("{} depends on the decimal mark, which this file leaves unclear", excerpt(cell));
                let place = Place { line: Some(*line), ..self.header.place.clone() };
                return Err(Problem::new(Cause::Notation, message).in_member(name).at(place).into());
            }
        }
        Ok(None)
    }
}

/// One type for a column across all the files that have it.
fn infer(column: &str, parts: &[Part<'_>], observer: &Observer) -> ColumnType {
    let total = |count: fn(&Tally) -> u64| parts.iter().map(|(tally, ..)| count(tally)).sum::<u64>();
    let filled = total(|tally| tally.filled);
    match parts.iter().find(|(tally, decimal, _)| !tally.is_numbers(*decimal)) {
        _ if filled == 0 => ColumnType::Text,
        None => ColumnType::Number,
        Some(_) if total(|tally| tally.booleans) == filled => ColumnType::Boolean,
        Some((tally, _, header)) => {
            if let Some((line, cell)) =
                tally.first_not_plain.as_ref().filter(|_| 2 * total(|t| t.plain) >= filled)
            {
                observer.note(Note::TextColumn {
                    column,
                    place: &Place { line: Some(*line), ..header.clone() },
                    cell,
                });
            }
            ColumnType::Text
        }
    }
}
