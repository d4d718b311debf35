//! How input is to be read.

use std::{fmt, str::FromStr};

use encoding_rs::Encoding;
use underlay_protocol::{ParseError, TypeSlug};

#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// With none, the input is record lines.
    pub plain: Option<Plain>,
    /// With none, each file's name and first character decide.
    pub format: Option<Format>,
    /// With none, UTF-8. A byte-order mark overrides it.
    pub encoding: Option<TextEncoding>,
    pub table: TableOptions,
}

/// Makes each object or row, whole, the data of one record.
#[derive(Debug, Clone)]
pub struct Plain {
    pub slug: TypeSlug,
    /// The fields whose values make the id: names, or paths such as `source.key`. Only inference needs none.
    pub id: Vec<String>,
    pub private: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// One value a line, an array of objects, or objects one after another.
    Json,
    Csv,
    Tsv,
}

#[derive(Debug, Clone, Default)]
pub struct TableOptions {
    /// With none, the comma, semicolon, tab or bar that fits the header.
    pub delimiter: Option<u8>,
    /// With none, the first line that holds the id columns.
    pub header_line: Option<u64>,
    /// Rows to drop from the end. With none, a last row of totals is refused.
    pub footer_rows: Option<usize>,
    /// Quotation marks are ordinary characters.
    pub no_quotes: bool,
    /// With none, numbers that could be read in two ways are refused.
    pub decimal: Option<Decimal>,
    /// Columns that stay text whatever they hold.
    pub text_columns: Vec<String>,
}

/// The decimal mark. The other of the two may group thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
}

/// An encoding, by any of its WHATWG labels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TextEncoding(pub(super) &'static Encoding);

impl FromStr for TextEncoding {
    type Err = ParseError;

    fn from_str(label: &str) -> Result<Self, ParseError> {
        let known = Encoding::for_label_no_replacement(label.as_bytes()).map(Self);
        known.ok_or_else(|| ParseError::new(label, "an encoding such as windows-1252, shift_jis or utf-16le"))
    }
}

impl fmt::Debug for TextEncoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}
