//! A push in two halves: checking the input and saving what changed, and later sending that.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::Stream;
use serde::{Deserialize, Serialize};
use underlay_protocol::FileHash;
use underlay_wire::{CommitResult, OpenSession, Version};

use super::{
    Counts, Push, Transfer,
    batches::{BatchLimits, Cutter, Emit, batches},
    plan::Plan,
    upload::{Outgoing, Totals, send},
};
use crate::{Batch, Collection, Error, Lines, Result, Versions, parallel::blocking};

const SESSION: &str = "session.json";
const KINDS: [(Lines, &str); 2] = [(Lines::Records, "records.ndjson"), (Lines::Deletes, "deletes.ndjson")];
const UNLIMITED: BatchLimits = BatchLimits { bytes: 16 << 20, line_bytes: usize::MAX, lines: u64::MAX };

/// An input that has passed every check and guard of a push, and has been compared with its base.
pub struct Prepared {
    plan: Arc<Plan>,
    /// The files that it needs and the base's collection lacks, with their sizes.
    pub files: BTreeMap<FileHash, (PathBuf, u64)>,
}

impl Push {
    /// `base` is the latest of `versions`. `is_public` says whether anyone may read them.
    pub async fn prepare(
        mut self,
        versions: &dyn Versions,
        base: Option<Version>,
        is_public: bool,
    ) -> Result<Prepared> {
        self.unpack_export()?;
        let is_public = base.is_some().then_some(is_public);
        let plan = Plan::make(versions, base, self).await?;
        let lacking = plan.lacking_files(versions, is_public).await?;
        plan.refuse_missing(&lacking.unfound, versions.observer())?;
        Ok(Prepared { plan, files: lacking.found })
    }
}

impl Prepared {
    pub fn counts(&self) -> &Counts {
        &self.plan.counts
    }

    pub fn changes_nothing(&self) -> bool {
        self.plan.changes_nothing()
    }

    /// Writes the changes, durably, into an empty folder.
    pub async fn save(&self, dir: &Path) -> Result<Changeset> {
        let (plan, dir) = (self.plan.clone(), dir.to_owned());
        blocking(move || {
            let create = |name| File::create(dir.join(name)).map_err(Error::at(&dir));
            let (mut records, mut deletes, session) =
                (create(KINDS[0].1)?, create(KINDS[1].1)?, create(SESSION)?);
            plan.cut(UNLIMITED, &mut |batch, _| {
                let file = if batch.lines == Lines::Records { &mut records } else { &mut deletes };
                file.write_all(&batch.body).map_err(Error::at(&dir))
            })?;
            let changeset = Changeset { open: plan.open.clone(), lines: plan.lines(), dir: dir.clone() };
            serde_json::to_writer(&session, &changeset).map_err(|error| Error::at(&dir)(error.into()))?;
            let folder = File::open(&dir).map_err(Error::at(&dir))?;
            [records, deletes, session, folder]
                .iter()
                .try_for_each(File::sync_all)
                .map_err(Error::at(&dir))?;
            Ok(changeset)
        })
        .await
    }
}

/// What a session would be opened with and sent, in a folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Changeset {
    pub open: OpenSession,
    pub lines: u64,
    #[serde(skip)]
    dir: PathBuf,
}

impl Changeset {
    pub fn load(dir: &Path) -> Result<Self> {
        let path = dir.join(SESSION);
        let loaded = fs::read(&path).and_then(|text| Ok(serde_json::from_slice::<Self>(&text)?));
        Ok(Self { dir: dir.to_owned(), ..loaded.map_err(Error::at(&path))? })
    }

    /// The records and then the deletes, each batch with its count of lines.
    pub fn batches(&self) -> impl Stream<Item = Result<(Batch, u64)>> + use<> {
        batches(Arc::new(self.clone()), UNLIMITED)
    }
}

impl Outgoing for Changeset {
    fn open(&self) -> &OpenSession {
        &self.open
    }

    fn lines(&self) -> u64 {
        self.lines
    }

    fn sources(&self) -> &[PathBuf] {
        std::slice::from_ref(&self.dir)
    }

    /// Its folder is never written twice.
    fn fingerprint(&self) -> String {
        format!("{:?}", self.open.base)
    }

    fn cut(&self, limits: BatchLimits, emit: Emit<'_>) -> Result<()> {
        let mut cutter = Cutter::new(limits, emit);
        for (kind, name) in KINDS {
            let path = self.dir.join(name);
            cutter.add_file(kind, &File::open(&path).map_err(Error::at(&path))?, Error::at(&path))?;
        }
        Ok(())
    }
}

impl Collection {
    /// Publishes saved changes on top of their base, with these files. Returns how many lines it sent, too.
    pub async fn push_changeset(
        &self,
        changeset: Changeset,
        files: BTreeMap<FileHash, (PathBuf, u64)>,
        transfer: &Transfer,
    ) -> Result<(CommitResult, u64)> {
        let mut sent = Totals::default();
        match send(self, Arc::new(changeset), files, transfer, &mut sent).await {
            Err(Error::Refused(body)) if body.current_version.is_some() => Err(Error::Overtaken),
            result => Ok((result?, sent.lines)),
        }
    }
}
