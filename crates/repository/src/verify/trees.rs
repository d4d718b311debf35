//! Checks that a stored tree is the one that its entries build.

use std::{collections::HashMap, pin::pin, sync::Arc};

use futures::TryStreamExt;
use underlay_protocol::{
    FileHash, NodeHash, TypeSlug,
    tree::{Levels, Tree, trailing_zeros},
};

use super::leaf::{Sound, check_leaf};
use crate::{Error, Leaves, Repository, Result, keys, task::Task};

pub(super) struct Trees {
    repository: Repository,
    /// The leaves found sound, for each type and for file trees.
    sound: HashMap<Option<TypeSlug>, HashMap<NodeHash, Arc<Sound>>>,
}

impl Trees {
    pub fn new(repository: Repository) -> Self {
        Self { repository, sound: HashMap::new() }
    }

    /// Checks a type's tree or, with no slug, a file tree. Returns the files that it refers to or lists.
    pub async fn check(
        &mut self,
        root_key: &str,
        slug: Option<&TypeSlug>,
        tree: Tree,
    ) -> Result<Vec<(FileHash, Option<u64>)>> {
        let (repository, shape) = (&self.repository, self.repository.shape());
        let known = self.sound.entry(slug.cloned()).or_default();
        let (mut levels, mut files, mut fresh) = (Levels::new(shape), Vec::new(), Vec::new());
        {
            let checks = Leaves::open(repository, tree, None).await?.into_stream().map_ok(|leaf| {
                let (repository, slug, known) =
                    (repository.clone(), slug.cloned(), known.get(&leaf.node.hash).cloned());
                Task::spawn(async move {
                    match known.filter(|sound| sound.node == leaf.node) {
                        Some(sound) => Ok((leaf, sound)),
                        None => {
                            check_leaf(&repository, &leaf, slug).await.map(|sound| (leaf, Arc::new(sound)))
                        }
                    }
                })
            });
            let mut checks = pin!(checks.try_buffered(4 * rayon::current_num_threads()));
            let mut last_key = String::new();
            while let Some((leaf, sound)) = checks.try_next().await? {
                let closes = shape.closes(0, trailing_zeros(&leaf.node.last_key), leaf.node.count as usize);
                if sound.first_key <= last_key || !(closes || leaf.last) {
                    return Err(Error::damaged(
                        &keys::node(&leaf.node.hash),
                        "the leaf does not start or end where it must",
                    ));
                }
                last_key.clone_from(&leaf.node.last_key);
                files.extend_from_slice(&sound.files);
                fresh.push(sound);
                levels.push_leaf(leaf.node);
                levels.take_nodes();
            }
        }
        known.extend(fresh.into_iter().map(|sound| (sound.node.hash, sound)));
        if levels.finish().map(|(_, root)| Tree::from(&root)).unwrap_or_default() != tree {
            return Err(Error::damaged(root_key, "a tree is not the one that its entries build"));
        }
        Ok(files)
    }
}
