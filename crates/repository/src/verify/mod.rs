//! Rereads a repository and rebuilds it with the protocol's serial builder, which knows nothing of ranges or seams.

mod leaf;
mod trees;

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::TryStreamExt;
use serde::Serialize;
use trees::Trees;
use underlay_protocol::{
    CollectionId, FileHash, FileHasher, SchemaHash, Semver, Set, SetKind, VersionHash,
    json::{Rules, canonicalize},
    log::Head,
};

use crate::{Error, ErrorKind, Repository, Result, keys};

/// What was found for one collection.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub id: CollectionId,
    /// `owner/slug`.
    pub name: Option<String>,
    /// How many versions are sound, counting from the first.
    pub versions: u64,
    /// The last sound version.
    pub head: Option<Verified>,
    /// The first thing found wrong, with its key.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verified {
    pub semver: Semver,
    pub hash: VersionHash,
    pub records: u64,
    pub files: u64,
    /// It commits to a private set, but this location holds none.
    pub private_set_absent: bool,
}

/// Checks every version of every collection. Objects that versions share are checked once.
pub async fn verify(repository: &Repository) -> Result<Vec<Report>> {
    let mut verifier = Verifier {
        repository,
        holds_private: repository.store().list("private/").try_next().await?.is_some(),
        trees: Trees::new(repository.clone()),
        schemas: HashSet::new(),
        files: HashMap::new(),
    };
    let mut reports = Vec::new();
    for id in repository.collections().await? {
        let mut report = Report { id, name: None, versions: 0, head: None, problem: None };
        match verifier.collection(&mut report).await {
            Err(error) if matches!(error.kind, ErrorKind::Missing | ErrorKind::Damaged) => {
                report.problem = Some(error.to_string())
            }
            other => other?,
        }
        reports.push(report);
    }
    Ok(reports)
}

struct Verifier<'a> {
    repository: &'a Repository,
    holds_private: bool,
    trees: Trees,
    schemas: HashSet<SchemaHash>,
    files: HashMap<FileHash, u64>,
}

impl Verifier<'_> {
    async fn collection(&mut self, report: &mut Report) -> Result<()> {
        let id = report.id;
        let info = self.repository.read_collection(id).await?;
        report.name =
            Some(format!("{}/{}", info.owner.handle.as_ref().unwrap_or(&info.owner.name), info.slug));
        let Some(head) = self.repository.read_head(id).await? else {
            // A first publication writes its entry just before the head; a second entry cannot come before it.
            return match self.repository.read_entry(id, 2).await {
                Err(error) if error.kind == ErrorKind::Missing => Ok(()),
                other => other.and(Err(Error::missing(&keys::head(id)))),
            };
        };
        let mut previous: Option<Head> = None;
        for seq in 1..=head.seq {
            let entry = self.repository.read_entry(id, seq).await?;
            entry
                .verify(id, previous.as_ref(), &info.keys)
                .map_err(|error| Error::damaged(&keys::log_entry(id, seq), error))?;
            report.head = Some(self.version(entry.semver, entry.version_hash).await?);
            report.versions = seq;
            previous = Some(entry.head());
        }
        if previous == Some(head) {
            Ok(())
        } else {
            Err(Error::damaged(&keys::head(id), "the head does not name the last entry"))
        }
    }

    async fn version(&mut self, semver: Semver, hash: VersionHash) -> Result<Verified> {
        let root = self.repository.read_root(hash).await?;
        let private =
            if self.holds_private { self.repository.read_private_set(&root).await? } else { Set::default() };
        let mut files = BTreeSet::new();
        for (kind, set) in [(SetKind::Public, &root.public), (SetKind::Private, &private)] {
            files.append(&mut self.set(&keys::root(&hash), kind, set).await?);
        }
        Ok(Verified {
            semver,
            hash,
            records: root
                .public
                .types
                .values()
                .chain(private.types.values())
                .map(|listed| listed.tree.count)
                .sum(),
            files: files.len() as u64,
            private_set_absent: root.private.is_some() && !self.holds_private,
        })
    }

    /// Returns the set's files.
    async fn set(&mut self, root_key: &str, kind: SetKind, set: &Set) -> Result<BTreeSet<FileHash>> {
        let mut referred = BTreeSet::new();
        for (slug, listed) in &set.types {
            self.schema(listed.schema).await?;
            referred.extend(
                self.trees.check(root_key, Some(slug), listed.tree).await?.into_iter().map(|(file, _)| file),
            );
        }
        let mut held = BTreeSet::new();
        for (file, size) in self.trees.check(root_key, None, set.files).await? {
            if Some(self.file_size(file).await?) != size {
                return Err(Error::damaged(&keys::file(&file), "the file does not have its entry's size"));
            }
            held.insert(file);
        }
        // Only the private set may hold files that are declared and not referred to.
        let sound = if kind == SetKind::Public { held == referred } else { held.is_superset(&referred) };
        if sound {
            Ok(held)
        } else {
            Err(Error::damaged(root_key, "a file tree does not match its set's references"))
        }
    }

    async fn schema(&mut self, hash: SchemaHash) -> Result<()> {
        if !self.schemas.contains(&hash) {
            let text = self.repository.read_schema(hash).await?;
            if !canonicalize(text.as_bytes(), Rules::Stored).is_ok_and(|canonical| canonical == text) {
                return Err(Error::damaged(&keys::schema(&hash), "the schema is not canonical"));
            }
            self.schemas.insert(hash);
        }
        Ok(())
    }

    async fn file_size(&mut self, file: FileHash) -> Result<u64> {
        if let Some(&size) = self.files.get(&file) {
            return Ok(size);
        }
        let key = keys::file(&file);
        let (mut stream, mut hasher, mut size) =
            (self.repository.store().read(&key, None).await?, FileHasher::default(), 0);
        while let Some(piece) = stream.try_next().await? {
            hasher.update(&piece);
            size += piece.len() as u64;
        }
        if hasher.finish() != file {
            return Err(Error::damaged(&key, "the content does not match its hash"));
        }
        self.files.insert(file, size);
        Ok(size)
    }
}
