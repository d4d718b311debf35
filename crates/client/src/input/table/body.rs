//! The rows between a table's header and its footer.

use std::collections::VecDeque;

use super::rows::{Rows, cells};
use crate::{Cause, Problem, Result, input::window::Items, problem::excerpt};

const TOTALS: [&str; 7] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale"];

pub(in crate::input) struct Body {
    rows: Rows,
    footer_rows: Option<usize>,
    /// Rows read ahead, since a footer is known only at the end.
    ahead: VecDeque<(u64, Vec<u8>)>,
    spare: Vec<u8>,
}

impl Body {
    pub(super) fn new(mut rows: Rows, header_line: u64, footer_rows: Option<usize>) -> Result<Self> {
        while rows.next(&mut Vec::new())?.is_some_and(|line| line < header_line) {}
        Ok(Self { rows, footer_rows, ahead: VecDeque::new(), spare: Vec::new() })
    }
}

impl Items for Body {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>> {
        let footer = self.footer_rows.unwrap_or(0);
        while self.ahead.len() <= footer.max(1) {
            let mut row = std::mem::take(&mut self.spare);
            row.clear();
            let Some(line) = self.rows.next(&mut row)? else { break };
            self.ahead.push_back((line, row));
        }
        let Some((line, row)) = self.ahead.pop_front().filter(|_| self.ahead.len() >= footer) else {
            return Ok(None);
        };
        if self.ahead.is_empty()
            && self.footer_rows.is_none()
            && let Some(label) = cells(&row).find(|cell| !cell.is_empty())
            && TOTALS.iter().any(|word| label.trim_end_matches(':').eq_ignore_ascii_case(word))
        {
            let message = format!("the last row starts with {}, like a row of totals", excerpt(label));
            return Err(Problem::new(Cause::Totals, message).at(self.rows.window.place(line)).into());
        }
        out.extend_from_slice(&row);
        self.spare = row;
        Ok(Some(line))
    }
}
