//! The reading that checks every record, infers what has no schema, and indexes the ids.

use std::collections::{BTreeMap, BTreeSet};

use underlay_protocol::{
    RecordHash, TypeSlug,
    json::{Rules, Tape},
    record::{MAX_RECORD_BYTES, Record},
};
use underlay_schema::Budget;

use super::{
    Push,
    index::{Entry, Marks, Selection},
    sort::{Entries, Sorted, Sorter},
    types::Types,
};
use crate::{
    Cause, Error, Observer, Place, Problem, Result, Stage,
    infer::Shape,
    input::{Chunk, Input, Parsed, Scratch},
    parallel::map_in_order,
    problem::Problems,
};

const SORT_MEMORY: usize = 24 << 20;
/// Canonical form makes no text more than six times as long (`1e20`), envelope included.
const SURELY_SMALL: usize = MAX_RECORD_BYTES / 8;

pub(super) struct Scanned {
    pub selection: Selection,
    pub sorted: Sorted,
    /// The types that the input holds.
    pub slugs: BTreeSet<TypeSlug>,
    pub records: u64,
    pub refers_to_files: bool,
}

#[derive(Default)]
struct Findings {
    entries: Entries,
    problems: Vec<Problem>,
    /// For each type met, the part of its data that no schema covers.
    shapes: BTreeMap<String, Shape>,
    refers_to_files: bool,
}

/// Opens and reads the push's input. `types` learns the schemas that were missing.
pub(super) fn scan(
    push: &Push,
    types: &mut Types,
    problems: &mut Problems,
    observer: &Observer,
) -> Result<Scanned> {
    let except: Vec<_> = push.except.iter().chain(&push.files).cloned().collect();
    let mut input = Input::open(&push.inputs, &except, push.read.clone(), observer)?;
    let mut shapes: BTreeMap<String, Shape> = BTreeMap::new();
    if let Some(slug) = push.read.plain.as_ref().map(|plain| plain.slug.as_str()) {
        let columns = input.settle_columns(types.schema_json(slug).as_ref(), observer)?;
        if !columns.is_empty() && (push.add_fields || types.schema(slug).is_none()) {
            shapes.insert(slug.to_owned(), columns);
        }
    }

    observer.start(Stage::Checking, input.stored_bytes());
    let mut sorter = Sorter::new(SORT_MEMORY).map_err(Error::scratch)?;
    let (mut chunks, mut records, mut refers_to_files) = (Vec::<Marks>::new(), 0, false);
    let check = |chunk: Chunk| {
        (Marks::new(&chunk), chunk.count(), Checker::new(push, types, &chunk).run(&input, &chunk))
    };
    map_in_order(input.chunks(observer), check, |(marks, count, findings)| {
        chunks.push(marks);
        records += count as u64;
        refers_to_files |= findings.refers_to_files;
        findings.problems.into_iter().for_each(|problem| problems.add(problem));
        findings.shapes.into_iter().for_each(|(slug, shape)| shapes.entry(slug).or_default().merge(shape));
        sorter.add(&findings.entries).map_err(Error::scratch)
    })?;

    // A failed dump leaves an empty file, and a sync would take that for deletions.
    if records == 0 || push.sync {
        let filled: BTreeSet<_> = chunks.iter().map(|marks| marks.span.file).collect();
        for (_, name) in input.names().enumerate().filter(|(file, _)| !filled.contains(file)) {
            problems.add(Problem::new(Cause::Empty, "it holds no records").at(Place::file(name.clone())));
        }
    }
    let mut slugs = BTreeSet::new();
    for (slug, shape) in shapes.iter().filter_map(|(slug, shape)| Some((slug.parse().ok()?, shape))) {
        if push.remove_types.contains(&slug) {
            return Err(Error::Usage(format!(
                "the type {slug} is to be removed, yet the input holds records of it"
            )));
        }
        if !shape.is_empty() && problems.is_empty() {
            types.learn(
                &slug,
                shape,
                push.read.plain.as_ref().is_some_and(|plain| plain.private),
                observer,
            )?;
        }
        slugs.insert(slug);
    }
    let sorted = sorter.finish().map_err(Error::scratch)?;
    Ok(Scanned { selection: Selection { input, chunks }, sorted, slugs, records, refers_to_files })
}

/// Checks one chunk's records as the server will.
struct Checker<'a> {
    push: &'a Push,
    types: &'a Types,
    budget: Budget,
    canonical: String,
    findings: Findings,
}

impl<'a> Checker<'a> {
    fn new(push: &'a Push, types: &'a Types, chunk: &Chunk) -> Self {
        let budget = Budget::for_bytes(chunk.bytes());
        Self { push, types, budget, canonical: String::new(), findings: Findings::default() }
    }

    fn run(mut self, input: &Input, chunk: &Chunk) -> Findings {
        let (mut scratch, mut faults) = (Scratch::default(), Vec::new());
        for item in chunk.items() {
            match input.parse(&item, &mut scratch) {
                Ok(Parsed { record, private, json }) => {
                    let hash = self.check(record, json.len(), &mut faults);
                    let entry = Entry {
                        chunk: chunk.number as u32,
                        index: item.index as u32,
                        line: item.line,
                        private,
                        hash,
                    };
                    entry.write(record.key, &mut self.findings.entries);
                }
                Err(problem) => faults.push(problem),
            }
            if !faults.is_empty() {
                self.findings
                    .problems
                    .extend(faults.drain(..).map(|problem| problem.at(input.place_of(&item))));
            }
        }
        self.findings
    }

    fn check(
        &mut self,
        record: Record<'_>,
        text_bytes: usize,
        faults: &mut Vec<Problem>,
    ) -> Option<RecordHash> {
        let (slug, schema) = (record.key.slug, self.types.schema(record.key.slug));
        let shape = match self.findings.shapes.get_mut(slug) {
            Some(shape) => shape,
            None => self.findings.shapes.entry(slug.to_owned()).or_default(),
        };
        match schema {
            None => shape.see(record.data, |_| true),
            Some(schema) if !schema.has_unlisted_members(record.data) => {}
            Some(schema) if self.push.strip_unknown_fields => {
                let (mut kept, mut tape) = (String::new(), Tape::default());
                record.data.write_members(|name| schema.lists_member(name), &mut kept);
                let data = tape.parse(kept.as_bytes(), Rules::Stored).ok()?;
                return self.check(Record { data, ..record }, text_bytes, faults);
            }
            Some(schema) if self.push.add_fields => shape.see(record.data, |name| !schema.lists_member(name)),
            Some(schema) => {
                let unlisted = record.data.members().filter(|(name, _)| !schema.lists_member(name));
                let problem =
                    || Problem::new(Cause::UnknownField, format!("the schema of {slug} has no such field"));
                faults.extend(unlisted.map(|(name, _)| problem().in_member(name)));
            }
        }
        if let Some(Err(complaints)) = schema.map(|schema| schema.validate(record.data, &mut self.budget)) {
            faults.extend(complaints.iter().map(|complaint| Problem::from_schema(complaint)));
        }
        self.findings.refers_to_files |= !record.files().is_empty();

        let is_compared = self.types.held.get(slug).is_some_and(|held| held.count > 0);
        self.canonical.clear();
        if (is_compared || text_bytes > SURELY_SMALL)
            && let Err(error) = record.write_canonical(&mut self.canonical)
        {
            faults.push(Problem::new(Cause::TooLarge, error));
        }
        is_compared.then(|| RecordHash::of(self.canonical.as_bytes()))
    }
}
