//! Faults in a publisher's input, each with its place.

use std::{fmt, sync::Arc};

use serde::Serialize;

use crate::{Error, Event, Observer, Result};

/// How many problems an error carries.
const KEPT: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    /// Where the record starts, counting from 1.
    pub line: Option<u64>,
    /// Its position in a JSON array, counting from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<u64>,
}

impl Place {
    pub(crate) fn of(path: &std::path::Path) -> Self {
        Self::file(path.display().to_string())
    }

    pub(crate) fn file(file: impl Into<Arc<str>>) -> Self {
        Self { file: file.into(), line: None, item: None }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))?;
        self.item.map_or(Ok(()), |item| write!(f, " (item {item})"))
    }
}

/// The kind of a problem, by its remedy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Syntax,
    Encoding,
    UnsafeInteger,
    /// Plain objects or rows were read as record lines.
    NotRecordLines,
    /// Record lines were read as plain objects.
    NotPlainObjects,
    Id,
    RepeatedId,
    Header,
    Quotes,
    Totals,
    Notation,
    UnknownField,
    Schema,
    TooLarge,
    MissingFile,
    Empty,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub place: Option<Place>,
    /// A JSON pointer into the record's data.
    pub field: Option<String>,
    pub cause: Cause,
    pub message: String,
}

impl Problem {
    pub(crate) fn new(cause: Cause, message: impl fmt::Display) -> Self {
        Self { place: None, field: None, cause, message: message.to_string() }
    }

    pub(crate) fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    pub(crate) fn in_member(self, name: &str) -> Self {
        let inner = self.field.as_deref().unwrap_or_default();
        Self { field: Some(format!("/{}{inner}", name.replace('~', "~0").replace('/', "~1"))), ..self }
    }

    /// One of a schema's complaints, which start with the pointer of the value at fault.
    pub(crate) fn from_schema(complaint: &str) -> Self {
        match complaint.split_once(": ") {
            Some(("(root)", message)) => Self::new(Cause::Schema, message),
            Some((field, message)) if field.starts_with('/') => {
                Self { field: Some(field.to_owned()), ..Self::new(Cause::Schema, message) }
            }
            _ => Self::new(Cause::Schema, complaint),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.as_ref().map_or(Ok(()), |place| write!(f, "{place}: "))?;
        self.field.as_ref().map_or(Ok(()), |field| write!(f, "field {field}: "))?;
        f.write_str(&self.message)
    }
}

/// Quotes the start of some input for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Lists the first few of some names for a message.
pub(crate) fn some_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let shown = names.take(21).enumerate().map(|(n, name)| if n < 20 { excerpt(name) } else { "…".into() });
    shown.collect::<Vec<_>>().join(", ")
}

/// Passes every problem to the observer and keeps the first ones.
pub(crate) struct Problems {
    observer: Observer,
    count: u64,
    first: Vec<Problem>,
}

impl Problems {
    pub fn new(observer: &Observer) -> Self {
        Self { observer: observer.clone(), count: 0, first: Vec::new() }
    }

    pub fn add(&mut self, problem: Problem) {
        self.observer.tell(Event::Problem(&problem));
        self.count += 1;
        if self.first.len() < KEPT {
            self.first.push(problem);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn into_result(self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(Error::Input { count: self.count, first: self.first }) }
    }
}
