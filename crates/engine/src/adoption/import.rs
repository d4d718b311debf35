//! An import's job: verifying the staged copy, writing its objects into the repository, and publishing its log.

use futures::{StreamExt, TryStreamExt, stream};
use underlay_catalog::{Json, Lease, Tick};
use underlay_commit::{Adopter, Staging};
use underlay_protocol::CollectionId;
use underlay_repository::{
    Repository, keys,
    read::{Reached, Reader, View},
    task::Task,
    verify::{Options, Report, verify_with},
};
use underlay_store::unless_missing;
use underlay_wire::{BeginImport, ImportId};

use super::{begin, staging::prefix, summary};
use crate::{Engine, Error, Result, files::Expected};

/// Each holds a body's first members, or a part of a file.
const AT_ONCE: usize = 6;
const PROBLEMS_NAMED: usize = 5;

impl Engine {
    /// A file that is withheld here may be absent, since no mirror or clone is given one.
    async fn check_copy(&self, copy: &Repository, id: CollectionId) -> Result<Report> {
        let absent_files = self.read_withholding().await?.files.into_iter().collect();
        let options = Options { collection: Some(id), absent_files, ..Options::default() };
        let report = verify_with(copy, &options)
            .await?
            .pop()
            .ok_or_else(|| Error::Bug("there is no report".into()))?;
        let problems = &report.problems;
        if problems.is_empty() {
            return Ok(report);
        }
        let named =
            problems.iter().take(PROBLEMS_NAMED).map(|problem| format!("{}: {}", problem.key, problem.cause));
        let mut message = format!(
            "The copy does not verify, so nothing was imported. {}",
            Vec::from_iter(named).join("; ")
        );
        if problems.len() > PROBLEMS_NAMED {
            message +=
                &format!("; and {} more, which `underlay verify` lists", problems.len() - PROBLEMS_NAMED);
        }
        if problems.iter().any(|problem| problem.missing && problem.key.starts_with("files/")) {
            message += ". A file may be absent only if it has a takedown on this server";
        }
        // A cause may quote the object, and the catalog cannot hold every character.
        Err(Error::refused(422, message.replace('\0', "\u{fffd}")))
    }

    async fn adopt(self, copy: Repository, adopter: Adopter, reached: Reached) -> Result<()> {
        match reached {
            Reached::Schema(hash) => Ok(self.repository.write_schema(&copy.read_schema(hash).await?).await?),
            Reached::Node(subtree) => Ok(adopter.node(&subtree).await?),
            Reached::RecordLeaf(subtree) => Ok(adopter.record_leaf(&subtree).await?),
            Reached::File(file) => {
                let key = keys::file(&file.hash);
                // `check_copy` has excused one that is missing.
                let Some(bytes) = unless_missing(copy.store().read(&key, None).await)? else { return Ok(()) };
                self.store_checked(&key, Some(file.hash), Expected::Exactly(file.size), bytes.err_into())
                    .await
                    .map(drop)
            }
        }
    }

    async fn import(&self, lease: &Lease, id: ImportId, request: &BeginImport, began: Tick) -> Result<()> {
        self.check_vacant(request).await?;
        let copy =
            Repository::with_shape(self.repository.store().under(&prefix(id)), self.repository.shape());
        let report = self.check_copy(&copy, request.collection).await?;
        for file in report.absent_files {
            self.note_absent(file, request.collection).await?;
        }

        let staging = Staging::new(&self.repository, id);
        let adopter = Adopter::new(copy.clone(), self.repository.clone(), &staging);
        let info = copy.read_collection(request.collection).await?;
        let mut adoption = begin(info, request.owner.clone(), request.slug.clone())?;
        let (reader, mut base) = (Reader::new(copy.clone(), self.settings.cache_bytes), None::<View>);
        // An upload that was admitted earlier can still land, so only the log that was verified is taken.
        let changed = || Error::refused(409, "The copy changed while it was being imported");
        for seq in 1..=report.versions {
            let entry = copy.read_entry(request.collection, seq).await?;
            let previous = adoption.versions.last().map(|row| row.entry.head());
            entry.verify(request.collection, previous.as_ref(), &adoption.keys).map_err(|_| changed())?;
            let root = copy.read_root(entry.version_hash).await?;
            let private = unless_missing(copy.read_salted(&root).await)?.flatten();
            let view = reader.view(entry.version_hash, private.is_some()).await?;
            let adopt = |reached| Task::spawn(self.clone().adopt(copy.clone(), adopter.clone(), reached));
            let writes = view.reached(base.as_ref()).err_into().map_ok(adopt).try_buffer_unordered(AT_ONCE);
            writes.boxed().try_collect::<()>().await?;
            self.repository.write_root(&root, private.as_ref()).await?;
            let (salt, public_only) =
                (private.as_ref().map(|set| set.salt), root.private.is_some() && private.is_none());
            self.adopt_version(&mut adoption, &staging, entry, salt, public_only, None).await?;
            base = Some(view);
        }

        if base.map(|view| view.hash()) != report.head.map(|head| head.hash) {
            return Err(changed());
        }
        let (adoption, output) = (&adoption, Json::of(&summary(&adoption)));
        let keys = || {
            let versions = &adoption.versions;
            stream::iter(0..versions.len())
                .flat_map(|at| self.keys_beyond(&versions[at], versions[..at].last()))
                .boxed()
        };
        if self
            .past_the_collector(began, keys, |clearance| {
                self.catalog.import(lease, adoption, &output, clearance)
            })
            .await?
        {
            return Ok(());
        }
        self.check_vacant(request).await?;
        Err(underlay_catalog::Error::Unavailable("the collection's deletion is not finished".into()).into())
    }

    pub(crate) async fn run_import(&self, lease: &Lease, id: ImportId) -> Result<()> {
        let request = self.import_row(id).await?.request;
        let began = self.catalog.collector_tick().await?;
        let outcome = match self.import(lease, id, &request, began).await {
            Err(error) => Err(self.blame_collector(began.into(), error).await),
            done => done,
        };
        // A job that will be tried again still needs the copy.
        if outcome.as_ref().is_err_and(Error::is_internal) {
            return outcome;
        }
        // Apart from the job, which is dropped once it is seen to have ended. The sweeps finish what this cannot.
        let (engine, is_imported) = (self.clone(), outcome.is_ok());
        self.background.spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            let written = if is_imported { engine.write_out(request.collection).await } else { Ok(()) };
            if let Err(error) = written.and(engine.clear_import(id).await) {
                tracing::warn!(import = %id, %error, "an import is not tidied up yet");
            }
        }));
        outcome
    }
}
