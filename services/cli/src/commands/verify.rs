//! `underlay verify`: rereads a repository folder.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use underlay_repository::{
    Repository,
    verify::{Report, verify},
};
use underlay_store::{Folder, Store};

use crate::{context::Context, failure::Failure, terminal::count};

#[derive(clap::Args)]
pub struct Verify {
    /// A repository, or the data folder that holds one
    dir: PathBuf,
}

impl Verify {
    pub async fn run(self, context: &Context) -> Result<()> {
        let candidates = [self.dir.clone(), self.dir.join("repository")];
        let folder = candidates.into_iter().find(|folder| folder.join("collections").is_dir());
        let mut reports = match &folder {
            Some(folder) => verify(&Repository::new(Store::new(Folder::new(folder)))).await?,
            None => Vec::new(),
        };
        // A copy may hold only the public sets. A server's own repository, which has our prefix, may not.
        if folder.is_some_and(|folder| folder.join(underlay_store::INTERNAL).is_dir()) {
            for report in reports
                .iter_mut()
                .filter(|report| report.head.as_ref().is_some_and(|head| head.private_set_absent))
            {
                report.problem.get_or_insert("private/: the private sets are missing".into());
            }
        }
        if reports.is_empty() {
            return Err(Failure::NoRepository(self.dir.display().to_string()).into());
        }
        let damaged = reports.iter().filter(|report| report.problem.is_some()).count() as u64;
        let printed = context
            .answer(&json!({"ok": damaged == 0, "collections": reports}), reports.iter().map(describe));
        // The verdict outranks a closed pipe.
        if damaged > 0 {
            Err(Failure::Unsound(format!("{} failed verification", count(damaged, "collection"))).into())
        } else {
            printed
        }
    }
}

fn describe(report: &Report) -> String {
    let name = report.name.clone().unwrap_or_else(|| report.id.to_string());
    let versions = count(report.versions, "version");
    match (&report.problem, &report.head) {
        (Some(problem), _) => format!("FAILED  {name}, after {versions}: {problem}"),
        (None, None) => format!("ok      {name}: no version yet"),
        (None, Some(head)) => {
            let partly = if head.private_set_absent { " (the private set is not here)" } else { "" };
            let (records, files) = (count(head.records, "record"), count(head.files, "file"));
            format!(
                "ok      {name}: {versions}; {} has {records} and {files}{partly}; {}",
                head.semver, head.hash
            )
        }
    }
}
