//! Walking a base tree in key order, opening only what the caller needs, and fetching that ahead.

use std::{
    collections::VecDeque,
    ops::{Bound, Range, RangeBounds},
    sync::Arc,
};

use underlay_protocol::{json::write_string, tree::Tree};
use underlay_repository::{Opened, Repository, Result, Subtree, body::StoredLeaf, task::Task};

const LEAVES_AHEAD: usize = 24;
/// A leaf with more text than this counts as several.
const USUAL_LEAF_BYTES: usize = 1 << 20;

/// How many of the leaves fetched ahead this one counts as, judging its keys by its last.
fn charge(leaf: &Subtree) -> usize {
    let mut key = String::new();
    write_string(&leaf.node.last_key, &mut key);
    1 + leaf.node.count as usize * (key.len() + 80) / USUAL_LEAF_BYTES
}

/// What the caller expects to need of a subtree that it has not reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Want {
    /// It cannot see that far yet.
    Unknown,
    Nothing,
    Entries,
    Records,
}

enum Load {
    Idle,
    Started(Task<Result<Arc<StoredLeaf>>>),
    Done(Arc<StoredLeaf>),
}

pub(crate) struct Slot {
    pub subtree: Subtree,
    load: Load,
}

pub(crate) enum Step {
    /// An unopened subtree. The caller takes it whole, or hands it back to `descend`.
    Whole(Slot),
    Entries(Arc<StoredLeaf>, Range<usize>),
}

/// In key order the tree is: what was passed, the rest of `current`, `ahead`, then `rest` from its top.
pub(crate) struct Source {
    repository: Repository,
    /// The last key of the subtree or leaf that was passed last.
    passed: Option<String>,
    /// An open leaf, and its next entry, which exists.
    current: Option<(Arc<StoredLeaf>, usize)>,
    ahead: VecDeque<Slot>,
    rest: Vec<Slot>,
    started: usize,
}

fn slots(children: Vec<Subtree>) -> impl Iterator<Item = Slot> {
    children.into_iter().rev().map(|subtree| Slot { subtree, load: Load::Idle })
}

impl Source {
    /// Stands just past `after`.
    pub async fn open(repository: &Repository, tree: Tree, after: Option<&str>) -> Result<Self> {
        let rest = match repository.open_tree(tree).await? {
            None => Vec::new(),
            Some((subtree, Opened::Leaf(leaf))) => vec![Slot { subtree, load: Load::Done(leaf) }],
            Some((_, Opened::Children(children))) => slots(children).collect(),
        };
        let repository = repository.clone();
        let mut source =
            Self { repository, passed: None, current: None, ahead: VecDeque::new(), rest, started: 0 };
        if let Some(after) = after {
            while source.next(Bound::Included(after)).await?.is_some() {}
        }
        Ok(source)
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.current.is_none() && self.rest.is_empty() && self.ahead.is_empty()
    }

    /// Between leaves, starts fetching those that will be wanted. `want` gets the last key before a
    /// subtree, if known, and the subtree. A wrong guess costs time, never correctness.
    pub async fn scout(&mut self, want: impl Fn(Option<&str>, &Subtree) -> Want) -> Result<()> {
        while self.current.is_none()
            && self.started < LEAVES_AHEAD
            && let Some(mut slot) = self.rest.pop()
        {
            let before =
                self.ahead.back().map(|slot| slot.subtree.node.last_key.as_str()).or(self.passed.as_deref());
            match want(before, &slot.subtree) {
                Want::Unknown => {
                    self.rest.push(slot);
                    break;
                }
                Want::Entries | Want::Records if slot.subtree.level > 0 => {
                    self.rest.extend(slots(self.repository.children(&slot.subtree).await?));
                    continue;
                }
                wanted @ (Want::Entries | Want::Records) if matches!(slot.load, Load::Idle) => {
                    let (repository, subtree) = (self.repository.clone(), slot.subtree.clone());
                    self.started += charge(&subtree);
                    slot.load = Load::Started(Task::spawn(async move {
                        let leaf = repository.open_leaf(&subtree).await?;
                        if wanted == Want::Records {
                            leaf.member(0).await?;
                        }
                        Ok(leaf)
                    }));
                }
                _ => {}
            }
            self.ahead.push_back(slot);
        }
        Ok(())
    }

    /// Passes the next stretch that lies wholly within `limit`; none when the next entry is beyond it.
    pub async fn next(&mut self, limit: Bound<&str>) -> Result<Option<Step>> {
        loop {
            if let Some((leaf, at)) = &self.current {
                let end = match limit {
                    Bound::Unbounded => leaf.count(),
                    Bound::Excluded(key) => leaf.seek(*at, key),
                    Bound::Included(key) => {
                        let end = leaf.seek(*at, key);
                        end + usize::from(end < leaf.count() && leaf.key(end) == key)
                    }
                };
                return Ok(self.pass_to(end).map(|(leaf, entries)| Step::Entries(leaf, entries)));
            }
            if matches!(limit, Bound::Included(key) if self.passed.as_deref() == Some(key)) {
                return Ok(None);
            }
            let Some(slot) = self.ahead.pop_front().or_else(|| self.rest.pop()) else { return Ok(None) };
            if matches!(slot.load, Load::Started(_)) {
                self.started -= charge(&slot.subtree);
            }
            if RangeBounds::<str>::contains(&(Bound::Unbounded, limit), slot.subtree.node.last_key.as_str()) {
                self.passed = Some(slot.subtree.node.last_key.clone());
                return Ok(Some(Step::Whole(slot)));
            }
            self.descend(slot).await?;
        }
    }

    /// Opens the subtree that `next` just gave, so that its parts come next.
    pub async fn descend(&mut self, slot: Slot) -> Result<()> {
        self.passed = None;
        let leaf = match slot.load {
            Load::Done(leaf) => leaf,
            Load::Started(task) => task.await?,
            Load::Idle => match self.repository.open(&slot.subtree).await? {
                Opened::Leaf(leaf) => leaf,
                Opened::Children(children) => {
                    if self.ahead.is_empty() {
                        self.rest.extend(slots(children));
                    } else {
                        slots(children).for_each(|child| self.ahead.push_front(child));
                    }
                    return Ok(());
                }
            },
        };
        self.current = Some((leaf, 0));
        Ok(())
    }

    #[inline]
    fn pass_to(&mut self, end: usize) -> Option<(Arc<StoredLeaf>, Range<usize>)> {
        let (leaf, at) = self.current.as_mut().filter(|(_, at)| *at < end)?;
        let passed = (leaf.clone(), std::mem::replace(at, end)..end);
        if end == leaf.count() {
            self.passed = Some(leaf.key(end - 1).into_owned());
            self.current = None;
        }
        Some(passed)
    }

    /// Once `next` has passed everything below `key`: passes its entry, if the tree has it.
    #[inline]
    pub fn take(&mut self, key: &str) -> Option<(Arc<StoredLeaf>, usize)> {
        let at = self.current.as_ref().filter(|(leaf, at)| leaf.key(*at) == key)?.1;
        self.pass_to(at + 1).map(|(leaf, _)| (leaf, at))
    }

    /// The next key, opening its leaf.
    pub async fn peek(&mut self) -> Result<Option<String>> {
        // No key is below the empty one, so this only descends.
        self.next(Bound::Excluded("")).await?;
        Ok(self.current.as_ref().map(|(leaf, at)| leaf.key(*at).into_owned()))
    }
}
