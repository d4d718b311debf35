//! What is kept of the input between readings: an entry for each record, and what to do with it.

use underlay_protocol::{RecordHash, record::Key};

use super::sort::Entries;
use crate::{
    Error, Result,
    input::{Chunk, Input, Item, Scratch, Span},
    parallel::map_in_order,
};

/// Ends the type in a key. It sorts below all that a type can hold, so keys sort by type, then id.
pub(super) const TYPE_END: &str = "\0";

pub(super) fn split_key(key: &[u8]) -> Key<'_> {
    let parts = std::str::from_utf8(key).ok().and_then(|key| key.split_once(TYPE_END));
    let (slug, id) = parts.unwrap_or_default();
    Key { id, slug }
}

/// What comparing needs to know of a record.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub chunk: u32,
    pub index: u32,
    pub line: u64,
    pub private: Option<bool>,
    /// Left out where the base has nothing to compare it with.
    pub hash: Option<RecordHash>,
}

impl Entry {
    pub fn write(&self, key: Key<'_>, entries: &mut Entries) {
        let private = self.private.map_or(2, u8::from);
        let hash = self.hash.as_ref().map_or(&[][..], |hash| &hash.0);
        entries.push(
            &[key.slug.as_bytes(), TYPE_END.as_bytes(), key.id.as_bytes()],
            &[
                &self.chunk.to_le_bytes(),
                &self.index.to_le_bytes(),
                &self.line.to_le_bytes(),
                &[private],
                hash,
            ],
        );
    }

    pub fn read(value: &[u8]) -> Option<Self> {
        let (chunk, value) = value.split_first_chunk()?;
        let (index, value) = value.split_first_chunk()?;
        let (line, value) = value.split_first_chunk()?;
        let (&private, hash) = value.split_first()?;
        Some(Self {
            chunk: u32::from_le_bytes(*chunk),
            index: u32::from_le_bytes(*index),
            line: u64::from_le_bytes(*line),
            private: (private < 2).then_some(private == 1),
            hash: hash.try_into().ok().map(RecordHash),
        })
    }
}

/// How a record that has to be sent is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sent {
    AsWritten = 1,
    KeptPrivate = 2,
}

pub(super) struct Marks {
    pub span: Span,
    pub digest: u128,
    /// Two bits an item; empty until one is marked.
    bits: Vec<u8>,
    count: usize,
}

impl Marks {
    pub fn new(chunk: &Chunk) -> Self {
        Self { span: chunk.span, digest: chunk.digest(), bits: Vec::new(), count: chunk.count() }
    }

    pub fn set(&mut self, index: usize, sent: Sent) {
        self.bits.resize(self.count.div_ceil(4), 0);
        self.bits[index / 4] |= (sent as u8) << (index % 4 * 2);
    }

    fn get(&self, index: usize) -> Option<Sent> {
        match self.bits.get(index / 4)? >> (index % 4 * 2) & 3 {
            0 => None,
            1 => Some(Sent::AsWritten),
            _ => Some(Sent::KeptPrivate),
        }
    }
}

/// The input, with the records to send marked.
pub(super) struct Selection {
    pub input: Input,
    pub chunks: Vec<Marks>,
}

impl Selection {
    /// Reads the input again, and folds each chunk's marked items into a `T` on any core.
    pub fn revisit<T: Default + Send>(
        &self,
        visit: impl Fn(&Item<'_>, Sent, &mut Scratch, &mut T) -> Result<(), crate::Problem> + Sync,
        mut consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let changed =
            |marks: &Marks| Error::InputChanged(self.input.place(marks.span, 0, 0).file.to_string());
        let wanted = self.chunks.iter().rposition(|marks| !marks.bits.is_empty()).map_or(0, |last| last + 1);
        let quiet = crate::Observer::default();
        let mut chunks = self.input.chunks(&quiet);
        let jobs = self.chunks[..wanted]
            .iter()
            .map(|marks| Ok((marks, chunks.next().ok_or_else(|| changed(marks))??)));
        let work = |(marks, chunk): (&Marks, Chunk)| {
            if chunk.digest() != marks.digest {
                return Err(changed(marks));
            }
            let (mut scratch, mut folded) = (Scratch::default(), T::default());
            for (item, sent) in
                chunk.items().filter_map(|item| marks.get(item.index).map(|sent| (item, sent)))
            {
                visit(&item, sent, &mut scratch, &mut folded)
                    .map_err(|problem| problem.at(self.input.place_of(&item)))?;
            }
            Ok(folded)
        };
        map_in_order(jobs, work, |folded| consume(folded?))
    }
}
