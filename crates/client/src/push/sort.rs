//! Sorts keyed entries in bounded memory, through one nameless temporary file.

use std::{
    cmp::Ordering,
    collections::{BinaryHeap, binary_heap::PeekMut},
    fs::File,
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
    ops::Range,
    rc::Rc,
};

use rayon::slice::ParallelSliceMut;

/// Two lengths, each a `u16`, come before an entry's key and value.
const HEAD: usize = 4;
/// The longest entry.
const MIN_BUFFER: usize = 4 << 10;

/// Entries end to end.
#[derive(Default)]
pub(super) struct Entries(Vec<u8>);

/// The key and value of the entry that `bytes` starts with, if it is all there.
fn first(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&[a, b, c, d], rest) = bytes.split_first_chunk::<HEAD>()?;
    let (key, rest) = rest.split_at_checked(u16::from_le_bytes([a, b]).into())?;
    Some((key, rest.get(..u16::from_le_bytes([c, d]).into())?))
}

fn len((key, value): (&[u8], &[u8])) -> usize {
    HEAD + key.len() + value.len()
}

impl Entries {
    /// The key and the value are each given in parts.
    #[inline(always)]
    pub fn push(&mut self, key: &[&[u8]], value: &[&[u8]]) {
        let len = |parts: &[&[u8]]| (parts.iter().map(|part| part.len()).sum::<usize>() as u16).to_le_bytes();
        self.0.extend_from_slice([len(key), len(value)].as_flattened());
        key.iter().for_each(|part| self.0.extend_from_slice(part));
        value.iter().for_each(|part| self.0.extend_from_slice(part));
    }

    fn keys(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let (start, entry) = (at, first(&self.0[at..])?);
            at += len(entry);
            Some((start, entry.0))
        })
    }
}

/// Entries with one key come out in the order they went in.
pub(super) struct Sorter {
    memory: usize,
    pending: Entries,
    order: Vec<(u64, usize)>,
    file: BufWriter<File>,
    runs: Vec<Range<u64>>,
}

impl Sorter {
    pub fn new(memory: usize) -> io::Result<Self> {
        let file = BufWriter::with_capacity(256 << 10, tempfile::tempfile()?);
        Ok(Self {
            memory,
            pending: Entries(Vec::with_capacity(memory)),
            order: Vec::new(),
            file,
            runs: Vec::new(),
        })
    }

    pub fn add(&mut self, entries: &Entries) -> io::Result<()> {
        if self.pending.0.len() + entries.0.len() > self.memory {
            self.spill()?;
        }
        self.pending.0.extend_from_slice(&entries.0);
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let Self { pending, order, file, runs, .. } = self;
        // Keys share their type and often more, so the bytes after that decide most comparisons.
        let Some(shared) = pending.keys().map(|(_, key)| key).reduce(|shared, key| {
            if key.starts_with(shared) {
                return shared;
            }
            &shared[..shared.iter().zip(key).take_while(|(a, b)| a == b).count()]
        }) else {
            return Ok(());
        };
        let prefix = |key: &[u8]| {
            u64::from_be_bytes(std::array::from_fn(|n| *key.get(shared.len() + n).unwrap_or(&0)))
        };
        let entry = |at: usize| first(&pending.0[at..]).unwrap_or_default();
        order.clear();
        order.extend(pending.keys().map(|(at, key)| (prefix(key), at)));
        order.par_sort_unstable_by_key(|&(prefix, _)| prefix);
        for tied in order.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
            tied.par_sort_unstable_by_key(|&(_, at)| (entry(at).0, at));
        }
        for &(_, at) in order.iter() {
            file.write_all(&pending.0[at..at + len(entry(at))])?;
        }
        let start = runs.last().map_or(0, |run| run.end);
        runs.push(start..start + pending.0.len() as u64);
        pending.0.clear();
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Sorted> {
        self.spill()?;
        let file = self.file.into_inner().map_err(io::IntoInnerError::into_error)?;
        let read_bytes = (self.memory / self.runs.len().max(1)).clamp(MIN_BUFFER, 256 << 10);
        let mut runs = BinaryHeap::new();
        for unread in self.runs {
            let mut run = Box::new(Run { unread, buffer: Vec::new(), at: 0, key: 0..0 });
            run.settle(&file, read_bytes)?;
            runs.push(run);
        }
        Ok(Sorted { file: file.into(), read_bytes, runs })
    }
}

#[derive(Clone)]
struct Run {
    unread: Range<u64>,
    buffer: Vec<u8>,
    at: usize,
    key: Range<usize>,
}

impl Run {
    /// Brings the whole entry at `at` into the buffer; false at the run's end.
    fn settle(&mut self, mut file: &File, read_bytes: usize) -> io::Result<bool> {
        if first(&self.buffer[self.at..]).is_none() {
            self.buffer.drain(..std::mem::take(&mut self.at));
            let (kept, wanted) =
                (self.buffer.len(), (self.unread.end - self.unread.start).min(read_bytes as u64));
            self.buffer.reserve_exact(wanted as usize);
            self.buffer.resize(kept + wanted as usize, 0);
            file.seek(SeekFrom::Start(self.unread.start))?;
            file.read_exact(&mut self.buffer[kept..])?;
            self.unread.start += wanted;
        }
        let Some((key, _)) = first(&self.buffer[self.at..]) else { return Ok(false) };
        self.key = self.at + HEAD..self.at + HEAD + key.len();
        Ok(true)
    }

    fn rank(&self) -> (&[u8], u64) {
        (&self.buffer[self.key.clone()], self.unread.end)
    }
}

/// Reversed, since the heap yields its greatest.
impl Ord for Run {
    fn cmp(&self, other: &Self) -> Ordering {
        other.rank().cmp(&self.rank())
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for Run {}

/// A clone reads on from the same place, by itself.
#[derive(Clone)]
pub(super) struct Sorted {
    file: Rc<File>,
    read_bytes: usize,
    runs: BinaryHeap<Box<Run>>,
}

impl Sorted {
    /// The next key and value.
    pub fn peek(&self) -> Option<(&[u8], &[u8])> {
        self.runs.peek().and_then(|run| first(&run.buffer[run.at..]))
    }

    pub fn advance(&mut self) -> io::Result<()> {
        if let Some(mut run) = self.runs.peek_mut() {
            run.at += first(&run.buffer[run.at..]).map_or(0, len);
            if !run.settle(&self.file, self.read_bytes)? {
                PeekMut::pop(run);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_amount_of_memory_gives_the_stable_order() {
        let key =
            |n: u32| format!("T\0{}{}", "p".repeat(n as usize % 3 * 9), n.wrapping_mul(2_654_435_761) % 701);
        let mut expected: Vec<_> =
            (0..5000).map(|n| (key(n).into_bytes(), n.to_le_bytes().to_vec())).collect();
        let sorted = [500, 20_000, 1 << 20].map(|memory| {
            let mut sorter = Sorter::new(memory).unwrap();
            for (key, value) in &expected {
                let mut entries = Entries::default();
                entries.push(&[key], &[value]);
                sorter.add(&entries).unwrap();
            }
            let (mut sorted, mut found) = (sorter.finish().unwrap(), Vec::new());
            while let Some((key, value)) = sorted.peek() {
                found.push((key.to_vec(), value.to_vec()));
                sorted.advance().unwrap();
            }
            found
        });
        expected.sort_by(|a, b| a.0.cmp(&b.0));
        assert!(sorted.iter().all(|found| *found == expected));
    }
}
