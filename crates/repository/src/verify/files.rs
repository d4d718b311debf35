//! Checks files against their entries, and file trees against the references of their sets.

use std::{collections::BTreeSet, future::ready, pin::pin};

use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use underlay_protocol::{
    FileHash, FileHasher, PerSet, Set, SetKind,
    tree::{Node, Tree},
};

use super::{Checker, Loaded, Problems, Version, checker::at_once, trees::Wanted};
use crate::{Error, ErrorKind, Result, keys, objects::check_hash, read::FileEntry, task::Task};

/// The cause that a store gives for a file that is missing because it may not be served. That is no damage.
pub const WITHHELD: &str = "the file is withheld for legal reasons";

/// A file tree is compared with its set's references this many entries at a time.
const WINDOW: usize = 1 << 20;

/// The same bytes, failing at their end unless they have this hash.
pub fn hashed<'a>(file: FileHash, bytes: BoxStream<'a, Result<Bytes>>) -> BoxStream<'a, Result<Bytes>> {
    let checked =
        stream::try_unfold((bytes, FileHasher::default()), move |(mut bytes, mut hasher)| async move {
            let Some(piece) = bytes.try_next().await? else {
                return check_hash(&keys::file(&file), hasher.finish(), file).map(|()| None);
            };
            hasher.update(&piece);
            Ok(Some((piece, (bytes, hasher))))
        });
    checked.boxed()
}

/// Consecutive entries of a file tree, and what the references in their range of keys have shown.
struct Window {
    after: Option<FileHash>,
    files: Vec<FileHash>,
    is_last: bool,
    referred: Vec<bool>,
    unlisted: Option<FileHash>,
}

impl Window {
    fn mark(&mut self, references: &[FileHash]) {
        for &file in references.iter().filter(|file| Some(**file) > self.after) {
            match self.files.binary_search(&file) {
                Ok(at) => self.referred[at] = true,
                Err(at) if at < self.files.len() || self.is_last => self.unlisted = Some(file),
                Err(_) => {}
            }
        }
    }
}

impl Checker {
    /// Checks the content of the files that `base` does not list, and returns those that are absent for a reason.
    pub(super) async fn file_contents(
        &self,
        trees: PerSet<Tree>,
        base: PerSet<Tree>,
        absent: &BTreeSet<FileHash>,
        problems: &mut Problems,
    ) -> Result<Vec<FileHash>> {
        let mut excused = Vec::new();
        for set in SetKind::BOTH {
            let checks = self.reader.files_gained(base[set], trees[set]).map(|entry| {
                let checker = self.clone();
                Task::spawn(async move {
                    let entry = entry?;
                    Ok((entry.hash, checker.file(entry).await))
                })
            });
            let mut checks = checks.buffered(at_once()).boxed();
            while !problems.is_full()
                && let Some(checked) = checks.next().await
            {
                match problems.sift(checked)? {
                    Some((file, Err(error)))
                        if error.kind == ErrorKind::Missing
                            && (absent.contains(&file) || error.cause == WITHHELD) =>
                    {
                        excused.push(file);
                    }
                    Some((_, Err(error))) => problems.add(error)?,
                    _ => {}
                }
            }
        }
        Ok(excused)
    }

    async fn file(&self, FileEntry { hash, size }: FileEntry) -> Result<()> {
        let key = keys::file(&hash);
        let check = async {
            let bytes = hashed(hash, self.repository.store().read(&key, None).await?);
            bytes.try_fold(0, |size, piece| ready(Ok(size + piece.len() as u64))).await
        };
        if self.files.get_or_insert_async(&hash, check).await? == size {
            Ok(())
        } else {
            Err(Error::damaged(&key, "the file does not have its entry's size"))
        }
    }

    /// Every file that a record refers to must be listed. Only the private set may list others, the declared ones.
    pub(super) async fn references(&self, version: &Version, kind: SetKind, set: &Set) -> Result<()> {
        let mut entries = self.reader.files_gained(Tree::default(), set.files);
        let (mut after, mut left) = (None, set.files.count);
        loop {
            let files: Vec<_> =
                entries.by_ref().take(WINDOW).map_ok(|entry| entry.hash).try_collect().await?;
            left = left.saturating_sub(WINDOW as u64);
            let referred = vec![false; files.len()];
            let mut window = Window { after, files, is_last: left == 0, referred, unlisted: None };
            self.mark_references(set, &mut window).await?;
            if let Some(file) = window.unlisted {
                return Err(version.damaged(
                    kind,
                    format!("a record refers to the file {file}, which its set does not list"),
                ));
            }
            if let Some(at) = window.referred.iter().position(|is| !is).filter(|_| kind == SetKind::Public) {
                let file = window.files[at];
                return Err(
                    version.damaged(kind, format!("no public record refers to the public file {file}"))
                );
            }
            if window.is_last {
                return Ok(());
            }
            after = window.files.last().copied();
        }
    }

    async fn mark_references(&self, set: &Set, window: &mut Window) -> Result<()> {
        let whole = |(slug, listed): (&_, &underlay_protocol::TypeTree)| Wanted {
            slug: Some(Clone::clone(slug)),
            tree: listed.tree,
            bases: Vec::new(),
        };
        let trees = set.types.iter().map(whole).collect();
        let mut leaves = pin!(self.fresh_leaves(trees));
        while let Some(facts) = leaves.try_next().await? {
            if let Some(files) = &facts.files {
                window.mark(files);
            } else if let Loaded { node: Node::Leaf(leaf), turn: _turn } =
                self.load(facts.node.hash, None).await?
            {
                self.check_body(facts.node.hash, leaf.into(), None, &mut |files| window.mark(&files)).await?;
            }
        }
        Ok(())
    }
}
