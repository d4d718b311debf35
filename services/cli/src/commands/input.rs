//! The arguments that say how files are read, shared by the commands that read them.

use clap::{Args, ValueEnum};
use underlay_client::{Decimal, Format, Plain, ReadOptions, TableOptions, TextEncoding};
use underlay_protocol::TypeSlug;

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// Make each object or row a record of this type. Without it, the input is record lines
    #[arg(long = "type", value_name = "TYPE")]
    pub slug: Option<TypeSlug>,
    /// The field that holds the id: a name, a path such as source.key, or several with commas
    #[arg(long, value_name = "FIELD", value_delimiter = ',', requires = "slug")]
    pub id: Vec<String>,
    /// The format, if a file's name or first character would mislead
    #[arg(long)]
    format: Option<FormatArg>,
    /// The encoding of files that are not UTF-8, such as windows-1252
    #[arg(long, value_name = "LABEL")]
    encoding: Option<TextEncoding>,

    /// The character between cells, or "tab" [default: whichever of , ; tab | fits the header]
    #[arg(long, value_name = "CHAR", value_parser = delimiter, help_heading = "Tables")]
    delimiter: Option<u8>,
    /// The line of the column names [default: the first that has the id columns]
    #[arg(long, value_name = "N", help_heading = "Tables")]
    header_line: Option<u64>,
    /// Drop this many rows from the end of each table
    #[arg(long, value_name = "N", help_heading = "Tables")]
    footer_rows: Option<usize>,
    /// Read quotation marks as ordinary characters
    #[arg(long, help_heading = "Tables")]
    no_quotes: bool,
    /// The decimal mark; the other may then group thousands
    #[arg(long, value_name = "MARK", help_heading = "Tables")]
    decimal: Option<DecimalArg>,
    /// Keep these columns as text when inferring their type
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', help_heading = "Tables")]
    text: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FormatArg {
    #[value(alias = "ndjson", alias = "jsonl")]
    Json,
    Csv,
    Tsv,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DecimalArg {
    Point,
    Comma,
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        &[byte] if byte == b'\t' || byte.is_ascii_punctuation() && byte != b'"' => Ok(byte),
        _ => Err("expected one punctuation mark, or \"tab\""),
    }
}

impl InputArgs {
    pub fn into_options(self, private: bool) -> ReadOptions {
        ReadOptions {
            plain: self.slug.map(|slug| Plain { slug, id: self.id, private }),
            format: self.format.map(|format| match format {
                FormatArg::Json => Format::Json,
                FormatArg::Csv => Format::Csv,
                FormatArg::Tsv => Format::Tsv,
            }),
            encoding: self.encoding,
            table: TableOptions {
                delimiter: self.delimiter,
                header_line: self.header_line,
                footer_rows: self.footer_rows,
                no_quotes: self.no_quotes,
                decimal: self.decimal.map(|mark| match mark {
                    DecimalArg::Point => Decimal::Point,
                    DecimalArg::Comma => Decimal::Comma,
                }),
                text_columns: self.text,
            },
        }
    }
}
