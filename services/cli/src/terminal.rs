//! All that is printed. Text from files and servers stays text: it can never drive the terminal.

use std::{
    fmt::{Display, Write as _},
    io::{self, IsTerminal, Write},
};

use anyhow::{Context, Result};
use serde::Serialize;

/// Standard output's reader has gone, which is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct PipeClosed;

/// Spells controls and direction overrides as JSON does, so that JSON keeps its meaning.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            let _ = write!(safe, "\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

fn write(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(PipeClosed.into()),
        written => written.context("standard output"),
    }
}

pub fn print_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    write(&lines.into_iter().map(|line| escape(line.as_ref()) + "\n").collect::<String>())
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_lines([serde_json::to_string(value)?])
}

pub fn print_pretty(value: &impl Serialize) -> Result<()> {
    // Raw members are laid out only once they are parsed.
    print_lines(serde_json::to_string_pretty(&serde_json::to_value(value)?)?.lines())
}

/// Whole lines for another program, untouched unless a person is looking.
pub fn write_data(text: &str) -> Result<()> {
    if io::stdout().is_terminal() { print_lines(text.lines()) } else { write(text) }
}

/// One line on standard error. If that is closed there is nobody to tell.
pub fn say(line: impl Display) {
    let _ = io::stderr().write_all((escape(&line.to_string()) + "\n").as_bytes());
}

/// Pads each column to its widest cell.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let rows: Vec<_> = rows.into_iter().collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(100);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}

/// "1 record", "3,532 records".
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}
