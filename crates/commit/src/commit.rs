//! Everything that decides a commit's result, and what it means for each type.

use std::sync::Arc;

use underlay_protocol::{Metadata, PerSet, SetKind, TypeSlug, tree::Tree};
use underlay_repository::{Repository, Snapshot};
use underlay_schema::Schema;

use crate::{Declarations, Ledger, Run, Staging, TypeSet};

/// The version that a commit starts from. The default is the state before any version.
#[derive(Debug, Clone, Default)]
pub struct Base {
    pub snapshot: Snapshot,
    pub ledger: Ledger,
}

/// What a session asks for.
pub struct Request {
    pub types: TypeSet,
    pub metadata: Option<Metadata>,
    pub files: Declarations,
    /// In the order of upload.
    pub runs: Vec<Run>,
}

pub struct Commit {
    pub(crate) repository: Repository,
    pub(crate) staging: Staging,
    pub(crate) base: Base,
    pub(crate) request: Request,
    /// By ordinal: the session's types, then the base's that it drops.
    pub(crate) fates: Vec<Fate>,
}

/// What becomes of one type's carried-over records.
pub(crate) struct Fate {
    pub slug: TypeSlug,
    /// None if the type is dropped.
    pub schema: Option<Arc<Schema>>,
    pub base: PerSet<Tree>,
    /// The set that each base set's records go to.
    pub destination: PerSet<SetKind>,
    pub revalidate: bool,
    /// Whether each base set's records must all be read, changed or not.
    pub sweep: PerSet<bool>,
}

impl Commit {
    pub fn new(repository: Repository, staging: Staging, base: Base, request: Request) -> Self {
        let sets = &base.snapshot.sets;
        let fate = |slug: &TypeSlug, schema: Option<&Arc<Schema>>| {
            let was = sets.public.types.get(slug).or(sets.private.types.get(slug));
            let was_private = was.is_some() && !sets.public.types.contains_key(slug);
            let revalidate = was.zip(schema).is_some_and(|(was, schema)| was.schema != schema.hash());
            let destination = PerSet::from_fn(|set| match schema.map(|schema| schema.is_private()) {
                Some(true) => SetKind::Private,
                Some(false) if was_private => SetKind::Public,
                _ => set,
            });
            let base = PerSet::from_fn(|set| sets[set].tree(slug.as_str()));
            // A dropped type is read only to learn which files lose a reference.
            let sweep = PerSet::from_fn(|set| {
                base[set].count > 0 && (revalidate || schema.is_none() && sets[set].files.count > 0)
            });
            Fate { slug: slug.clone(), schema: schema.cloned(), base, destination, revalidate, sweep }
        };
        let private_only = sets.private.types.keys().filter(|slug| !sets.public.types.contains_key(*slug));
        let dropped = sets
            .public
            .types
            .keys()
            .chain(private_only)
            .filter(|slug| request.types.find(slug.as_str()).is_none());
        let kept = request.types.iter().map(|(slug, schema)| fate(slug, Some(schema)));
        let fates = kept.chain(dropped.map(|slug| fate(slug, None))).collect();
        Self { repository, staging, base, request, fates }
    }

    pub(crate) fn has_files(&self, set: SetKind) -> bool {
        self.base.snapshot.sets[set].files.count > 0
    }
}
