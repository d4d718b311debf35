//! Everything that a push decides before it changes anything.

use std::{collections::BTreeMap, fs::File, path::PathBuf, sync::Arc};

use underlay_protocol::{FileHash, Metadata, json::Rules};
use underlay_wire::{FileDeclarations, OpenSession, Version};
use xxhash_rust::xxh3::Xxh3;

use super::{
    Counts, Push,
    base::{Base, Ways},
    batches::{BatchLimits, Emit},
    compare::{Comparison, compare},
    files::{Reference, references},
    index::Selection,
    scan::scan,
    types::Types,
    upload::Outgoing,
};
use crate::{
    Cause, Error, Event, Observer, Problem, Result, Versions, parallel::blocking, problem::Problems,
    respell::pushable,
};

pub(super) struct Plan {
    pub push: Push,
    pub counts: Counts,
    pub open: OpenSession,
    pub selection: Selection,
    pub deletes: File,
    /// The files that the changes need.
    pub references: BTreeMap<FileHash, Reference>,
}

impl Plan {
    pub async fn make(versions: &dyn Versions, base: Option<Version>, push: Push) -> Result<Arc<Self>> {
        let observer = versions.observer().clone();
        let ways = match &base {
            Some(base) => Some(Ways::to_read(versions, &base.summary).await?),
            None => None,
        };
        blocking(move || Self::work_out(base.as_ref(), ways, push, &observer)).await.map(Arc::new)
    }

    /// Blocks, and uses every core.
    fn work_out(
        base: Option<&Version>,
        ways: Option<Ways>,
        mut push: Push,
        observer: &Observer,
    ) -> Result<Self> {
        let mut problems = Problems::new(observer);
        let mut types = Types::new(base, &mut push)?;
        let metadata = next_metadata(base.and_then(|base| base.metadata.as_ref()), &push)?;
        let mut scanned = scan(&push, &mut types, &mut problems, observer)?;

        let overlaps =
            scanned.slugs.iter().any(|slug| types.held.get(slug).is_some_and(|held| held.count > 0));
        let listed = match ways.filter(|_| overlaps && (problems.is_empty() || push.dry_run)) {
            Some(ways) => ways.choose(&push, &scanned)?,
            None => Base::Disjoint,
        };
        let Comparison { mut counts, deletes, guard } =
            compare(&mut scanned, listed, &push, &types, &mut problems, observer)?;
        types.count_changes(&mut counts);
        counts.metadata_changed = metadata.is_some();
        if problems.is_empty() || push.dry_run {
            observer.tell(Event::Compared(&counts));
        }
        problems.into_result()?;
        guard.map_or(Ok(()), Err)?;

        let mut references = if scanned.refers_to_files {
            references(&scanned.selection, &types, counts.added + counts.updated, observer)?
        } else {
            BTreeMap::new()
        };
        for file in &push.declared_files {
            references.entry(*file).or_default();
        }
        let changes_types = [&counts.added_types, &counts.changed_schemas, &counts.removed_types]
            .iter()
            .any(|list| !list.is_empty());
        let open = OpenSession {
            base: base.map(|base| base.summary.semver),
            schemas: changes_types.then(|| types.next.members()).transpose()?,
            metadata: metadata.map(|metadata| pushable(metadata.as_str())).transpose()?,
            files: (!push.declared_files.is_empty())
                .then(|| FileDeclarations { add: push.declared_files.clone(), remove: Vec::new() }),
            message: push.message.clone(),
            drop_private: push.allow.drop_private,
            strip_unknown_fields: push.strip_unknown_fields.then_some(true),
            ..OpenSession::default()
        };
        Ok(Self { push, counts, open, selection: scanned.selection, deletes, references })
    }

    pub fn changes_nothing(&self) -> bool {
        self.lines() == 0
            && self.open.schemas.is_none()
            && self.open.metadata.is_none()
            && self.open.files.is_none()
    }
}

impl Outgoing for Plan {
    fn open(&self) -> &OpenSession {
        &self.open
    }

    fn lines(&self) -> u64 {
        self.counts.added + self.counts.updated + self.counts.deleted
    }

    fn sources(&self) -> &[PathBuf] {
        &self.push.inputs
    }

    fn cut(&self, limits: BatchLimits, emit: Emit<'_>) -> Result<()> {
        self.cut_input(limits, emit)
    }

    fn fingerprint(&self) -> String {
        let Push { read, sync, allow, .. } = &self.push;
        let mut hasher = Xxh3::new();
        hasher.update(
            format!("{:?}", (&self.open, read, sync, allow.make_public, self.selection.input.readings()))
                .as_bytes(),
        );
        self.selection.chunks.iter().for_each(|marks| hasher.update(&marks.digest.to_le_bytes()));
        format!("{:032x}", hasher.digest128())
    }
}

/// The new metadata, if it differs from the base's.
fn next_metadata(base: Option<&Metadata>, push: &Push) -> Result<Option<Metadata>> {
    let readme = push.readme.as_ref().map(|text| serde_json::json!({"readme": text}).to_string());
    let readme = readme.map(|json| Metadata::parse(&json, Rules::Pushed)).transpose();
    let readme = readme.map_err(|error| Error::from(Problem::new(Cause::Syntax, error)))?;
    let layers = [base.filter(|_| !push.replace_metadata), push.metadata.as_ref(), readme.as_ref()];
    let next = layers.into_iter().flatten().cloned().reduce(|below, above| below.patched(&above));
    Ok(next.filter(|next| base.is_none_or(|base| base.as_str() != next.as_str())))
}
