//! A version as a folder of plain files, which a push takes back to the same trees.

use std::{collections::BTreeSet, fs, io::Write, path::Path};

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use underlay_protocol::{FileHash, Semver, VersionHash};
use underlay_wire::VersionRef;

use crate::{
    Cause, Collection, Error, Place, Problem, Push, Result, Schemas, Versions, read_text, respell::pushable,
};

/// Its presence marks a folder as an export.
const SUMMARY: &str = "underlay-export.json";
const RECORDS: &str = "records.ndjson";
const SCHEMAS: &str = "schemas.json";
const METADATA: &str = "metadata.json";
const FILES: &str = "files";
const DOWNLOADS_AT_ONCE: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exported {
    pub semver: Semver,
    pub hash: VersionHash,
    pub record_count: u64,
    pub file_count: u64,
    /// The files that no record refers to.
    pub declared_files: Vec<FileHash>,
    /// What the version has but the server withholds, and so is not in the folder.
    pub records_withheld: u64,
    pub files_withheld: Vec<FileHash>,
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value).map_err(std::io::Error::from);
    text.and_then(|text| fs::write(path, text + "\n")).map_err(Error::at(path))
}

impl Collection {
    /// Writes all that the caller may read into a new or empty folder, which appears whole or not at all.
    pub async fn export(&self, version: VersionRef, folder: &Path) -> Result<Exported> {
        (self as &dyn Versions).export(version, folder).await
    }
}

impl dyn Versions + '_ {
    /// As [`Collection::export`].
    pub async fn export(&self, version: VersionRef, folder: &Path) -> Result<Exported> {
        if folder.exists() && folder.read_dir().map_err(Error::at(folder))?.next().is_some() {
            return Err(Error::Usage(format!("{} is not empty", folder.display())));
        }
        let version = self.version(version).await?;
        let (semver, hash) = (version.summary.semver, version.summary.hash);
        let folder = &std::path::absolute(folder).map_err(Error::at(folder))?;
        let parent = folder.parent().unwrap_or(folder);
        fs::create_dir_all(parent).map_err(Error::at(parent))?;
        let mut builder = tempfile::Builder::new();
        // It may hold private records.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let draft = builder.prefix(".underlay-export-").tempdir_in(parent).map_err(Error::at(parent))?;
        let within = |name| draft.path().join(name);

        write_json(&within(SCHEMAS), &Schemas::of(&version)?)?;
        if let Some(metadata) = &version.metadata {
            write_json(&within(METADATA), &pushable(metadata.as_str())?)?;
        }
        let mut out = fs::File::create(within(RECORDS)).map_err(Error::at(folder))?;
        let (mut records, mut record_count, mut files) =
            (self.lines(semver, None).await?, 0, BTreeSet::new());
        while let Some(lines) = records.try_next().await? {
            out.write_all(lines.text.as_bytes()).map_err(Error::at(folder))?;
            record_count += lines.count;
            files.extend(lines.files);
        }
        let declared_files = self.add_unreferenced(semver, version.summary.file_count, &mut files).await?;
        let file_count = files.len() as u64;
        if file_count > 0 {
            fs::create_dir(within(FILES)).map_err(Error::at(folder))?;
        }
        let save = |file: FileHash| async move {
            let is_copied = self.copy_file(file, &within(FILES).join(file.to_string())).await?;
            Result::<_>::Ok((!is_copied).then_some(file))
        };
        let saves = stream::iter(files).map(save).buffered(DOWNLOADS_AT_ONCE);
        let files_withheld: Vec<_> =
            saves.try_filter_map(|withheld| std::future::ready(Ok(withheld))).try_collect().await?;

        let exported = Exported {
            semver,
            hash,
            record_count,
            file_count: file_count - files_withheld.len() as u64,
            declared_files: declared_files
                .into_iter()
                .filter(|file| files_withheld.binary_search(file).is_err())
                .collect(),
            records_withheld: version.summary.record_count.saturating_sub(record_count),
            files_withheld,
        };
        write_json(&within(SUMMARY), &exported)?;
        fs::rename(draft.path(), folder).map_err(Error::at(folder))?;
        Ok(exported)
    }

    /// Completes `files` from the version's list, and returns those that it added.
    async fn add_unreferenced(
        &self,
        version: Semver,
        total: u64,
        files: &mut BTreeSet<FileHash>,
    ) -> Result<Vec<FileHash>> {
        let (mut added, mut after) = (Vec::new(), None::<FileHash>);
        while (files.len() as u64) < total {
            let page = self.files(version, after).await?;
            let last = page.last().copied();
            if last <= after {
                return Err(Error::unsound("it lists fewer files than the version has"));
            }
            added.extend(page.into_iter().filter(|file| files.insert(*file)));
            after = last;
        }
        Ok(added)
    }
}

impl Push {
    /// If the input is an export, takes from it all that the push does not give.
    pub(crate) fn unpack_export(&mut self) -> Result<()> {
        let Some(folder) = self.inputs.iter().find(|input| input.join(SUMMARY).is_file()).cloned() else {
            return Ok(());
        };
        if self.inputs.len() > 1 || self.read.plain.is_some() {
            return Err(Error::Usage(format!(
                "{} is an export, which is pushed alone and as it is",
                folder.display()
            )));
        }
        let summary = folder.join(SUMMARY);
        let exported: Exported = serde_json::from_str(&read_text(&summary)?)
            .map_err(|error| Problem::new(Cause::Syntax, error).at(Place::of(&summary)))?;
        if self.sync && exported.records_withheld > 0 {
            return Err(Error::Usage(format!(
                "{} lacks records that were withheld, and a sync would delete them",
                folder.display()
            )));
        }
        if self.schemas.is_empty() {
            self.read_schemas(&folder.join(SCHEMAS))?;
        }
        if self.metadata.is_none() && folder.join(METADATA).exists() {
            self.read_metadata(&folder.join(METADATA))?;
        }
        self.files = self.files.take().or(Some(folder.join(FILES)).filter(|files| files.exists()));
        self.declared_files.extend(exported.declared_files);
        let records = folder.join(RECORDS);
        let has_none = exported.record_count == 0 && records.metadata().is_ok_and(|file| file.len() == 0);
        self.inputs = if has_none { Vec::new() } else { vec![records] };
        Ok(())
    }
}
