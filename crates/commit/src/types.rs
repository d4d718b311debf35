//! A session's types and their schemas.

use std::{collections::BTreeMap, sync::Arc};

use underlay_protocol::TypeSlug;
use underlay_schema::Schema;

/// The types in slug order. Runs name a type by its position here, so a session's set never changes.
#[derive(Clone)]
pub struct TypeSet(Arc<[(TypeSlug, Arc<Schema>)]>);

impl TypeSet {
    pub fn new(schemas: BTreeMap<TypeSlug, Arc<Schema>>) -> Self {
        Self(schemas.into_iter().collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &(TypeSlug, Arc<Schema>)> {
        self.0.iter()
    }

    #[inline]
    pub(crate) fn find(&self, slug: &str) -> Option<(u32, &Schema)> {
        let ordinal = self.0.binary_search_by(|(known, _)| known.as_str().cmp(slug)).ok()?;
        Some((ordinal as u32, &self.0[ordinal].1))
    }
}
