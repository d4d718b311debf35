//! Checking, canonicalizing and hashing some whole lines of a request.

use underlay_protocol::{
    InputError, RecordHash, SetKind,
    json::{Rules, Tape},
    record::{self, Key, Record},
    tree::trailing_zeros,
};
use underlay_repository::{body::is_inline, gzip};
use underlay_schema::{Budget, Schema};

use super::{BadRecord, BadRecords, Lines};
use crate::{
    TypeSet,
    batch::{Batch, Blob, Extras, Head},
    run::RunId,
    staging::seal,
};

pub(super) struct Piece {
    /// In the order of the lines.
    pub batch: Batch,
    /// The large records, compressed. Their `Blob`s count from the start of this and name no run yet.
    pub blobs: Vec<u8>,
    pub lines: u64,
    pub bad: BadRecords,
    /// The schema used up the work allowed, so the remaining lines were not checked.
    pub gave_up: bool,
}

fn refuse(key: Key<'_>, errors: Vec<String>) -> BadRecord {
    BadRecord { line: None, id: Some(key.id.to_owned()), slug: Some(key.slug.to_owned()), errors }
}

impl From<InputError> for BadRecord {
    fn from(error: InputError) -> Self {
        Self { line: None, id: None, slug: None, errors: vec![error.to_string()] }
    }
}

#[inline]
fn find_type<'a>(types: &'a TypeSet, key: Key<'_>) -> Result<(u32, &'a Schema), BadRecord> {
    types
        .find(key.slug)
        .ok_or_else(|| refuse(key, vec![format!("the session has no schema for the type {:?}", key.slug)]))
}

impl Piece {
    /// Stops early once there are more than `max_lines`.
    pub fn check(text: &[u8], types: &TypeSet, kind: Lines, max_lines: u64) -> Self {
        let lines = memchr::memchr_iter(b'\n', text).take(max_lines as usize).count() + 1;
        let batch = Batch::with_capacity(text.len() + text.len() / 8, lines);
        let mut piece =
            Self { batch, blobs: Vec::new(), lines: 0, bad: BadRecords::default(), gave_up: false };
        let (mut tape, mut budget) = (Tape::default(), Budget::for_bytes(text.len()));
        for line in record::lines(text).take(max_lines as usize + 1) {
            piece.lines += 1;
            let added = match kind {
                Lines::Deletes => piece.add_delete(&mut tape, line, types),
                Lines::Records { strip_unknown_fields } => {
                    piece.add_record(&mut tape, line, types, strip_unknown_fields, &mut budget)
                }
            };
            if let Err(refused) = added {
                piece.bad.push(BadRecord { line: Some(piece.lines), ..refused });
                piece.gave_up = budget.is_spent();
                if piece.gave_up {
                    break;
                }
            }
        }
        if !piece.blobs.is_empty() {
            piece.batch.text.shrink_to_fit();
        }
        piece
    }

    fn add_delete(&mut self, tape: &mut Tape, line: &[u8], types: &TypeSet) -> Result<(), BadRecord> {
        let key = Key::of(tape.parse(line, Rules::Pushed)?)?;
        self.batch.adopt(Head::delete(find_type(types, key)?.0), self.batch.text.len(), key.id.len(), None);
        self.batch.text.push_str(key.id);
        Ok(())
    }

    #[inline]
    fn add_record(
        &mut self,
        tape: &mut Tape,
        line: &[u8],
        types: &TypeSet,
        strip: bool,
        budget: &mut Budget,
    ) -> Result<(), BadRecord> {
        let record = Record::parse(tape, line, Rules::Pushed)?;
        let start = self.batch.text.len();
        // The size rule is an input rule, so it is checked before anything about the type.
        self.write(&record)?;
        let (ordinal, schema) = find_type(types, record.key)?;
        if !schema.has_unlisted_members(record.data) {
            return self.admit(&record, start, ordinal, schema, budget);
        }
        if !strip {
            let unlisted = record.data.members().filter(|(name, _)| !schema.lists_member(name)).take(10);
            let describe = |name: &str| {
                let name: String = name.chars().take(100).collect();
                format!(
                    "the field {name:?} is not in the schema's properties; add it there, or push with strip_unknown_fields"
                )
            };
            return Err(refuse(record.key, unlisted.map(|(name, _)| describe(name)).collect()));
        }
        let (mut stripped, mut stripped_tape) = (String::new(), Tape::default());
        record.data.write_members(|name| schema.lists_member(name), &mut stripped);
        let record = Record { data: stripped_tape.parse(stripped.as_bytes(), Rules::Stored)?, ..record };
        self.batch.text.truncate(start);
        self.write(&record)?;
        self.admit(&record, start, ordinal, schema, budget)
    }

    #[inline]
    fn write(&mut self, record: &Record<'_>) -> Result<(), BadRecord> {
        self.batch.text.push_str(record.key.id);
        record
            .write_canonical(&mut self.batch.text)
            .map_err(|error| refuse(record.key, vec![error.to_string()]))
    }

    /// Validates and adds the record whose id and line end the text, from `start` on.
    #[inline]
    fn admit(
        &mut self,
        record: &Record<'_>,
        start: usize,
        ordinal: u32,
        schema: &Schema,
        budget: &mut Budget,
    ) -> Result<(), BadRecord> {
        schema.validate(record.data, budget).map_err(|errors| refuse(record.key, errors))?;
        let line_start = start + record.key.id.len();
        let line = &self.batch.text.as_bytes()[line_start..];
        let head = Head {
            ordinal,
            set: Some(SetKind::of(record.private || schema.is_private())),
            zeros: trailing_zeros(record.key.id),
            size: line.len() as u32,
            hash: RecordHash::of(line),
        };
        let mut extras = Extras { files: record.files(), blob: None };
        if !is_inline(head.size.into()) {
            let offset = self.blobs.len();
            gzip::append_member(line, &mut self.blobs);
            seal(&mut self.blobs, offset);
            extras.blob = Some(Blob {
                run: RunId::UNSET,
                offset: offset as u64,
                len: (self.blobs.len() - offset) as u32,
            });
            self.batch.text.truncate(line_start);
        }
        let extras = Some(extras).filter(|extras| extras.blob.is_some() || !extras.files.is_empty());
        self.batch.adopt(head, start, record.key.id.len(), extras);
        Ok(())
    }
}
