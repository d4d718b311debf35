//! Record and delete lines: the envelope rules, the canonical record, and file references.

use crate::{
    Code, FileHash, InputError,
    json::{Kind, Rules, Tape, Value},
    names::{is_record_id, is_type_slug},
};

/// The most bytes in a canonical record.
pub const MAX_RECORD_BYTES: usize = 8_388_608;

/// What a record or delete line names. Both parts obey their rules.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub id: &'a str,
    pub slug: &'a str,
}

impl<'a> Key<'a> {
    /// Applies the id and type rules to a parsed line. This is all that a delete line needs.
    pub fn of(line: Value<'a>) -> Result<Self, InputError> {
        Envelope::of(line)?.key()
    }
}

#[derive(Default)]
struct Envelope<'a> {
    id: Option<Value<'a>>,
    slug: Option<Value<'a>>,
    data: Option<Value<'a>>,
    private: Option<Value<'a>>,
}

impl<'a> Envelope<'a> {
    #[inline(always)]
    fn of(line: Value<'a>) -> Result<Self, InputError> {
        if line.kind() != Kind::Object {
            return Err(InputError::new(Code::BadEnvelope, "the line must be a JSON object"));
        }
        let mut envelope = Self::default();
        for (name, value) in line.members() {
            match name {
                "id" => envelope.id = Some(value),
                "type" => envelope.slug = Some(value),
                "data" => envelope.data = Some(value),
                "private" => envelope.private = Some(value),
                _ => {}
            }
        }
        Ok(envelope)
    }

    #[inline(always)]
    fn key(&self) -> Result<Key<'a>, InputError> {
        let Some(id) = self.id.and_then(Value::as_str).filter(|id| is_record_id(id)) else {
            return Err(InputError::new(Code::BadId, "\"id\" must be a string of 1 to 1,024 bytes"));
        };
        let Some(slug) = self.slug.and_then(Value::as_str).filter(|slug| is_type_slug(slug)) else {
            let rule = "\"type\" must be a string of 1 to 128 bytes, not starting with a dot, without slashes or control characters";
            return Err(InputError::new(Code::BadType, rule));
        };
        Ok(Key { id, slug })
    }
}

/// A record line that passed the envelope rules.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub key: Key<'a>,
    pub data: Value<'a>,
    pub private: bool,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn parse(tape: &'a mut Tape, line: &'a [u8], rules: Rules) -> Result<Self, InputError> {
        Self::of(tape.parse(line, rules)?)
    }

    #[inline(always)]
    pub fn of(line: Value<'a>) -> Result<Self, InputError> {
        let envelope = Envelope::of(line)?;
        let key = envelope.key()?;
        let bad = |what| InputError::new(Code::BadEnvelope, what);
        let data = envelope.data.ok_or_else(|| bad("the line has no \"data\""))?;
        let private = envelope.private.map_or(Some(false), Value::as_bool);
        Ok(Self { key, data, private: private.ok_or_else(|| bad("\"private\" must be true or false"))? })
    }

    /// Appends the canonical record. One that is too large leaves `out` as it was.
    #[inline]
    pub fn write_canonical(&self, out: &mut String) -> Result<(), InputError> {
        let start = out.len();
        out.push_str("{\"id\":");
        crate::json::write_string(self.key.id, out);
        out.push_str(",\"type\":");
        crate::json::write_string(self.key.slug, out);
        out.push_str(",\"data\":");
        self.data.write_canonical(out);
        out.push('}');
        let size = out.len() - start;
        if size > MAX_RECORD_BYTES {
            out.truncate(start);
            let what = format!("the canonical record is {size} bytes, over the limit of {MAX_RECORD_BYTES}");
            return Err(InputError::new(Code::RecordTooLarge, what));
        }
        Ok(())
    }

    /// The files that this record refers to, in order, each once.
    #[inline]
    pub fn files(&self) -> Vec<FileHash> {
        let mut found = Vec::new();
        if self.data.text_mentions_file() {
            collect_files(self.data, &mut found);
            found.sort_unstable();
            found.dedup();
        }
        found
    }
}

fn collect_files(value: Value<'_>, found: &mut Vec<FileHash>) {
    let reference = || value.get("$file")?.as_str()?.strip_prefix("sha256:")?.parse().ok();
    match reference() {
        Some(file) => found.push(file),
        None => value
            .items()
            .chain(value.members().map(|(_, member)| member))
            .for_each(|child| collect_files(child, found)),
    }
}

/// The non-empty lines of NDJSON text, without their line ends.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text)
        .chain([text.len()])
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
        .filter(|line| !line.iter().all(|byte| matches!(byte, b' ' | b'\t' | b'\r')))
}
