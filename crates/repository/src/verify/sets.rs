//! The rules of section 5: which set lists what, and which number a version gets.

use underlay_protocol::{Bump, Semver, SetKind, log::Entry};

use super::{Checker, Version};
use crate::{Error, Result, Snapshot, keys};

impl Checker {
    /// Both versions must be well formed.
    pub(super) async fn sets(&self, version: &Version, base: &Snapshot) -> Result<()> {
        let snapshot = version.snapshot();
        for set in SetKind::BOTH {
            for (slug, listed) in &snapshot.sets[set].types {
                let in_public = snapshot.sets.public.types.get(slug).map(|public| public.schema);
                let problem = match (set, self.schema(listed.schema).await?) {
                    (SetKind::Public, true) => "is private, but the public set lists it",
                    (SetKind::Public, false) => continue,
                    _ if in_public.is_some_and(|public| public != listed.schema) => {
                        "has another schema in each set"
                    }
                    (SetKind::Private, false) if in_public.is_none() => {
                        "is public, but the public set does not list it"
                    }
                    (SetKind::Private, false) if listed.tree.count == 0 => {
                        "has no private record to be listed for"
                    }
                    (SetKind::Private, _) => continue,
                };
                return Err(version.damaged(set, format!("the type {slug} {problem}")));
            }
        }
        if let Some(found) = self.reader.id_in_both_sets(&snapshot, base).await? {
            let problem = format!("both sets have the {} with id {:?}", found.slug, found.id);
            return Err(version.damaged(SetKind::Private, problem));
        }
        for set in SetKind::BOTH {
            if snapshot.sets[set] != base.sets[set] {
                self.references(version, set, &snapshot.sets[set]).await?;
            }
        }
        Ok(())
    }
}

/// The largest kind of change that these sets show.
fn bump(before: &Snapshot, after: &Snapshot) -> Bump {
    let types = after.types();
    let differ = |slug: &str| {
        SetKind::BOTH.iter().any(|set| before.sets[*set].tree(slug) != after.sets[*set].tree(slug))
    };
    if before.types() != types {
        Bump::Major
    } else if types.keys().any(|slug| differ(slug.as_str())) {
        Bump::Minor
    } else {
        Bump::Patch
    }
}

/// Checks an entry's number against the entry before it and, if they are at hand, against the two versions.
pub(super) fn check_step(
    entry: &Entry,
    before: Option<&Entry>,
    versions: Option<(&Version, &Version)>,
) -> Result<()> {
    let damaged = |problem| Err(Error::damaged(&keys::log_entry(entry.collection_id, entry.seq), problem));
    let base = before.map(|before| before.semver);
    if entry.base_semver != base {
        return damaged("the entry's base is not the version before it".to_owned());
    }
    if before.is_some_and(|before| before.version_hash == entry.version_hash) {
        return damaged("the version is the same as its base".to_owned());
    }
    let mut allowed = &[Bump::Patch, Bump::Minor, Bump::Major][..];
    if let Some((was, is)) = versions {
        let (mut before, mut after) = (was.snapshot(), is.snapshot());
        let is_partial = was.lacks_private_set() || is.lacks_private_set();
        if is_partial {
            (before.sets.private, after.sets.private) = Default::default();
        }
        let shown = bump(&before, &after);
        allowed = &allowed[allowed.iter().take_while(|bump| **bump != shown).count()..];
        // Only a private set that changed out of sight can make the step a larger one.
        if !is_partial || was.root.private == is.root.private {
            allowed = &allowed[..1];
        }
    }
    if allowed.iter().any(|bump| Semver::after(base, *bump) == entry.semver) {
        Ok(())
    } else {
        damaged(format!(
            "the version is numbered {}, where its changes make it {}",
            entry.semver,
            Semver::after(base, allowed[0])
        ))
    }
}
