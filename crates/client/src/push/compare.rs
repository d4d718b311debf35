//! Walks the input's ids beside the base's, to find what is repeated, new, changed and gone.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufWriter, Write},
};

use underlay_protocol::{TypeSlug, json::write_string, record::Key};

use super::{
    Counts, Push,
    base::Base,
    index::{Entry, Sent, split_key},
    manifest::Listing,
    scan::Scanned,
    types::Types,
};
use crate::{
    Cause, Error, Guard, Observer, Problem, Result, Stage,
    problem::{Problems, excerpt},
};

const REPORT_EVERY: u64 = 4096;

pub(super) struct Comparison {
    pub counts: Counts,
    /// The delete lines.
    pub deletes: File,
    /// The first change that the push does not allow.
    pub guard: Option<Guard>,
}

/// What tells whether a type's new records are about to be public only because nobody said otherwise.
#[derive(Default)]
struct Privacy {
    new_unmarked: u64,
    input_has_marks: bool,
    base_has_public: bool,
}

impl Privacy {
    fn is_doubtful(&self) -> bool {
        self.new_unmarked > 0 && !self.input_has_marks && !self.base_has_public
    }
}

struct Walk<'a> {
    push: &'a Push,
    types: &'a Types,
    counts: Counts,
    deletes: BufWriter<File>,
    /// How many records each synced type loses.
    deleted: BTreeMap<TypeSlug, u64>,
    revealed: Option<Guard>,
    /// For the input's types that are public and already have records.
    privacy: BTreeMap<TypeSlug, Privacy>,
}

/// Marks the records to send in `scanned`.
pub(super) fn compare(
    scanned: &mut Scanned,
    mut listed: Base,
    push: &Push,
    types: &Types,
    problems: &mut Problems,
    observer: &Observer,
) -> Result<Comparison> {
    let Scanned { selection, sorted, slugs, records, .. } = scanned;
    observer.start(Stage::Comparing, *records);
    let may_be_all_private = |slug: &&TypeSlug| {
        types.held.get(*slug).is_some_and(|held| held.count > 0 && !held.is_private)
            && types.schema(slug.as_str()).is_some_and(|schema| !schema.is_private())
            && !push.allow.make_public
    };
    let mut walk = Walk {
        push,
        types,
        counts: Counts { read: *records, ..Counts::default() },
        deletes: BufWriter::new(tempfile::tempfile().map_err(Error::scratch)?),
        deleted: slugs.iter().filter(|_| push.sync).map(|slug| (slug.clone(), 0)).collect(),
        revealed: None,
        privacy: slugs
            .iter()
            .filter(may_be_all_private)
            .map(|slug| (slug.clone(), Privacy::default()))
            .collect(),
    };
    let (mut base, mut seen) = (listed.next()?, 0);
    let (mut last_key, mut last) = (Vec::new(), None::<Entry>);
    while let Some((key, Some(entry))) = sorted.peek().map(|(key, value)| (key, Entry::read(value))) {
        if let Some(earlier) = last.filter(|_| key == last_key) {
            let place = |at: Entry| {
                selection.input.place(selection.chunks[at.chunk as usize].span, at.index as usize, at.line)
            };
            let message = format!("{} is also at {}", describe(key), place(earlier));
            problems.add(Problem::new(Cause::RepeatedId, message).at(place(entry)));
        } else {
            while let Some(gone) = base.take_if(|base| *base.key < *key) {
                walk.lacks(&gone)?;
                base = listed.next()?;
            }
            let held = base.take_if(|base| base.key == key);
            walk.weigh_privacy(key, Some(&entry), held.as_ref());
            if let Some(sent) = walk.holds(&entry, held.as_ref()) {
                selection.chunks[entry.chunk as usize].set(entry.index as usize, sent);
            }
            if held.is_some() {
                base = listed.next()?;
            }
            key.clone_into(&mut last_key);
            last = Some(entry);
        }
        sorted.advance().map_err(Error::scratch)?;
        seen += 1;
        if seen % REPORT_EVERY == 0 {
            observer.advance(REPORT_EVERY);
        }
    }
    while let Some(gone) = base.filter(|base| walk.needs_base_from(split_key(&base.key).slug)) {
        walk.lacks(&gone)?;
        base = listed.next()?;
    }
    for (slug, privacy) in &mut walk.privacy {
        privacy.base_has_public |= listed.has_unlisted_public(slug);
    }
    walk.finish()
}

fn describe(key: &[u8]) -> String {
    let Key { id, slug } = split_key(key);
    format!("the {slug} with id {}", excerpt(id))
}

impl Walk<'_> {
    /// Whether the rest of the base, which starts in this type, can still change anything.
    fn needs_base_from(&self, slug: &str) -> bool {
        let doubtful =
            self.privacy.iter().rev().find(|(_, privacy)| privacy.is_doubtful()).map(|(slug, _)| slug);
        self.deleted.keys().next_back().max(doubtful).is_some_and(|last| slug <= last.as_str())
    }

    fn weigh_privacy(&mut self, key: &[u8], entry: Option<&Entry>, base: Option<&Listing>) {
        if !self.privacy.is_empty()
            && let Some(privacy) = self.privacy.get_mut(split_key(key).slug)
        {
            privacy.input_has_marks |= entry.is_some_and(|entry| entry.private.is_some());
            privacy.base_has_public |= base.is_some_and(|base| !base.private);
            privacy.new_unmarked += u64::from(base.is_none());
        }
    }

    /// Decides about a record of the input.
    fn holds(&mut self, entry: &Entry, base: Option<&Listing>) -> Option<Sent> {
        let Some(base) = base else {
            self.counts.added += 1;
            return Some(Sent::AsWritten);
        };
        let slug = split_key(&base.key).slug;
        let type_is_private = self.types.schema(slug).is_some_and(|schema| schema.is_private());
        // If it is not sent, the type's old and new privacy decide which set it is carried into.
        let type_was_private = self.types.held.get(slug).is_some_and(|held| held.is_private);
        let is_marked = base.private && !type_was_private && !type_is_private;
        let is_kept = is_marked && entry.private.is_none() && !self.push.allow.make_public;
        let will_be_marked = !type_is_private && (is_kept || entry.private == Some(true));
        self.counts.kept_private += u64::from(is_kept);
        self.counts.turned_public += u64::from(is_marked && !will_be_marked);
        if is_marked && !will_be_marked && !self.push.allow.make_public {
            let first = || Guard::RecordsTurnPublic { count: 0, example: describe(&base.key) };
            if let Guard::RecordsTurnPublic { count, .. } = self.revealed.get_or_insert_with(first) {
                *count += 1;
            }
        }
        if entry.hash == Some(base.hash) && is_marked == will_be_marked {
            self.counts.unchanged += 1;
            return None;
        }
        self.counts.updated += 1;
        Some(if is_kept { Sent::KeptPrivate } else { Sent::AsWritten })
    }

    /// Decides about a record that only the base has.
    fn lacks(&mut self, base: &Listing) -> Result<()> {
        self.weigh_privacy(&base.key, None, Some(base));
        let Key { id, slug } = split_key(&base.key);
        let Some(deleted) = self.deleted.get_mut(slug) else { return Ok(()) };
        *deleted += 1;
        let mut line = String::from("{\"type\":");
        write_string(slug, &mut line);
        line.push_str(",\"id\":");
        write_string(id, &mut line);
        writeln!(self.deletes, "{line}}}").map_err(Error::scratch)
    }

    fn finish(mut self) -> Result<Comparison> {
        self.counts.deleted = self.deleted.values().sum();
        let mass_delete = self.deleted.into_iter().find_map(|(slug, deleted)| {
            let held = self.types.held.get(&slug)?.count;
            (2 * deleted > held && !self.push.allow.mass_delete).then_some(Guard::MassDelete {
                slug,
                deleted,
                held,
            })
        });
        // The flag that this guard asks for would also release those that are kept private without it.
        if let Some(Guard::RecordsTurnPublic { count, .. }) = &mut self.revealed {
            *count += self.counts.kept_private;
        }
        self.counts.turned_public += self.types.turning_public().map(|(_, held)| held.count).sum::<u64>();
        let doubtful = self.privacy.into_iter().find(|(_, privacy)| privacy.is_doubtful());
        let unmarked =
            doubtful.map(|(slug, privacy)| Guard::PublicAmongPrivate { slug, count: privacy.new_unmarked });
        let type_revealed = self
            .types
            .turning_public()
            .next()
            .filter(|_| !self.push.allow.make_public)
            .map(|(slug, _)| Guard::TypeTurnsPublic(slug.clone()));
        Ok(Comparison {
            counts: self.counts,
            deletes: self.deletes.into_inner().map_err(|error| Error::scratch(error.into_error()))?,
            guard: type_revealed.or(self.revealed).or(unmarked).or(mass_delete),
        })
    }
}
