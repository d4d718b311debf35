//! What the input is compared with.

use underlay_protocol::TypeSlug;
use underlay_wire::Summary;

use super::{
    Push,
    lookup::Matches,
    manifest::{Listing, Manifest, Pages},
    scan::Scanned,
};
use crate::{Finder, Result, Versions};

/// Looking a key up costs about as much as listing this many.
const LOOKUP_COST: u64 = 4;

pub(super) enum Base {
    /// It has nothing in the input's types.
    Disjoint,
    Whole(Manifest),
    Matching(Matches),
}

/// The two ways to read a base. Neither has been started.
pub(super) struct Ways {
    pages: Pages,
    finder: Finder,
    records: u64,
}

impl Ways {
    pub async fn to_read(versions: &dyn Versions, base: &Summary) -> Result<Self> {
        let (pages, finder) = (versions.manifest(base.semver).await?, versions.finder(base.semver).await?);
        Ok(Self { pages, finder, records: base.record_count })
    }

    /// Blocks.
    pub fn choose(self, push: &Push, input: &Scanned) -> Result<Base> {
        // A sync needs to see what the input lacks.
        if !push.sync
            && input.records * LOOKUP_COST <= self.records
            && let Some(matches) = Matches::fetch(self.finder, input.sorted.clone())?
        {
            return Ok(Base::Matching(matches));
        }
        Ok(Base::Whole(Manifest::fetch(self.pages, self.records)))
    }
}

impl Base {
    /// In key order. Blocks.
    pub fn next(&mut self) -> Result<Option<Listing>> {
        match self {
            Self::Disjoint => Ok(None),
            Self::Whole(manifest) => manifest.next(),
            Self::Matching(matches) => matches.next(),
        }
    }

    /// Whether a type is known to have public records, though `next` may have given none.
    pub fn has_unlisted_public(&self, slug: &TypeSlug) -> bool {
        matches!(self, Self::Matching(matches) if matches.public_counts.get(slug).is_some_and(|count| *count > 0))
    }
}
