//! CSV and TSV: each row becomes a JSON object, with a member for each cell that is not empty.

mod body;
mod declared;
mod header;
mod number;
mod rows;
mod survey;
mod tally;

use body::Body;
use header::Header;
use rows::{Rows, cells};
use underlay_protocol::json::{Kind, Rules, canonicalize, write_string};

use super::{Decimal, Format, TableOptions, window::Window};
use crate::{Cause, Note, Observer, Problem, Result, problem::excerpt};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ColumnType {
    Text,
    Number,
    Boolean,
    /// The cell holds JSON. Only a schema asks for this.
    Json,
}

impl ColumnType {
    fn kind(self) -> Kind {
        match self {
            Self::Text => Kind::String,
            Self::Number => Kind::Number,
            Self::Boolean => Kind::Bool,
            Self::Json => Kind::Object,
        }
    }
}

fn read_boolean(cell: &str) -> Option<&'static str> {
    ["true", "false"].into_iter().find(|word| cell.eq_ignore_ascii_case(word))
}

pub(super) struct Table {
    header: Header,
    /// How each column's member starts in JSON.
    labels: Vec<String>,
    types: Vec<ColumnType>,
    decimal: Option<Decimal>,
}

impl Table {
    pub fn find(
        open: impl Fn() -> Result<Window>,
        format: Format,
        id: &[String],
        options: &TableOptions,
        observer: &Observer,
    ) -> Result<Self> {
        let header = Header::find(open, format, id, options)?;
        if header.has_title {
            observer.note(Note::SkippedTitle(&header.place));
        }
        let label = |name: &String| {
            let mut label = String::new();
            write_string(name, &mut label);
            label + ":"
        };
        let labels = header.names.iter().map(label).collect();
        Ok(Self { labels, types: vec![ColumnType::Text; header.names.len()], header, decimal: None })
    }

    pub fn body(&self, window: Window, options: &TableOptions) -> Result<Body> {
        Body::new(
            Rows::new(window, self.header.delimiter, !options.no_quotes),
            self.header.line,
            options.footer_rows,
        )
    }

    fn set_types(&mut self, type_of: impl Fn(&str) -> ColumnType) {
        self.types = self.header.names.iter().map(|name| type_of(name)).collect();
    }

    /// All that decides what a row becomes, besides the row.
    pub fn reading(&self) -> String {
        format!("{:?}", (&self.header.names, &self.types, self.decimal))
    }

    /// Replaces `out` with the row's object.
    pub fn write_object(&self, row: &[u8], out: &mut String) -> Result<(), Problem> {
        let names = &self.header.names;
        let (mut count, mut repeats_header) = (0, names.len() > 1);
        out.clear();
        out.push('{');
        for (index, cell) in cells(row).enumerate() {
            let name = names.get(index).map_or("", String::as_str);
            (count, repeats_header) = (index + 1, repeats_header && cell == name);
            if cell.is_empty() {
                continue;
            }
            if name.is_empty() {
                let message =
                    format!("cell {count} holds {}, but the header names no column there", excerpt(cell));
                return Err(Problem::new(Cause::Quotes, message));
            }
            if out.len() > 1 {
                out.push(',');
            }
            out.push_str(&self.labels[index]);
            self.write_cell(cell, self.types[index], out).map_err(|problem| problem.in_member(name))?;
        }
        out.push('}');
        if names.iter().skip(count).any(|name| !name.is_empty()) {
            let message = format!("the row has {count} cell(s), and the header has {}", names.len());
            return Err(Problem::new(Cause::Syntax, message));
        }
        if repeats_header { Err(Problem::new(Cause::Syntax, "the row repeats the header")) } else { Ok(()) }
    }

    fn write_cell(&self, cell: &str, column: ColumnType, out: &mut String) -> Result<(), Problem> {
        let unfit = |what| {
            Problem::new(Cause::Schema, format!("{} is not {what}, as the schema asks", excerpt(cell)))
        };
        match column {
            ColumnType::Text => write_string(cell, out),
            ColumnType::Number => {
                number::read(cell, self.decimal, out).ok_or_else(|| unfit("a number"))?;
            }
            ColumnType::Boolean => out.push_str(read_boolean(cell).ok_or_else(|| unfit("true or false"))?),
            ColumnType::Json => {
                canonicalize(cell.as_bytes(), Rules::Stored).map_err(|_| unfit("JSON"))?;
                out.push_str(cell);
            }
        }
        Ok(())
    }
}
