//! From files to a version: check, compare, upload what changed, commit.

mod base;
mod batches;
mod changeset;
mod compare;
mod files;
mod index;
mod journal;
mod lookup;
mod manifest;
mod options;
mod plan;
mod scan;
mod sort;
mod types;
mod upload;

pub use changeset::{Changeset, Prepared};
pub use manifest::Listing;
pub(crate) use manifest::pages as manifest_pages;
pub use options::{Allow, Compression, Counts, Outcome, Push, Pushed, Transfer};
use plan::Plan;
pub use types::Schemas;
use types::Types;
use underlay_protocol::Visibility;
use underlay_wire::{ErrorBody, ValidationError, VersionRef};
use upload::{Totals, send};

use crate::{
    Cause, Collection, Error, Note, Observer, Problem, Result,
    error::found,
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
        let plan = Plan::make(self, base, push).await?;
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

        let mut sent = Totals::default();
        let committed = send(self, plan.clone(), lacking.found, &plan.push.transfer, &mut sent).await;
        (pushed.sent_lines, pushed.sent_files) = (sent.lines, sent.files);
        pushed.outcome = match (committed, head) {
            (Ok(result), _) => Outcome::Published(result),
            (Err(Error::Refused(body)), Some(head))
                if body.status_code == 409 && body.hash == Some(head.hash) =>
            {
                Outcome::Unchanged(head)
            }
            (Err(error), _) => return Err(explain(error, &plan, observer)),
        };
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
    Error::of_records(validation_errors, total_errors.unwrap_or(0), observer).unwrap_or(error)
}

impl Error {
    /// The error for records that a commit refused. `total` counts those that are not described too.
    pub fn of_records(refused: &[ValidationError], total: u64, observer: &Observer) -> Option<Self> {
        let mut problems = Problems::new(observer);
        for refused in refused {
            let which = if refused.line.is_some() { "" } else { "already published " };
            let (slug, id) = (
                refused.slug.as_deref().unwrap_or("record"),
                refused.record_id.as_deref().unwrap_or_default(),
            );
            let message = format!("the {which}{slug} with id {}: {}", excerpt(id), refused.errors.join("; "));
            problems.add(Problem::new(Cause::Schema, message));
        }
        match problems.into_result() {
            Err(Self::Input { count, first }) => Some(Self::Input { count: total.max(count), first }),
            _ => None,
        }
    }
}
