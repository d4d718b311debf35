//! Cuts JSON text into values without parsing them, so that parsing can use every core.

use memchr::{memchr2, memchr3};

use super::window::{Items, Window};
use crate::{Cause, Result};

/// One value a line.
pub(super) struct JsonLines(pub Window);

impl Items for JsonLines {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>> {
        let window = &mut self.0;
        while window.skip(u8::is_ascii_whitespace)?.is_some() {
            if let Some(len) = memchr2(b'\n', b'\r', window.rest()) {
                out.extend_from_slice(&window.rest()[..len]);
                window.advance_in_line(len);
                return Ok(Some(window.line()));
            }
            window.grow()?;
        }
        Ok(None)
    }
}

/// Objects of any number of lines, in arrays or one after another.
pub(super) struct JsonValues {
    window: Window,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Outside,
    BeforeItem,
    AfterItem,
}

impl JsonValues {
    pub fn new(window: Window) -> Self {
        Self { window, state: State::Outside }
    }

    fn object(&mut self, out: &mut Vec<u8>) -> Result<u64> {
        let window = &mut self.window;
        loop {
            match measure(window.rest()) {
                Extent::Whole(len) => {
                    let line = window.line();
                    out.extend_from_slice(&window.rest()[..len]);
                    window.advance(len);
                    return Ok(line);
                }
                Extent::OpenString(at) => {
                    window.advance(at);
                    return Err(window.fault(Cause::Syntax, "a string is not closed on its line"));
                }
                Extent::Partial if window.grow()? => {}
                Extent::Partial => {
                    return Err(window.fault(Cause::Syntax, "the object that starts here is never closed"));
                }
            }
        }
    }
}

impl Items for JsonValues {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>> {
        use State::{AfterItem, BeforeItem, Outside};
        loop {
            let fault = |window: &Window, message| Err(window.fault(Cause::Syntax, message));
            self.state = match (self.state, self.window.skip(u8::is_ascii_whitespace)?) {
                (Outside, None) => return Ok(None),
                (Outside, Some(b'{')) => return self.object(out).map(Some),
                (BeforeItem, Some(b'{')) => {
                    self.state = AfterItem;
                    return self.object(out).map(Some);
                }
                (Outside, Some(b'[')) | (AfterItem, Some(b',')) => BeforeItem,
                (BeforeItem | AfterItem, Some(b']')) => Outside,
                (_, None) => {
                    return fault(
                        &self.window,
                        "the array is never closed; the file may be cut short".into(),
                    );
                }
                (AfterItem, Some(_)) => {
                    return fault(&self.window, expected("',' or ']'", self.window.rest()));
                }
                (_, Some(_)) => return fault(&self.window, expected("a JSON object", self.window.rest())),
            };
            self.window.advance_in_line(1);
        }
    }
}

pub(super) fn expected(what: &str, rest: &[u8]) -> String {
    let line = &rest[..memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()).min(400)];
    format!("expected {what}, found {}", crate::problem::excerpt(&String::from_utf8_lossy(line)))
}

enum Extent {
    Whole(usize),
    Partial,
    OpenString(usize),
}

/// Finds the end of the object that `text` starts with, by its brackets.
fn measure(text: &[u8]) -> Extent {
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(&byte) = text.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Extent::Whole(at),
            b'}' | b']' => depth -= 1,
            b'"' => loop {
                let Some(found) = text.get(at..).and_then(|rest| memchr3(b'"', b'\\', b'\n', rest)) else {
                    return Extent::Partial;
                };
                at += found + 1;
                match text[at - 1] {
                    b'"' => break,
                    b'\\' => at += 1,
                    _ => return Extent::OpenString(at - 1),
                }
            },
            _ => {}
        }
    }
    Extent::Partial
}

/// Whether a text holds one whole value on its first line, and is not an array.
pub(super) fn is_lines(start: &[u8]) -> bool {
    let first_line = &start[..memchr2(b'\n', b'\r', start).unwrap_or(start.len())];
    match start.first() {
        Some(b'[') => false,
        Some(b'{') => {
            matches!(measure(first_line), Extent::Whole(len) if first_line[len..].trim_ascii().is_empty())
        }
        _ => true,
    }
}

/// Appends valid JSON on one line. A line end is never inside a string, so nor is the space around it.
pub(super) fn write_on_one_line(mut json: &[u8], out: &mut Vec<u8>) {
    while let Some(end) = memchr2(b'\n', b'\r', json) {
        out.extend_from_slice(&json[..end]);
        json = json[end..].trim_ascii_start();
    }
    out.extend_from_slice(json);
}
