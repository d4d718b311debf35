//! The files of a view, and how often its records refer to each.

use futures::{
    Stream, StreamExt, TryStreamExt,
    future::ready,
    stream::{self, BoxStream},
};
use underlay_protocol::{FileHash, PerSet, SetKind, tree::Tree};

use super::{
    Batch, Batches, Change, Fetch, Item, Moves, Reader, View, diff::compare, scan::merge, walk::Source,
};
use crate::{Error, Result, keys};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileEntry {
    pub hash: FileHash,
    pub size: u64,
}

impl FileEntry {
    fn of(item: Item<'_>) -> Result<Self> {
        let hash = item.id().parse().map_err(|error| Error::damaged("a file tree", error))?;
        Ok(Self { hash, size: item.size() })
    }
}

fn entries(batch: Batch) -> impl Stream<Item = Result<FileEntry>> {
    stream::iter(Vec::from_iter(batch.items().map(FileEntry::of)))
}

impl Reader {
    /// The entries of both trees in order. A key that both have comes twice.
    fn scan_files(
        &self,
        trees: PerSet<Tree>,
        after: Option<FileHash>,
        count: u64,
    ) -> BoxStream<'static, Result<FileEntry>> {
        let [public, private] = SetKind::BOTH.map(|set| {
            let source =
                Source { after: after.map(|hash| hash.to_string()), ..Source::new("", set, trees[set]) };
            self.scan(vec![source], Fetch { records: false, count })
        });
        merge(public, private).map_ok(entries).try_flatten().boxed()
    }

    /// The entries of the leaves that `other` does not have too.
    fn unshared_files(&self, tree: Tree, other: Tree, fetch: Fetch) -> Batches {
        let source = Source { unless: vec![other], ..Source::new("", SetKind::Public, tree) };
        self.scan(vec![source], fetch)
    }

    /// The files of one tree that another lacks.
    pub fn files_lost(&self, before: Tree, after: Tree) -> BoxStream<'static, Result<FileEntry>> {
        let lost = |change| match change {
            Change::Removed(entry) => FileEntry::of(entry.first()).map(Some),
            Change::Added(_) | Change::Updated { .. } => Ok(None),
        };
        let side = |tree, other| self.unshared_files(tree, other, Fetch::ALL_ENTRIES);
        compare(side(before, after), side(after, before), Moves::Ignore)
            .try_filter_map(move |change| ready(lost(change)))
            .boxed()
    }

    pub(crate) async fn count_files_lost(&self, before: Tree, after: Tree) -> Result<u64> {
        if before.root.is_none() || after.root.is_none() {
            return Ok(before.count);
        }
        self.files_lost(before, after).try_fold(0, |count, _| ready(Ok(count + 1))).await
    }

    /// The entries of the leaves that only `after` has: its new files, and their neighbours.
    pub fn files_gained(&self, before: Tree, after: Tree) -> BoxStream<'static, Result<FileEntry>> {
        self.unshared_files(after, before, Fetch::WARILY).map_ok(entries).try_flatten().boxed()
    }

    async fn file_size(&self, tree: Tree, file: FileHash) -> Result<Option<u64>> {
        Ok(self.find(tree, file.hex().as_str()).await?.map(|(leaf, entry)| leaf.size(entry)))
    }
}

impl View {
    pub fn file_trees(&self) -> PerSet<Tree> {
        PerSet::from_fn(|set| self.snapshot.sets[set].files)
    }

    /// The files above `after`, each once, in key order. `count` is how many the caller expects to take.
    pub fn files(&self, after: Option<FileHash>, count: u64) -> BoxStream<'static, Result<FileEntry>> {
        let mut last = None;
        let entries = self.reader.scan_files(self.file_trees(), after, count);
        entries.try_filter(move |file| ready(last.replace(file.hash) != Some(file.hash))).boxed()
    }

    /// None if the view does not have the file.
    pub async fn file_size(&self, file: FileHash) -> Result<Option<u64>> {
        match self.reader.file_size(self.file_trees().public, file).await? {
            None => self.reader.file_size(self.file_trees().private, file).await,
            found => Ok(found),
        }
    }

    /// How many of the view's records refer to a file, by the version's ledger.
    pub async fn references(&self, counts: PerSet<Tree>, file: FileHash) -> Result<u64> {
        let ledger = self.reader.area(keys::LEDGER_AREA);
        let private = if self.with_private { ledger.file_size(counts.private, file).await? } else { None };
        // The lowest bit says that the file is declared.
        Ok(ledger.file_size(counts.public, file).await?.unwrap_or(0) / 2 + private.unwrap_or(0) / 2)
    }

    /// How many of this view's files `other` lacks.
    pub async fn count_files_beyond(&self, other: Option<&Self>) -> Result<u64> {
        let (ours, theirs) = (self.file_trees(), other.map(Self::file_trees).unwrap_or_default());
        let mut count = 0;
        for (set, opposite) in [(SetKind::Public, SetKind::Private), (SetKind::Private, SetKind::Public)] {
            let mut lost = self.reader.files_lost(ours[set], theirs[set]);
            while let Some(FileEntry { hash, .. }) = lost.try_next().await? {
                let is_kept = self.reader.file_size(theirs[opposite], hash).await?.is_some();
                let is_counted =
                    set == SetKind::Private && self.reader.file_size(ours.public, hash).await?.is_some();
                count += u64::from(!is_kept && !is_counted);
            }
        }
        Ok(count)
    }
}
