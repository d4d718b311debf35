//! What happened to one record. Versions that share a subtree find it in the cache, so it is read once.

use futures::{StreamExt, TryStreamExt, stream};
use underlay_wire::{ChangeKind, History, HistoryEntry};

use crate::{Access, Engine, Error, Result};

/// How far back a history goes.
const MAX_VERSIONS: u64 = 5000;
const ROWS: u64 = 250;
const LOOKUPS: usize = 8;

impl Engine {
    /// The changes since the place `after` in the log, taking the record to be absent there.
    pub(crate) async fn changes_to(
        &self,
        access: &Access,
        slug: &str,
        id: &str,
        after: u64,
    ) -> Result<Vec<HistoryEntry>> {
        let Ok(slug) = &slug.parse() else { return Ok(Vec::new()) };
        let (mut changes, mut previous) = (Vec::new(), None);
        let head = access.collection.head_seq;
        for after in (after..head).step_by(ROWS as usize) {
            let rows = self.catalog.log(access.collection_id(), after, head.min(after + ROWS)).await?;
            let look = |row| async move {
                let found = self.view_of_type(access, &row, slug).await?.find(slug.as_str(), id).await?;
                Result::Ok((row.entry, found.map(|found| found.first().hash())))
            };
            let mut states = stream::iter(rows).map(look).buffered(LOOKUPS);
            while let Some((entry, hash)) = states.try_next().await? {
                let change = match (std::mem::replace(&mut previous, hash), hash) {
                    (before, after) if before == after => continue,
                    (None, _) => ChangeKind::Added,
                    (_, None) => ChangeKind::Removed,
                    _ => ChangeKind::Updated,
                };
                let created_at = entry.created_at.clone();
                changes.push(HistoryEntry { seq: entry.seq, semver: entry.semver, created_at, change, hash });
            }
        }
        Ok(changes)
    }

    pub async fn history(&self, access: &Access, slug: String, id: String) -> Result<History> {
        // One version more is read, to know what the first change was from.
        let baseline = access.collection.head_seq.saturating_sub(MAX_VERSIONS);
        let mut changes = self.changes_to(access, &slug, &id, baseline.saturating_sub(1)).await?;
        if changes.is_empty() {
            return Err(Error::not_found());
        }
        changes.retain(|change| change.seq > baseline);
        Ok(History { slug, id, changes, truncated: baseline > 0 })
    }
}
