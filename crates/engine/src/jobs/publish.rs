//! Publishing an assembled version: its root, its signed entry, the head, and only then the answer.

use futures::{StreamExt, TryStreamExt, stream};
use underlay_catalog::{Json, Lease, NewVersion, Published, Session, Totals, VersionRow, Views};
use underlay_commit::{Assembled, Changed, Ledger};
use underlay_protocol::{PerSet, Semver, Set, log::Statement};
use underlay_telemetry::METRICS;
use underlay_wire::{Changes, CommitResult, ErrorBody};

use super::commit::Context;
use crate::{Engine, Error, Result};

pub(crate) fn totals(sets: &PerSet<Set>, ledger: &Ledger) -> Views {
    let with = |mut totals: Totals, set: &Set| {
        for (slug, listed) in &set.types {
            *totals.type_counts.entry(slug.clone()).or_default() += listed.tree.count;
            totals.bytes += listed.tree.bytes;
        }
        Totals { files: totals.files + set.files.count, bytes: totals.bytes + set.files.bytes, ..totals }
    };
    let public = with(Totals::default(), &sets.public);
    let both = with(public.clone(), &sets.private);
    Views {
        public,
        all: Totals {
            files: both.files - ledger.shared_files,
            bytes: both.bytes - ledger.shared_bytes,
            ..both
        },
    }
}

impl Engine {
    pub(super) async fn publish(&self, lease: &Lease, context: &Context, assembled: Assembled) -> Result<()> {
        let Context { session, collection, base, prepared, .. } = context;
        let base = base.as_ref().map(|base| &base.entry);
        let (root, private) = assembled.snapshot.seal(collection.salt);
        let hash = root.hash();
        if base.is_some_and(|base| base.version_hash == hash) {
            return Err(Error::with(
                409,
                "Nothing changed, so no version was made",
                ErrorBody { hash: Some(hash), ..ErrorBody::default() },
            ));
        }
        let schemas: Vec<_> =
            prepared.spec.new_schemas.values().map(|text| self.repository.write_schema(text)).collect();
        stream::iter(schemas).buffer_unordered(32).try_collect::<()>().await?;
        self.repository.write_root(&root, private.as_ref()).await?;

        let semver = Semver::after(base.map(|base| base.semver), assembled.bump);
        let entry = self.signing_key.sign(Statement {
            collection_id: session.collection,
            seq: session.base_seq + 1,
            prev: base.map(|base| base.hash()),
            version_hash: hash,
            semver,
            base_semver: base.map(|base| base.semver),
            created_at: self.catalog.now().to_string(),
            message: prepared.spec.message.clone(),
            app_id: prepared.spec.app_id.clone(),
            actor_id: None,
        });
        let totals = totals(&assembled.snapshot.sets, &assembled.ledger);
        let Changed { added, removed, updated } = assembled.changed;
        let changes = Changes { added, removed, updated };
        let result = CommitResult {
            semver,
            hash,
            record_count: totals.all.records(),
            file_count: totals.all.files,
            changes,
        };
        let row = VersionRow { entry, ledger: Json::of(&assembled.ledger), totals, public_only: false };
        let new = &NewVersion { row, key: self.signing_key.public(), result };
        let keys = || self.keys_beyond(&new.row, context.base.as_ref());
        let publish = |clearance| self.catalog.publish(lease, new, clearance);
        let published = match self.past_the_collector(session.collector_tick, keys, publish).await {
            Err(Error::Catalog(lost @ underlay_catalog::Error::Collected(_))) => {
                return Ok(self.catalog.start_over(lease, &lost.to_string()).await?);
            }
            other => other?,
        };
        match published {
            Published::HeadMoved => Err(self.lost_race(session).await?),
            Published::Yes => {
                tracing::info!(collection = %session.collection, %semver, %hash, "published");
                let now = self.catalog.now();
                METRICS.commits.observe(now.since(session.commit_started_at.unwrap_or(now)).as_secs_f64());
                METRICS.changes_committed.inc_by(added + removed + updated);
                self.acknowledge(session).await
            }
        }
    }

    /// Writes out the log and head, which commits the session and ends its job.
    pub(super) async fn acknowledge(&self, session: &Session) -> Result<()> {
        // Apart from the job, which is dropped as soon as it is ended, perhaps with a stale head still to mend.
        let (engine, collection, id) = (self.clone(), session.collection, session.id);
        let written = self.background.spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            engine.write_out(collection).await?;
            engine.under_way.announce_success(id);
            engine.clear_soon(id);
            Ok(())
        }));
        match written.await {
            Ok(Some(outcome)) => outcome,
            Ok(None) => std::future::pending().await,
            Err(error) => Err(Error::Bug(error.to_string())),
        }
    }
}
