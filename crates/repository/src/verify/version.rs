//! Checks that all that a root reaches is there and well formed: what a pack's receiver needs to know.

use underlay_protocol::{PerSet, PrivateSet, Root, SetKind, VersionHash, tree::Tree};

use super::{Checker, Problems, trees::Wanted};
use crate::{Error, Result, Snapshot, keys};

/// A root, with its private set if that is at hand.
pub(crate) struct Version {
    pub hash: VersionHash,
    pub root: Root,
    pub private: Option<PrivateSet>,
}

impl Version {
    pub fn snapshot(&self) -> Snapshot {
        let private = self.private.as_ref().map(|private| private.set.clone()).unwrap_or_default();
        Snapshot { metadata: None, sets: PerSet { public: self.root.public.clone(), private } }
    }

    pub fn lacks_private_set(&self) -> bool {
        self.root.private.is_some() && self.private.is_none()
    }

    /// An error that names the object which lists this set.
    pub fn damaged(&self, set: SetKind, problem: impl std::fmt::Display) -> Error {
        let private = self.root.private.filter(|_| set == SetKind::Private);
        Error::damaged(&private.as_ref().map_or_else(|| keys::root(&self.hash), keys::private_set), problem)
    }
}

impl Checker {
    /// The schemas, nodes and records, but not the files. `base` must have been checked.
    pub(crate) async fn reachable(
        &self,
        version: &Version,
        base: &Snapshot,
        problems: &mut Problems,
    ) -> Result<()> {
        let (snapshot, mut trees) = (version.snapshot(), Vec::new());
        for set in SetKind::BOTH {
            let listed = &snapshot.sets[set];
            for (slug, listed) in &listed.types {
                problems.sift(self.schema(listed.schema).await)?;
                let bases = SetKind::BOTH.map(|set| base.sets[set].tree(slug.as_str())).into();
                trees.push((set, Wanted { slug: Some(slug.clone()), tree: listed.tree, bases }));
            }
            let bases = SetKind::BOTH.map(|set| base.sets[set].files).into();
            trees.push((set, Wanted { slug: None, tree: listed.files, bases }));
        }
        for (set, Wanted { tree, .. }) in &trees {
            if tree.root.is_none() && *tree != Tree::default() {
                problems.add(version.damaged(*set, "a tree with no root has totals that are not zero"))?;
            }
        }
        self.trees(trees.into_iter().map(|(_, wanted)| wanted).collect(), problems).await
    }
}
