//! Reading carried-over and removed records: to validate them again, and to follow their file references.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use underlay_protocol::{
    FileHash, SetKind,
    json::{Rules, Tape},
    record::Record,
};
use underlay_repository::{
    Error, Result,
    body::{StoredLeaf, Stretch},
    task::{Task, offload},
};
use underlay_schema::{Budget, Schema};

use crate::{
    BadRecord, BadRecords, Staging,
    files::{Deltas, Spill},
};

const SHARE_BYTES: usize = 1 << 20;

/// What to find out about some base records.
#[derive(Clone)]
pub(crate) struct Question {
    pub validate: Option<Arc<Schema>>,
    /// The set whose files lose these records' references, and the one whose files gain them.
    pub leave: Option<SetKind>,
    pub enter: Option<SetKind>,
}

#[derive(Default)]
struct Findings {
    bad: BadRecords,
    references: Vec<(FileHash, SetKind, i64)>,
    gave_up: bool,
}

pub(crate) struct Inspector {
    share: Vec<(Stretch, Question)>,
    share_bytes: usize,
    running: VecDeque<Task<Result<Findings>>>,
    bad: BadRecords,
    /// A schema used up the work allowed. The commit is refused, and asking more would only burn time.
    gave_up: bool,
    pub deltas: Deltas,
}

impl Inspector {
    pub fn new(staging: &Staging) -> Self {
        Self {
            share: Vec::new(),
            share_bytes: 0,
            running: VecDeque::new(),
            bad: BadRecords::default(),
            gave_up: false,
            deltas: Deltas::new(staging),
        }
    }

    pub async fn ask(
        &mut self,
        leaf: &StoredLeaf,
        mut entries: Range<usize>,
        question: Question,
    ) -> Result<()> {
        while !entries.is_empty() && !self.gave_up {
            let stretch = leaf.next_stretch(&mut entries).await?;
            self.share_bytes += stretch.bytes();
            self.share.push((stretch, question.clone()));
            if self.share_bytes >= SHARE_BYTES {
                self.dispatch(2 * rayon::current_num_threads()).await?;
            }
        }
        Ok(())
    }

    /// Starts on the current share, and waits until at most `in_flight` are running.
    async fn dispatch(&mut self, in_flight: usize) -> Result<()> {
        if !self.share.is_empty() {
            let (share, bytes) = (std::mem::take(&mut self.share), std::mem::take(&mut self.share_bytes));
            self.running.push_back(Task::spawn(offload(move || answer(&share, bytes))));
        }
        while self.running.len() > in_flight
            && let Some(running) = self.running.pop_front()
        {
            let findings = running.await?;
            self.bad.append(findings.bad, 0);
            self.gave_up |= findings.gave_up;
            for (file, set, by) in findings.references {
                self.deltas.add(file, set, by).await?;
            }
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<(BadRecords, Vec<Spill>)> {
        self.dispatch(0).await?;
        Ok((self.bad, self.deltas.finish().await?))
    }
}

fn answer(share: &[(Stretch, Question)], bytes: usize) -> Result<Findings> {
    let (mut tape, mut budget, mut findings) =
        (Tape::default(), Budget::for_bytes(bytes), Findings::default());
    let file_marker = memchr::memmem::Finder::new("\"$file\":");
    for (stretch, question) in share {
        for (entry, text) in stretch.records()? {
            if question.validate.is_none() && file_marker.find(text).is_none() {
                continue;
            }
            let record = Record::parse(&mut tape, text, Rules::Stored);
            let record = record.map_err(|error| {
                Error::damaged(stretch.leaf().record_hex(entry).unwrap_or_default(), error)
            })?;
            if let Some(Err(errors)) =
                question.validate.as_ref().map(|schema| schema.validate(record.data, &mut budget))
            {
                let (id, slug) = (Some(record.key.id.to_owned()), Some(record.key.slug.to_owned()));
                findings.bad.push(BadRecord { line: None, id, slug, errors });
                if budget.is_spent() {
                    return Ok(Findings { gave_up: true, ..findings });
                }
            }
            for file in record.files() {
                findings.references.extend(question.leave.map(|set| (file, set, -1)));
                findings.references.extend(question.enter.map(|set| (file, set, 1)));
            }
        }
    }
    Ok(findings)
}
