//! Working out the ledger of a version that was built elsewhere, in proportion to what it changed.

use futures::TryStreamExt;
use underlay_protocol::{PerSet, SetKind};
use underlay_repository::{
    Repository,
    keys::LEDGER_AREA,
    read::{Reader, View},
    task::Task,
};

use super::{Declarations, Editor, Ledger, Merged, Spill};
use crate::{
    Error, Result, Staging,
    inspect::{Inspector, Question},
    tree::Output,
};

/// A file's entering or leaving a file tree travels with its references, as a change too large to be any.
const PRESENCE: i64 = 1 << 44;
const LEAVES_AHEAD: usize = 4;

async fn changes(
    repository: &Repository,
    staging: &Staging,
    base: Option<&View>,
    view: &View,
) -> Result<Vec<Spill>> {
    let (mut inspector, reader) = (Inspector::new(staging), Reader::new(repository.clone(), 8 << 20));
    for set in SetKind::BOTH {
        for (side, other, sign) in [(base, Some(view), -1), (Some(view), base, 1)] {
            // No record of a set without files refers to one.
            let Some(side) = side.filter(|side| side.file_trees()[set].count > 0) else { continue };
            let others = other.map(View::file_trees).unwrap_or_default();
            let mut files = reader.files_lost(side.file_trees()[set], others[set]);
            while let Some(file) = files.try_next().await? {
                inspector.deltas.add(file.hash, set, sign * PRESENCE).await?;
            }
            let open = |leaf| {
                let repository = repository.clone();
                Task::spawn(async move {
                    let leaf = repository.open_leaf(&leaf).await?;
                    leaf.member(0).await.map(|_| leaf)
                })
            };
            let mut leaves = side.leaves_beyond(set, other).map_ok(open).try_buffered(LEAVES_AHEAD);
            let question = Question {
                validate: None,
                leave: (sign < 0).then_some(set),
                enter: (sign > 0).then_some(set),
            };
            while let Some(leaf) = leaves.try_next().await? {
                inspector.ask(&leaf, 0..leaf.count(), question.clone()).await?;
            }
        }
    }
    Ok(inspector.finish().await?.1)
}

/// The ledger of `view`, from that of the version before it. Both must have been verified.
///
/// The layout does not say which files are declared. A private file counts as declared from the first version in
/// which no private record refers to it, until it leaves the set.
pub async fn recount(
    repository: &Repository,
    staging: &Staging,
    base: Option<(&View, Ledger)>,
    view: &View,
) -> Result<Ledger> {
    let (base, mut ledger) = base.map_or((None, Ledger::default()), |(base, ledger)| (Some(base), ledger));
    let spills = changes(repository, staging, base, view).await?;
    let mut deltas = Merged::open(staging, spills, &Declarations::default()).await?;
    let mut counts =
        Editor::open_both(&repository.area(LEDGER_AREA), ledger.counts, &Output::new(staging)).await?;
    loop {
        let chunk = deltas.next_chunk().await?;
        if chunk.is_empty() {
            return Ok(Ledger { counts: Editor::finish_both(counts).await?, ..ledger });
        }
        let keys: Vec<_> = chunk.iter().map(|delta| delta.file.to_string()).collect();
        for (index, delta) in chunk.iter().enumerate() {
            let (mut was, mut is) = (PerSet::<bool>::default(), PerSet::<bool>::default());
            for set in SetKind::BOTH {
                let count = counts[set].seek(&keys[index..]).await?.unwrap_or(0);
                let moved = (delta.references[set] + PRESENCE / 2).div_euclid(PRESENCE);
                (was[set], is[set]) = (count > 0, moved > 0 || moved == 0 && count > 0);
                let references = (count / 2).checked_add_signed(delta.references[set] - moved * PRESENCE);
                let references =
                    references.filter(|references| is[set] || *references == 0).ok_or_else(|| {
                        Error::Inconsistent(format!(
                            "the references to file {} do not match the file tree",
                            delta.file
                        ))
                    })?;
                let declared = references == 0 || count % 2 == 1;
                counts[set]
                    .set(&keys[index], is[set].then_some(2 * references + u64::from(declared)))
                    .await?;
            }
            let (was, is) = (was.public && was.private, is.public && is.private);
            if let Some(holder) = if is { Some(view) } else { base }.filter(|_| was != is) {
                ledger.share(was, is, holder.file_size(delta.file).await?.unwrap_or(0));
            }
        }
    }
}
