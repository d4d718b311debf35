//! Checks a collection: its log, and the version of each entry.

use std::future::ready;

use futures::TryStreamExt;
use serde::{Serialize, de::DeserializeOwned};
use underlay_protocol::{
    CollectionId, PerSet, Salt, SetKind, Timestamp,
    log::{Entry, Head, LogError, PublicKey},
};

use super::{Checker, Options, PrivateSets, Problems, Report, Verified, Version, sets::check_step};
use crate::{Error, ErrorKind, Result, keys, log::MAX_LOG_OBJECT_BYTES, objects::decode_exact};

/// After this many missing entries in a row, the log's length is not believed.
const MAX_GAP: u64 = 1000;

struct Audit<'a> {
    checker: &'a Checker,
    options: &'a Options,
    report: Report,
    problems: Problems,
    /// The last version that could be read, and its place in the log.
    base: Option<(u64, Version)>,
    /// That of the first private set.
    salt: Option<Salt>,
}

impl Checker {
    pub(super) async fn collection(&self, id: CollectionId, options: &Options) -> Result<Report> {
        let report = Report {
            id,
            name: None,
            versions: 0,
            head: None,
            public_only_versions: 0,
            absent_files: Default::default(),
            problem: None,
            problems: Vec::new(),
            problems_truncated: false,
        };
        let mut audit =
            Audit { checker: self, options, report, problems: Problems::default(), base: None, salt: None };
        audit.log().await?;
        Ok(audit.problems.into_report(audit.report))
    }

    /// The highest place in the log that has an object.
    pub(super) async fn last_listed(&self, id: CollectionId) -> Result<u64> {
        let listed = self.repository.store().list(&format!("{}{id}/log/", keys::COLLECTIONS));
        listed
            .try_fold(0, |last, object| ready(Ok(last.max(keys::seq_of(id, &object.key).unwrap_or(0)))))
            .await
    }

    pub(super) async fn read_exact<T: DeserializeOwned + Serialize>(&self, key: &str) -> Result<T> {
        decode_exact(key, &self.repository.store().get(key, MAX_LOG_OBJECT_BYTES).await?)
    }
}

/// `previous` is none if the entry before could not be read, and holds none at the start.
fn check_entry(
    id: CollectionId,
    seq: u64,
    entry: &Entry,
    previous: Option<Option<&Entry>>,
    keys: Option<&[PublicKey]>,
) -> std::result::Result<(), String> {
    let is_utc = entry.created_at.ends_with(['Z', 'z'])
        || entry.created_at.trim_end_matches([':', '0']).ends_with('+');
    if entry.collection_id != id {
        Err(LogError::OtherCollection(entry.collection_id).to_string())
    } else if entry.seq != seq || previous.is_some_and(|previous| entry.prev != previous.map(Entry::hash)) {
        Err(LogError::BrokenChain.to_string())
    } else if let Some(Err(error)) = keys.map(|keys| entry.verify_signature(keys)) {
        Err(error.to_string())
    } else if !is_utc || entry.created_at.parse::<Timestamp>().is_err() {
        Err("the entry's time is not ISO 8601 in UTC".into())
    } else {
        Ok(())
    }
}

/// All that can be told of an entry from the one before it, but for its signature.
pub fn check_successor(entry: &Entry, before: Option<&Entry>) -> std::result::Result<(), String> {
    check_entry(entry.collection_id, entry.seq, entry, Some(before), None)?;
    check_step(entry, before, None).map_err(|error| error.cause)
}

impl Audit<'_> {
    /// The keys that may sign; none if that cannot be told.
    async fn description(&mut self) -> Result<Option<Vec<PublicKey>>> {
        let id = self.report.id;
        let info = self.problems.sift(self.checker.repository.read_collection(id).await)?;
        if let Some(info) = &info {
            self.report.name = Some(info.path());
            if info.id != id {
                self.problems.add(Error::damaged(
                    &keys::collection(id),
                    format!("it describes collection {}", info.id),
                ))?;
            }
        }
        Ok(self.options.keys.clone().or(info.map(|info| info.keys)))
    }

    async fn log(&mut self) -> Result<()> {
        let (id, checker) = (self.report.id, self.checker);
        let trusted = self.description().await?;
        let read = checker.read_exact::<Head>(&keys::head(id)).await;
        let last = match &read {
            Ok(head) => head.seq,
            Err(_) => checker.last_listed(id).await?,
        };
        // A first publication writes its entry just before the head; a second entry cannot come before it.
        if last < 2 && read.as_ref().is_err_and(|error| error.kind == ErrorKind::Missing) {
            return Ok(());
        }
        let (head, mut previous, mut gap) = (self.problems.sift(read)?, Some(None::<Entry>), 0);
        for seq in 1..=last {
            let key = keys::log_entry(id, seq);
            let read = checker.read_exact::<Entry>(&key).await;
            gap =
                if read.as_ref().is_err_and(|error| error.kind == ErrorKind::Missing) { gap + 1 } else { 0 };
            if self.problems.is_full() || gap > MAX_GAP {
                return Ok(());
            }
            let before = previous.as_ref().map(Option::as_ref);
            let checked = read.and_then(|entry| {
                let verdict = check_entry(id, seq, &entry, before, trusted.as_deref());
                verdict.map(|()| entry).map_err(|problem| Error::damaged(&key, problem))
            });
            let entry = self.problems.sift(checked)?;
            if let Some(entry) = &entry {
                self.entry(entry, before).await?;
            }
            previous = entry.map(Some);
        }
        if previous.is_some_and(|last| last.map(|last| last.head()) != head) {
            self.problems.add(Error::damaged(&keys::head(id), "the head does not name the last entry"))?;
        }
        Ok(())
    }

    async fn entry(&mut self, entry: &Entry, before: Option<Option<&Entry>>) -> Result<()> {
        let is_wanted = self.options.version.is_none_or(|only| only == entry.semver);
        let version = if is_wanted { self.version(entry).await? } else { None };
        if let Some(before) = before {
            let base = self.base.as_ref().filter(|(seq, _)| seq + 1 == entry.seq).map(|(_, base)| base);
            self.problems.sift(check_step(entry, before, base.zip(version.as_ref())))?;
        }
        let Some(version) = version else { return Ok(()) };
        if self.problems.is_empty() {
            let sets = version.snapshot().sets;
            let files = PerSet::from_fn(|set| sets[set].files);
            let listed = sets.public.types.values().chain(sets.private.types.values());
            let records = listed.map(|listed| listed.tree.count).sum();
            let private_files = self.checker.reader.count_files_lost(files.private, files.public).await?;
            self.report.versions += 1;
            self.report.public_only_versions += u64::from(version.lacks_private_set());
            self.report.head = Some(Verified {
                semver: entry.semver,
                hash: version.hash,
                records,
                files: files.public.count + private_files,
                private_set_absent: version.lacks_private_set(),
            });
        }
        self.base = Some((entry.seq, version));
        Ok(())
    }

    /// None if its root cannot be read.
    async fn version(&mut self, entry: &Entry) -> Result<Option<Version>> {
        let (checker, problems, hash) = (self.checker, &mut self.problems, entry.version_hash);
        let Some(root) = problems.sift(checker.repository.read_root(hash).await)? else { return Ok(None) };
        let may_lack = self.salt.is_none()
            && match self.options.private_sets {
                PrivateSets::Optional => true,
                PrivateSets::After(seq) => entry.seq <= seq,
                PrivateSets::Unmarked => {
                    checker.repository.store().has(&keys::public_only(entry.collection_id, entry.seq)).await?
                }
            };
        let private = match checker.repository.read_salted(&root).await {
            Err(error) if error.kind == ErrorKind::Missing && may_lack => None,
            read => problems.sift(read)?.flatten(),
        };
        let version = Version { hash, root, private };
        if version
            .private
            .as_ref()
            .is_some_and(|private| *self.salt.get_or_insert(private.salt) != private.salt)
        {
            problems
                .add(version.damaged(SetKind::Private, "the salt is not that of the versions before it"))?;
        }
        let (snapshot, base) =
            (version.snapshot(), self.base.as_ref().map(|(_, base)| base.snapshot()).unwrap_or_default());
        checker.reachable(&version, &base, problems).await?;
        // These rules read whole trees, and would only stumble over what is named already.
        if problems.is_empty() {
            problems.sift(checker.sets(&version, &base).await)?;
        }
        let [files, known] =
            [&snapshot, &base].map(|snapshot| PerSet::from_fn(|set| snapshot.sets[set].files));
        self.report
            .absent_files
            .extend(checker.file_contents(files, known, &self.options.absent_files, problems).await?);
        Ok(Some(version))
    }
}
