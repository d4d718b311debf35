//! Changes in memory, packed into a few allocations.

use underlay_protocol::{FileHash, RecordHash, SetKind};
use underlay_repository::body::is_inline;

use crate::{Key, run::RunId};

/// Where a run keeps a large record, already compressed as the repository wants it.
#[derive(Clone, Copy)]
pub(crate) struct Blob {
    pub run: RunId,
    pub offset: u64,
    pub len: u32,
}

/// The part of a change that has a fixed size.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub ordinal: u32,
    /// The set that the record goes to; none for a delete, whose other fields are zero.
    pub set: Option<SetKind>,
    /// `tz(id)`.
    pub zeros: u8,
    pub size: u32,
    pub hash: RecordHash,
}

impl Head {
    pub fn delete(ordinal: u32) -> Self {
        Self { ordinal, set: None, zeros: 0, size: 0, hash: RecordHash([0; 32]) }
    }

    /// How much of a batch's text the record takes.
    #[inline]
    pub fn line_len(&self) -> usize {
        if is_inline(self.size.into()) { self.size as usize } else { 0 }
    }
}

/// What few changes have.
#[derive(Clone, Default)]
pub(crate) struct Extras {
    pub files: Vec<FileHash>,
    pub blob: Option<Blob>,
}

#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub head: &'a Head,
    pub id: &'a str,
    /// The id, then the canonical record unless it is large.
    pub text: &'a str,
    pub extras: Option<&'a Extras>,
}

impl<'a> Change<'a> {
    #[inline]
    pub fn line(&self) -> &'a str {
        &self.text[self.id.len()..]
    }

    #[inline]
    pub fn files(&self) -> &'a [FileHash] {
        self.extras.map_or(&[], |extras| &extras.files)
    }

    #[inline]
    pub fn blob(&self) -> Option<Blob> {
        self.extras?.blob
    }

    pub fn key(&self) -> Key {
        Key(self.head.ordinal, self.id.to_owned())
    }

    /// About how much memory it takes.
    #[inline]
    pub fn weight(&self) -> usize {
        size_of::<Slot>() + self.text.len() + size_of_val(self.files())
    }
}

struct Slot {
    head: Head,
    start: u32,
    id_len: u32,
    /// An index into `Batch::extras`; out of range if there are none.
    extras: u32,
}

#[derive(Default)]
pub(crate) struct Batch {
    pub text: String,
    slots: Vec<Slot>,
    extras: Vec<Extras>,
}

impl Batch {
    pub fn with_capacity(text_bytes: usize, changes: usize) -> Self {
        Self {
            text: String::with_capacity(text_bytes),
            slots: Vec::with_capacity(changes),
            extras: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// About how much memory it takes, and a little more than it takes in a run.
    pub fn weight(&self) -> usize {
        let extras = self.extras.iter().map(|extras| size_of::<Extras>() + size_of_val(&extras.files[..]));
        size_of_val(&self.slots[..]) + self.text.len() + extras.sum::<usize>()
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.slots.clear();
        self.extras.clear();
    }

    #[inline]
    pub fn id(&self, index: usize) -> &str {
        let slot = &self.slots[index];
        &self.text[slot.start as usize..][..slot.id_len as usize]
    }

    #[inline]
    pub fn head(&self, index: usize) -> &Head {
        &self.slots[index].head
    }

    #[inline]
    pub fn get(&self, index: usize) -> Change<'_> {
        let slot = &self.slots[index];
        let text = &self.text[slot.start as usize..][..slot.id_len as usize + slot.head.line_len()];
        Change {
            head: &slot.head,
            id: &text[..slot.id_len as usize],
            text,
            extras: self.extras.get(slot.extras as usize),
        }
    }

    /// The index of the first change above `id`, in a sorted batch of one type.
    pub fn first_above(&self, id: &str) -> usize {
        self.slots.partition_point(|slot| &self.text[slot.start as usize..][..slot.id_len as usize] <= id)
    }

    /// Adds a change whose id and line are already in the text, from `start` on.
    #[inline]
    pub fn adopt(&mut self, head: Head, start: usize, id_len: usize, extras: Option<Extras>) {
        let index = if extras.is_some() { self.extras.len() as u32 } else { u32::MAX };
        self.extras.extend(extras);
        self.slots.push(Slot { head, start: start as u32, id_len: id_len as u32, extras: index });
    }

    #[inline]
    pub fn push(&mut self, change: Change<'_>) {
        self.adopt(*change.head, self.text.len(), change.id.len(), change.extras.cloned());
        self.text.push_str(change.text);
    }

    pub fn blobs_mut(&mut self) -> impl Iterator<Item = &mut Blob> {
        self.extras.iter_mut().filter_map(|extras| extras.blob.as_mut())
    }
}

/// The first bytes of an id as a number that sorts as they do, with zeros past its end.
#[inline]
pub(crate) fn sort_prefix<const N: usize>(id: &[u8]) -> [u8; N] {
    id.first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|index| id.get(index).copied().unwrap_or(0)))
}
