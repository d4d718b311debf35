//! Ranks the faults of a text that the scanner refused.
//!
//! The protocol lets five faults outrank any other syntax fault, even an earlier one, so this pass
//! reads tokens without caring whether they form JSON.

use std::collections::HashSet;

use super::{
    Rules,
    scan::is_unsafe_integer,
    search::next_special,
    strings::{BadEscape, read_escape},
};
use crate::{Code, InputError};

/// The leftmost of the faults that outrank the rest, if the text has one.
pub(super) fn earliest(bytes: &[u8], rules: Rules) -> Option<InputError> {
    // One element per open container; objects hold their names.
    let mut open: Vec<Option<HashSet<Vec<u8>>>> = Vec::new();
    let mut name_is_next = false;
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'{' | b'[' if open.len() == rules.max_depth() => {
                let what = format!("more than {} levels of objects and arrays", rules.max_depth());
                return Some(InputError::at(Code::TooDeep, start, what));
            }
            b'{' | b'[' => {
                open.push((byte == b'{').then(HashSet::new));
                name_is_next = true;
            }
            b'}' | b']' => {
                open.pop();
                name_is_next = false;
            }
            b',' => name_is_next = true,
            b'"' => {
                let content = match read_string(bytes, &mut at) {
                    Ok(content) => content,
                    Err(error) => return Some(error),
                };
                if std::mem::take(&mut name_is_next)
                    && let (Some(Some(names)), Some(name)) = (open.last_mut(), content)
                    && let Some(name) = names.replace(name)
                {
                    let what = format!("the member {:?} appears twice", excerpt(&name));
                    return Some(InputError::at(Code::DuplicateKey, start, what));
                }
            }
            b'-' | b'0'..=b'9' => {
                at += bytes[at..].iter().take_while(|b| b.is_ascii_digit() || b".eE+-".contains(b)).count();
                let literal = &bytes[start..at];
                let digits = literal.strip_prefix(b"-").unwrap_or(literal);
                if rules == Rules::Pushed
                    && digits.iter().all(u8::is_ascii_digit)
                    && is_unsafe_integer(digits)
                {
                    let what =
                        format!("{} is beyond ±9007199254740991; send it as a string", excerpt(literal));
                    return Some(InputError::at(Code::UnsafeInteger, start, what));
                }
            }
            _ => {}
        }
    }
    None
}

/// Reads past a string whose opening quote is just before `at`. One with an unknown escape has no content.
fn read_string(bytes: &[u8], at: &mut usize) -> Result<Option<Vec<u8>>, InputError> {
    let quote = *at - 1;
    let mut content = Vec::new();
    let mut readable = true;
    loop {
        let special = next_special(bytes, *at);
        content.extend_from_slice(&bytes[*at..special]);
        *at = special + 1;
        match bytes.get(special) {
            None => return Err(InputError::at(Code::Syntax, quote, "a string is never closed")),
            Some(b'"') => return Ok(readable.then_some(content)),
            Some(b'\\') => match read_escape(&bytes[special..]) {
                Ok((character, length)) => {
                    content.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                    *at = special + length;
                }
                Err(BadEscape::Unknown) => readable = false,
                Err(BadEscape::Short) => {
                    return Err(InputError::at(Code::Syntax, special, "\\u needs four hex digits"));
                }
                Err(BadEscape::LoneSurrogate) => {
                    return Err(InputError::at(Code::LoneSurrogate, special, "half of a surrogate pair"));
                }
            },
            Some(&control) => content.push(control),
        }
    }
}

fn excerpt(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(80)]).into_owned()
}
