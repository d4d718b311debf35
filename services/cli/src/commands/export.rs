//! `underlay export`: a whole version to a folder, or its records to standard output.

use std::path::PathBuf;

use anyhow::Result;
use futures::TryStreamExt;
use underlay_client::{Error, Observer};
use underlay_protocol::TypeSlug;
use underlay_wire::VersionRef;

use crate::{
    context::Context,
    failure::Failure,
    target::Target,
    terminal::{count, write_data},
};

#[derive(clap::Args)]
pub struct Export {
    /// A collection's URL, or a clone
    source: Target,
    /// A new folder for the records, schemas, metadata and files [default: record lines on standard output]
    dir: Option<PathBuf>,
    /// The version to export
    #[arg(long, value_name = "VERSION", default_value_t)]
    at: VersionRef,
    /// Only the record lines of this type
    #[arg(long = "type", value_name = "TYPE", conflicts_with = "dir")]
    slug: Option<TypeSlug>,
}

impl Export {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Some(dir) = self.dir.as_ref().filter(|dir| dir.as_os_str() != "-") else {
            return self.print_records(context).await;
        };
        let collection = self.source.open(context)?;
        // Ctrl-C must unwind, or the unfinished folder would stay.
        let exported = tokio::select! {
            exported = collection.export(self.at, dir) => exported?,
            _ = tokio::signal::ctrl_c() => return Err(Failure::Interrupted.into()),
        };
        if exported.records_withheld > 0 || !exported.files_withheld.is_empty() {
            let (records, files) = (
                count(exported.records_withheld, "record"),
                count(exported.files_withheld.len() as u64, "file"),
            );
            context.progress.note(format_args!(
                "note: the server withholds {records} and {files}, which the export lacks"
            ));
        }
        let (records, files) = (count(exported.record_count, "record"), count(exported.file_count, "file"));
        context.answer(
            &exported,
            [format!("Exported {} to {}: {records}, {files}", exported.semver, dir.display())],
        )
    }

    async fn print_records(self, context: &Context) -> Result<()> {
        // A bar would run through the records, or through those of the pager that reads them.
        let collection = self.source.open_observed(context, Observer::default())?;
        let version = collection.version(self.at).await?;
        if let Some(slug) = self.slug.as_ref().filter(|slug| !version.schemas.contains_key(*slug)) {
            return Err(Error::Usage(format!("{} has no type {slug}", version.summary.semver)).into());
        }
        let mut records = collection.lines(version.summary.semver, self.slug).await?;
        while let Some(lines) = records.try_next().await? {
            write_data(&lines.text)?;
        }
        Ok(())
    }
}
