//! `underlay load`: concurrent pushes against any server, each checked against a serial build.

use std::{fs::File, io::Write, path::PathBuf};

use anyhow::{Context as _, Result};
use clap::value_parser;
use underlay_client::Origin;

use crate::{
    context::Context,
    failure::Failure,
    load::{self, Workload},
    terminal::count,
};

#[derive(clap::Args)]
pub struct Load {
    /// https://HOST
    origin: Origin,
    #[command(flatten)]
    workload: Workload,
    /// Also write the report as one HTML page, with charts over time
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Delete the collections afterwards, unless something went wrong
    #[arg(long)]
    delete: bool,
    /// How often a request is repeated after a failure that may pass
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u8))]
    retries: u8,
}

impl Load {
    pub async fn run(self, context: &Context) -> Result<()> {
        let client = context.client(&self.origin)?.with_retries(self.retries.into());
        if !client.has_token() {
            return Err(Failure::NoToken(self.origin).into());
        }
        let cannot_write = |path: &PathBuf| format!("cannot write {}", path.display());
        // Now, and not after an hour of load. What the file holds stays until there is a report.
        let open =
            |path| File::options().create(true).append(true).open(path).with_context(|| cannot_write(path));
        let page = self.html.as_ref().map(open).transpose()?;

        let (report, collections) = load::run(client, self.workload, context).await?;
        if let (Some(path), Some(mut page)) = (&self.html, page) {
            // A pipe or a device has no length to set.
            let _ = page.set_len(0);
            page.write_all(load::page(&report).as_bytes()).with_context(|| cannot_write(path))?;
        }
        context.answer(&report, report.lines())?;
        if !report.wrong.is_empty() {
            return Err(Failure::Unsound(format!(
                "{} had the wrong hash",
                count(report.wrong_count, "answer")
            ))
            .into());
        }
        if report.failed > 0 {
            return Err(Failure::Incomplete(format!("{} failed", count(report.failed, "operation"))).into());
        }
        for collection in collections.iter().filter(|_| self.delete) {
            if let Err(error) = collection.delete().await {
                return Err(
                    Failure::Incomplete(format!("cannot delete {}: {error}", collection.url())).into()
                );
            }
        }
        Ok(())
    }
}
