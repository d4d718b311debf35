//! From files to a version: check, compare, upload what changed, commit.

mod batches;
mod compare;
mod files;
mod index;
mod journal;
mod manifest;
mod options;
mod plan;
mod scan;
mod sort;
mod types;
mod upload;

use std::sync::Arc;

pub use options::{Allow, Compression, Counts, Outcome, Push, Pushed, Transfer};
use plan::Plan;
pub use types::Schemas;
use types::Types;
use underlay_protocol::Visibility;
use underlay_wire::{CommitResult, ErrorBody, VersionRef};
use upload::Upload;

use crate::{
    Cause, Collection, Error, Note, Observer, Problem, Result, Stage,
    error::found,
    parallel::blocking,
    problem::{Problems, excerpt},
};

/// The schemas that a first push of this input would infer. Blocks.
pub fn infer_schemas(push: &Push, observer: &Observer) -> Result<Schemas> {
    let (mut types, mut problems) = (Types::default(), Problems::new(observer));
    scan::scan(push, &mut types, &mut problems, observer)?;
    problems.into_result().map(|()| types.next)
}

impl Collection {
    /// Publishes the input, creating the collection if need be. Nothing is sent until all of it has passed.
    pub async fn push(&self, mut push: Push) -> Result<Pushed> {
        let observer = &self.client.observer;
        push.unpack_export()?;
        let described = found(self.describe().await)?;
        let head = described.as_ref().and_then(|described| described.head);
        let is_public = described.as_ref().map(|described| described.visibility == Visibility::Public);
        let base = match head {
            Some(head) => Some(self.version(VersionRef::Semver(head.semver)).await?),
            None => None,
        };
        if push.create_public && is_public == Some(false) {
            observer.note(Note::StaysPrivate);
        }
        let collection = self.clone();
        let plan = Arc::new(blocking(move || Plan::make(&collection, base.as_ref(), push)).await?);
        let mut pushed =
            Pushed { outcome: Outcome::DryRun, counts: plan.counts.clone(), sent_lines: 0, sent_files: 0 };
        if plan.changes_nothing() {
            let head = head.ok_or_else(|| Error::Usage("there is nothing to publish".into()))?;
            return Ok(Pushed { outcome: Outcome::Unchanged(head), ..pushed });
        }
        let lacking = plan.lacking_files(self, head.and(is_public)).await?;
        if plan.push.dry_run || described.is_none() {
            plan.refuse_missing(&lacking.unfound, observer)?;
        }
        if plan.push.dry_run {
            return Ok(pushed);
        }
        if described.is_none() {
            self.create(plan.push.create_public).await?;
            observer.note(Note::CreatedCollection { public: plan.push.create_public });
        }

        let upload = Upload::begin(self, &plan).await.map_err(|error| explain(error, &plan, observer))?;
        let committed: Result<CommitResult> = async {
            let concurrency = plan.push.transfer.concurrency.max(1);
            if !upload.is_committing {
                pushed.sent_files = upload.send_files(lacking, concurrency).await?;
                pushed.sent_lines = upload.send_lines(&plan, concurrency).await?;
            }
            observer.start(Stage::Committing, 0);
            upload
                .session
                .commit(
                    plan.lines() > plan.push.transfer.background_above
                        || !plan.counts.changed_schemas.is_empty(),
                )
                .await
        }
        .await;
        pushed.outcome = match (committed, head) {
            (Ok(result), _) => Outcome::Published(result),
            (Err(Error::Refused(body)), Some(head))
                if body.status_code == 409 && body.hash == Some(head.hash) =>
            {
                Outcome::Unchanged(head)
            }
            // The session and its journal stay, for the next run to carry on or give up.
            (Err(error), _) => return Err(explain(error, &plan, observer)),
        };
        upload.journal.remove();
        Ok(pushed)
    }
}

/// Puts a server's refusal in the terms of the input.
fn explain(error: Error, plan: &Plan, observer: &Observer) -> Error {
    let Error::Refused(body) = &error else { return error };
    let ErrorBody { current_version, files_needed, validation_errors, total_errors, .. } = &**body;
    if current_version.is_some() {
        return Error::Overtaken;
    }
    if let Err(missing) = plan.refuse_missing(files_needed, observer) {
        return missing;
    }
    let mut problems = Problems::new(observer);
    for refused in validation_errors {
        let which = if refused.line.is_some() { "" } else { "already published " };
        let (slug, id) =
            (refused.slug.as_deref().unwrap_or("record"), refused.record_id.as_deref().unwrap_or_default());
        let message = format!("the {which}{slug} with id {}: {}", excerpt(id), refused.errors.join("; "));
        problems.add(Problem::new(Cause::Schema, message));
    }
    match problems.into_result() {
        Err(Error::Input { count, first }) => Error::Input { count: total_errors.unwrap_or(count), first },
        _ => error,
    }
}
