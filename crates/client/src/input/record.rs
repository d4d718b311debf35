//! Turns an item into a record, and into the line that is pushed.

use underlay_protocol::{
    Code, InputError,
    json::{Kind, Rules, Tape, Value, write_string},
    record::{Key, Record},
};

use super::{Input, Item, Layout, Plain, id::write_id, json};
use crate::{Cause, Problem, respell::beyond_safe};

/// Buffers that one thread reuses from item to item.
#[derive(Default)]
pub(crate) struct Scratch {
    tape: Tape,
    row: String,
    id: String,
    envelope: String,
}

pub(crate) struct Parsed<'a> {
    pub record: Record<'a>,
    /// What the input says about privacy, if it says anything.
    pub private: Option<bool>,
    /// The JSON that it was parsed from.
    pub json: &'a [u8],
}

impl Input {
    #[inline]
    pub fn parse<'a>(&'a self, item: &Item<'a>, scratch: &'a mut Scratch) -> Result<Parsed<'a>, Problem> {
        let Scratch { tape, row, id, .. } = scratch;
        // The decoder marks what it could not read in this way.
        if let Some(encoding) = self.options.encoding
            && memchr::memmem::find(item.text, "\u{fffd}".as_bytes()).is_some()
        {
            return Err(Problem::new(Cause::Encoding, format!("the text is not {encoding:?}")));
        }
        let json = match &self.files[item.span.file].layout {
            Layout::Table(table) => table.write_object(item.text, row).map(|()| row.as_bytes())?,
            _ => item.text,
        };
        let value = tape.parse(json, Rules::Pushed).map_err(|error| self.explain(error, json))?;
        let Some(plain) = &self.options.plain else {
            let record = Record::of(value).map_err(|error| bad_envelope(error, value))?;
            let has_more = value.members().len() > 3;
            if has_more
                && let Some((name, _)) = value
                    .members()
                    .find(|(name, _)| *name != "private" && name.trim().eq_ignore_ascii_case("private"))
            {
                return Err(Problem::new(
                    Cause::Syntax,
                    format!("{name:?} would be ignored, leaving the record public; spell it \"private\""),
                ));
            }
            let private = (has_more && value.get("private").is_some()).then_some(record.private);
            return Ok(Parsed { record, private, json });
        };
        if value.kind() != Kind::Object {
            return Err(Problem::new(Cause::Syntax, json::expected("a JSON object", json)));
        }
        if value.get("private").is_some() && Record::of(value).is_ok_and(|record| record.private) {
            let message = "this is a private record line, and as plain data it would be public";
            return Err(Problem::new(Cause::NotPlainObjects, message));
        }
        write_id(value, &plain.id, id)?;
        let record =
            Record { key: Key { id, slug: plain.slug.as_str() }, data: value, private: plain.private };
        Ok(Parsed { record, private: plain.private.then_some(true), json })
    }

    /// Appends the record line of an item that parsed before. `keep_private` is for one that says nothing of privacy.
    pub fn write_line(
        &self,
        item: &Item<'_>,
        keep_private: bool,
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) -> Result<(), Problem> {
        let is_private = keep_private || matches!(self.options.plain, Some(Plain { private: true, .. }));
        out.extend_from_slice(if is_private { b"{\"private\":true," } else { b"{" });
        let write_json = match self.files[item.span.file].layout {
            Layout::Lines => |json: &[u8], out: &mut Vec<u8>| out.extend_from_slice(json),
            _ => json::write_on_one_line,
        };
        if self.options.plain.is_none() {
            write_json(item.text.get(1..).unwrap_or_default(), out);
        } else {
            let mut envelope = std::mem::take(&mut scratch.envelope);
            let Parsed { record, json, .. } = self.parse(item, scratch)?;
            envelope.clear();
            envelope.push_str("\"id\":");
            write_string(record.key.id, &mut envelope);
            envelope.push_str(",\"type\":");
            write_string(record.key.slug, &mut envelope);
            envelope.push_str(",\"data\":");
            out.extend_from_slice(envelope.as_bytes());
            write_json(json, out);
            out.push(b'}');
            scratch.envelope = envelope;
        }
        out.push(b'\n');
        Ok(())
    }

    #[cold]
    fn explain(&self, error: InputError, json: &[u8]) -> Problem {
        match error.code {
            _ if simdutf8::basic::from_utf8(json).is_err() => {
                Problem::new(Cause::Encoding, "the text is not UTF-8")
            }
            Code::UnsafeInteger => {
                let problem = Problem::new(Cause::UnsafeInteger, error);
                let mut tape = Tape::default();
                let value = tape.parse(json, Rules::Stored).ok();
                let data = if self.options.plain.is_some() {
                    value
                } else {
                    value.and_then(|line| line.get("data"))
                };
                data.and_then(|data| locate_unsafe_integer(data, &problem)).unwrap_or(problem)
            }
            Code::Syntax if !json.starts_with(b"{") => {
                Problem::new(Cause::Syntax, json::expected("a JSON object", json))
            }
            _ => Problem::new(Cause::Syntax, error),
        }
    }
}

#[cold]
fn bad_envelope(error: InputError, line: Value<'_>) -> Problem {
    let is_plain =
        line.kind() == Kind::Object && ["type", "data"].iter().any(|name| line.get(name).is_none());
    if is_plain {
        Problem::new(
            Cause::NotRecordLines,
            "this is not a record line, which has \"id\", \"type\" and \"data\"",
        )
    } else {
        Problem::new(Cause::Syntax, error)
    }
}

fn locate_unsafe_integer(value: Value<'_>, problem: &Problem) -> Option<Problem> {
    if beyond_safe(value).is_some() {
        return value
            .as_literal()
            .filter(|literal| !literal.contains(['.', 'e', 'E']))
            .map(|_| problem.clone());
    }
    let within = |name: &str, child| Some(locate_unsafe_integer(child, problem)?.in_member(name));
    let in_member = value.members().find_map(|(name, member)| within(name, member));
    in_member.or_else(|| value.items().enumerate().find_map(|(index, item)| within(&index.to_string(), item)))
}
