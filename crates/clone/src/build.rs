//! Building a version from saved changes, with the engine that a server uses.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    pin::pin,
    sync::Arc,
};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use underlay_client::{Changeset, Observer, Stage};
use underlay_commit::{
    Assembled, BadRecords, Base, Commit, Declarations, Division, HeldFiles, Ledger, Limits, Lines, Outcome,
    Request, Run, StageError, Staging, TypeSet, recount, stage,
};
use underlay_protocol::{FileHash, Metadata, json::Rules};
use underlay_repository::{read::View, task::Task};
use underlay_schema::Schema;
use underlay_wire::{OpenSession, ValidationError};

use crate::{Absent, Error, Local, Result};

const NO_LIMITS: Limits = Limits { bytes: u64::MAX, lines: u32::MAX as u64 };
/// While one batch is sorted and written, the next is checked.
const BATCHES_AT_ONCE: usize = 2;

struct Held<'a> {
    folder: PathBuf,
    absent: &'a BTreeMap<FileHash, Absent>,
}

#[async_trait]
impl HeldFiles for Held<'_> {
    async fn sizes(&self, files: &[FileHash]) -> underlay_store::Result<HashMap<FileHash, u64>> {
        let size = |file: &FileHash| {
            let held = self.folder.join(file.to_string()).metadata().ok().map(|held| held.len());
            Some((*file, held.or(self.absent.get(file).map(|absent| absent.size))?))
        };
        Ok(files.iter().filter_map(size).collect())
    }
}

/// The input has passed these checks once already.
fn unexpected(problem: impl std::fmt::Display) -> Error {
    underlay_commit::Error::Inconsistent(problem.to_string()).into()
}

fn refusal(bad: BadRecords, observer: &Observer) -> Error {
    let described = bad.first.into_iter().map(|bad| ValidationError {
        line: bad.line,
        record_id: bad.id,
        slug: bad.slug,
        errors: bad.errors,
    });
    let error = underlay_client::Error::of_records(&Vec::from_iter(described), bad.total, observer);
    error.map_or_else(|| unexpected("records were refused for no reason"), Error::from)
}

async fn types(open: &OpenSession, base: Option<&View>) -> Result<TypeSet> {
    let texts = match (&open.schemas, base) {
        (Some(schemas), _) => schemas.0.clone(),
        (None, Some(base)) => {
            base.schema_texts().await?.into_iter().map(|(slug, text)| (slug.to_string(), text)).collect()
        }
        (None, None) => Vec::new(),
    };
    let compile = |(slug, text): (String, Box<serde_json::value::RawValue>)| {
        Ok((
            slug.parse().map_err(unexpected)?,
            Arc::new(Schema::compile(text.get(), Rules::Stored).map_err(unexpected)?),
        ))
    };
    texts.into_iter().map(compile).collect::<Result<_>>().map(TypeSet::new)
}

async fn stage_runs(
    changeset: &Changeset,
    types: &TypeSet,
    staging: &Staging,
    observer: &Observer,
) -> Result<Vec<Run>> {
    let strip_unknown_fields = changeset.open.strip_unknown_fields.unwrap_or(false);
    observer.start(Stage::Sorting, changeset.lines);
    let runs = changeset.batches().map_err(Error::from).map_ok(|(batch, lines)| {
        let (types, staging, observer) = (types.clone(), staging.clone(), observer.clone());
        Task::spawn(async move {
            let kind = match batch.lines {
                underlay_client::Lines::Records => Lines::Records { strip_unknown_fields },
                underlay_client::Lines::Deletes => Lines::Deletes,
            };
            let staged = match stage(&types, kind, NO_LIMITS, stream::iter([Ok::<_, ()>(batch.body)])).await {
                Err(StageError::Refused(bad)) => return Err(refusal(bad, &observer)),
                staged => staged.map_err(|error| unexpected(format!("{error:?}")))?,
            };
            let run = staged.store(&staging, ()).await?;
            observer.advance(lines);
            Ok(run)
        })
    });
    pin!(runs.try_buffered(BATCHES_AT_ONCE)).try_collect().await
}

impl Local {
    /// Stores the schemas and trees, but no root. The files must be here.
    pub(crate) async fn build(
        &self,
        changeset: &Changeset,
        base: Option<&View>,
        observer: &Observer,
    ) -> Result<Assembled> {
        let staging = Staging::new(&self.repository, "commit");
        staging.clear().await?;
        let built = self.build_in(&staging, changeset, base, observer).await;
        staging.clear().await?;
        built
    }

    async fn build_in(
        &self,
        staging: &Staging,
        changeset: &Changeset,
        base: Option<&View>,
        observer: &Observer,
    ) -> Result<Assembled> {
        let (open, types) = (&changeset.open, types(&changeset.open, base).await?);
        let start = match base {
            Some(base) => {
                Base { snapshot: base.snapshot().clone(), ledger: self.ledger(staging, base).await? }
            }
            None => Base::default(),
        };
        let metadata = open.metadata.as_ref().map(|text| Metadata::parse(text.get(), Rules::Stored));
        let request = Request {
            metadata: metadata.transpose().map_err(unexpected)?.or(start.snapshot.metadata.clone()),
            files: Declarations {
                add: open.files.iter().flat_map(|files| files.add.clone()).collect(),
                ..Declarations::default()
            },
            runs: stage_runs(changeset, &types, staging, observer).await?,
            types: types.clone(),
        };
        let commit = Commit::new(self.repository.clone(), staging.clone(), start, request);
        let ranges = commit.plan(Division::default()).await?;
        observer.start(Stage::Committing, ranges.len() as u64);
        let outputs =
            stream::iter(&ranges).then(|range| commit.build(range)).inspect(|_| observer.advance(1));
        let held = Held { folder: self.dir.join("files"), absent: &self.state.absent_files };
        match commit.assemble(outputs, &held).await? {
            Outcome::Assembled(assembled) => {
                for (_, schema) in types.iter().filter(|_| open.schemas.is_some()) {
                    self.repository.write_schema(schema.canonical()).await?;
                }
                Ok(*assembled)
            }
            Outcome::Invalid(bad) => Err(refusal(bad, observer)),
            Outcome::FilesNeeded(files) => {
                Err(underlay_store::Error::missing(&underlay_repository::keys::file(&files[0])).into())
            }
        }
    }

    /// No pack carries reference counts, so they are counted from the records.
    async fn ledger(&self, staging: &Staging, view: &View) -> Result<Ledger> {
        let Some((hash, ledger)) = self.state.counted else {
            return Ok(recount(&self.repository, staging, None, view).await?);
        };
        if hash == view.hash() {
            return Ok(ledger);
        }
        Ok(recount(&self.repository, staging, Some((&self.reader.view(hash, true).await?, ledger)), view)
            .await?)
    }
}
