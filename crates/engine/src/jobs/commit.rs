//! The jobs of a commit: plan, build a range, assemble.

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use underlay_catalog::{Collection, JobKind, Json, Lease, Session, VersionRow};
use underlay_commit::{Base, Commit, Outcome, RangeOutput, Request, Staging};
use underlay_wire::{ErrorBody, SessionId, VersionRef};

use super::Venue;
use crate::{
    Engine, Error, Result,
    files::Uploaded,
    push::{Prepared, head_moved},
};

/// What every job of a commit starts from. All of it is fixed once the commit is planned.
pub(super) struct Context {
    pub session: Session,
    pub collection: Collection,
    pub base: Option<VersionRow>,
    pub prepared: Arc<Prepared>,
    commit: Commit,
}

impl Engine {
    pub(super) async fn commit_step(&self, lease: &Lease, id: SessionId, venue: Venue) -> Result<()> {
        let session = self.load_session(id).await?;
        // An earlier try published the version, and then failed or never heard back.
        if session.result.is_some() {
            return self.acknowledge(&session).await;
        }
        let context = self.context(session).await?;
        let (commit, staging) = (&context.commit, Staging::new(&self.repository, id));
        match lease.job.kind {
            JobKind::Range => {
                let output = staging.save_output(&commit.build(&super::input(lease)?).await?).await?;
                Ok(self.catalog.finish_range(lease, &output).await?)
            }
            JobKind::Assemble => {
                let jobs = self.catalog.commit_jobs(id, lease.job.round).await?;
                let keys: Vec<_> = jobs
                    .into_iter()
                    .filter(|job| job.kind == JobKind::Range)
                    .map(|job| job.output.unwrap_or_default())
                    .collect();
                let staging = &staging;
                let outputs = stream::iter(keys)
                    .map(|key| async move { Ok(staging.load_output(&key).await?) })
                    .buffered(8);
                self.assemble(lease, &context, outputs.boxed()).await
            }
            _ if venue == Venue::Request
                && commit.rough_work() > self.settings.inline_work.min(self.settings.division.above) =>
            {
                Ok(self.catalog.hand_back(lease).await?)
            }
            _ => match &commit.plan(self.settings.division).await?[..] {
                [whole] => self.assemble(lease, &context, stream::iter([commit.build(whole).await])).await,
                ranges => Ok(self.catalog.divide(lease, ranges.iter().map(Json::of).collect()).await?),
            },
        }
    }

    async fn context(&self, session: Session) -> Result<Context> {
        let (collection, prepared, runs) = futures::try_join!(
            self.reload(session.collection),
            self.prepared(session.id),
            self.runs(session.id, 0..session.uploads)
        )?;
        // Publishing decides this for good. Checking now only spares the work.
        if collection.head_seq != session.base_seq {
            return Err(self.lost_race(&session).await?);
        }
        let base = self.catalog.version_at(session.collection, session.base_seq).await?;
        let start = match &base {
            Some(row) => Base {
                snapshot: self.repository.read_snapshot(row.entry.version_hash, !row.public_only).await?,
                ledger: row.ledger.parse()?,
            },
            None => Base::default(),
        };
        let request = Request {
            types: prepared.types.clone(),
            metadata: prepared.spec.metadata.clone(),
            files: prepared.spec.files.clone(),
            runs,
        };
        let commit =
            Commit::new(self.repository.clone(), Staging::new(&self.repository, session.id), start, request);
        Ok(Context { session, collection, base, prepared, commit })
    }

    pub(super) async fn lost_race(&self, session: &Session) -> Result<Error> {
        let head = self.catalog.version(session.collection, VersionRef::Latest).await?;
        Ok(head_moved("Another version was published since the session was opened", head.as_ref()))
    }

    async fn assemble(
        &self,
        lease: &Lease,
        context: &Context,
        outputs: impl Stream<Item = underlay_commit::Result<RangeOutput>>,
    ) -> Result<()> {
        match context.commit.assemble(outputs, &Uploaded(&self.catalog, context.session.collection)).await? {
            Outcome::Assembled(assembled) => self.publish(lease, context, *assembled).await,
            Outcome::Invalid(bad) => Err(Error::bad_records(
                format!("{} of the records already published fail their new schema", bad.total),
                bad,
            )),
            Outcome::FilesNeeded(files_needed) => {
                let message = "The collection does not hold every file that this version needs; upload them, then commit again";
                Err(Error::with(422, message, ErrorBody { files_needed, ..ErrorBody::default() }))
            }
        }
    }
}
