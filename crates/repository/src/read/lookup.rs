//! The entries of chosen keys, as a manifest lists them.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, future::ready, stream};
use underlay_wire::{LookedUp, Lookup, ManifestRecord, RecordKey};

use super::{Item, View};
use crate::Result;

const KEYS_AT_ONCE: usize = 16;

impl Item<'_> {
    pub fn to_entry(self) -> ManifestRecord {
        ManifestRecord {
            id: self.id().into_owned(),
            slug: self.slug().to_owned(),
            hash: self.hash(),
            private: self.is_private(),
            previous_hash: None,
            previous_private: None,
        }
    }
}

impl View {
    /// Hidden records are among them.
    pub async fn look_up(self, Lookup { keys }: Lookup) -> Result<LookedUp> {
        let (view, named) = (&self, BTreeSet::from_iter(keys.iter().map(|key| key.slug.as_str())));
        let public = self.snapshot.sets.public.types.iter().filter(|(slug, _)| named.contains(slug.as_str()));
        let public_counts = public.map(|(slug, listed)| (slug.clone(), listed.tree.count)).collect();
        let find = |key: RecordKey| async move { view.find(&key.slug, &key.id).await };
        let found = stream::iter(keys).map(find).buffered(KEYS_AT_ONCE);
        let records = found.try_filter_map(|found| ready(Ok(found.map(|found| found.first().to_entry()))));
        Ok(LookedUp { records: records.try_collect().await?, public_counts })
    }
}
