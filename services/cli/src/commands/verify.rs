//! `underlay verify`: checks a folder, a bucket or a collection on a server, and repairs the first two.

use anyhow::{Context as _, Result};
use serde_json::json;
use underlay_client::Error;
use underlay_clone::{Local, Served};
use underlay_protocol::CollectionId;
use underlay_repository::{
    Repository,
    verify::{Options, PrivateSets, Report, repair, verify_with},
};
use underlay_store::{ErrorKind, Store};
use underlay_wire::VersionRef;

use super::clone::Trust;
use crate::{
    context::Context,
    failure::Failure,
    location::{Location, Source, select},
    terminal::count,
};

#[derive(clap::Args)]
#[command(mut_arg("trust_key", |key| key.help(
    "Accept only these signing keys, in base64url or by id [default: a clone's pinned keys, or else those listed]"
)))]
pub struct Verify {
    /// A clone, a repository, a server's data folder, s3://BUCKET/PREFIX, or a collection's URL
    #[arg(default_value = ".")]
    source: Source,
    /// Only this collection of a folder or bucket, as OWNER/SLUG or by its id
    #[arg(long)]
    collection: Option<String>,
    /// Only this version, and the log
    #[arg(long, value_name = "VERSION")]
    at: Option<VersionRef>,
    /// Fail if a private set is absent, rather than accept a copy of the public set
    #[arg(long)]
    all_sets: bool,
    /// Replace what is missing or damaged from this folder, bucket or collection URL
    #[arg(long, value_name = "SOURCE")]
    repair_from: Option<Source>,
    #[command(flatten)]
    trust: Trust,
}

async fn open(source: &Source, at: Option<VersionRef>, context: &Context) -> Result<Store> {
    match source {
        Source::Stored(location) => location.open().await,
        Source::Served(url) => Ok(Store::new(Served::open(&context.collection(url)?, at).await?)),
    }
}

impl Verify {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (clone, is_repair) = match &self.source {
            Source::Served(_) if self.repair_from.is_some() => {
                return Err(Error::Usage("only a folder or a bucket can be repaired".into()).into());
            }
            Source::Stored(Location::Folder(dir)) if Local::is_at(dir) => {
                (Some(dir), self.repair_from.is_some())
            }
            _ => (None, false),
        };
        let local = match clone {
            Some(dir) if is_repair => Some(Local::lock(dir).await?),
            dir => dir.map(|dir| Local::open(dir)).transpose()?,
        };
        let repository = Repository::new(open(&self.source, self.at, context).await?);
        let mut options = local.as_ref().map(Local::expectations).unwrap_or_default();
        if self.all_sets {
            options.private_sets = PrivateSets::After(0);
        } else if self.source.is_data_folder() {
            options.private_sets = PrivateSets::Unmarked;
        }
        self.narrow(&repository, &mut options).await?;
        if let (Source::Stored(Location::Folder(dir)), Some(_), true) =
            (&self.source, &self.repair_from, self.all_sets)
        {
            underlay_clone::close_off(dir)?;
        }
        let (repaired, reports) = match &self.repair_from {
            Some(source) => repair(&repository, &open(source, self.at, context).await?, &options).await?,
            None => (Vec::new(), verify_with(&repository, &options).await?),
        };
        if reports.is_empty() {
            return Err(Failure::NoRepository(self.source.to_string()).into());
        }
        let damaged = reports.iter().filter(|report| report.problem.is_some()).count() as u64;
        let lines =
            repaired.iter().map(|key| format!("repaired  {key}")).chain(reports.iter().flat_map(describe));
        let printed =
            context.answer(&json!({"ok": damaged == 0, "collections": reports, "repaired": repaired}), lines);
        // The verdict outranks a closed pipe.
        if damaged > 0 {
            Err(Failure::Unsound(format!("{} failed verification", count(damaged, "collection"))).into())
        } else {
            printed
        }
    }

    /// Applies the flags that are about one collection.
    async fn narrow(&self, repository: &Repository, options: &mut Options) -> Result<()> {
        if self.collection.is_none() && self.at.is_none() && self.trust.trust_key.is_empty() {
            return Ok(());
        }
        let (ids, listed) = select(repository, self.collection.as_deref()).await?;
        if !self.trust.trust_key.is_empty() {
            options.keys = Some(self.trust.trust_key.iter().filter_map(|key| key.among(&listed)).collect());
        }
        match (&ids[..], &self.collection, self.at) {
            (&[id], ..) => options.collection = Some(id),
            ([], Some(name), _) => {
                return Err(Failure::NotFound(format!("{} has no collection {name}", self.source)).into());
            }
            ([], ..) | (_, None, None) => return Ok(()),
            _ => {
                return Err(Error::Usage(
                    "there are several collections; name one by its id with --collection".into(),
                )
                .into());
            }
        }
        if let Some(at) = self.at {
            let found =
                find(repository, ids[0], at).await.with_context(|| format!("cannot find {at} in the log"))?;
            options.version =
                Some(found.ok_or_else(|| Failure::NotFound(format!("the log has no version {at}")))?);
        }
        Ok(())
    }
}

async fn find(
    repository: &Repository,
    id: CollectionId,
    at: VersionRef,
) -> Result<Option<underlay_protocol::Semver>> {
    for seq in (1..=repository.read_head(id).await?.map_or(0, |head| head.seq)).rev() {
        match repository.read_entry(id, seq).await {
            Ok(entry) if at.names(&entry) => return Ok(Some(entry.semver)),
            Err(error) if error.kind != ErrorKind::Damaged || at == VersionRef::Latest => {
                return Err(error.into());
            }
            _ => {}
        }
    }
    Ok(None)
}

fn describe(report: &Report) -> Vec<String> {
    let name = report.name.clone().unwrap_or_else(|| report.id.to_string());
    let (versions, problems) =
        (count(report.versions, "version"), count(report.problems.len() as u64, "problem"));
    let mut lines = vec![match (&report.problem, &report.head) {
        (Some(_), _) if report.problems_truncated => {
            format!("FAILED  {name}, after {versions}: stopped at {problems}")
        }
        (Some(_), _) => format!("FAILED  {name}, after {versions}: {problems}"),
        (None, None) => format!("ok      {name}: no version yet"),
        (None, Some(head)) => {
            let (records, files) = (count(head.records, "record"), count(head.files, "file"));
            format!("ok      {name}: {versions}; {} has {records} and {files}; {}", head.semver, head.hash)
        }
    }];
    if report.public_only_versions > 0 {
        let versions = count(report.public_only_versions, "version");
        lines.push(format!(
            "  public set only: the private set of {versions} is not here, and was not checked"
        ));
    }
    lines.extend(
        report
            .absent_files
            .iter()
            .map(|file| format!("  absent   files/{file}: the server does not give it")),
    );
    lines.extend(report.problems.iter().map(|problem| match problem.missing {
        true => format!("  missing  {}", problem.key),
        false => format!("  damaged  {}: {}", problem.key, problem.cause),
    }));
    lines
}
