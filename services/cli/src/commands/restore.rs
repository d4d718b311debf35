//! `underlay restore` and `underlay key`: what they print.

use anyhow::Result;
use underlay_server::{KeyCommand, KeyReport, Restore};
use underlay_wire::Adopted;

use crate::{context::Context, failure::Failure, terminal::count};

pub fn describe(adopted: &Adopted) -> String {
    let visibility = if adopted.public { "public" } else { "private" };
    let (versions, records) = (count(adopted.versions, "version"), count(adopted.records, "record"));
    let lacking = match adopted.public_only_versions {
        0 => String::new(),
        lacking => format!("; {} without the private set", count(lacking, "version")),
    };
    format!("{}/{} ({visibility}): {versions}, {records}{lacking}", adopted.owner, adopted.slug)
}

pub async fn restore(command: Restore, context: &Context) -> Result<()> {
    let restored = command.run().await?;
    let summary = format!(
        "Restored {} and {}. Already in the catalog: {}. Left deleted: {}.",
        count(restored.collections.len() as u64, "collection"),
        count(restored.takedowns, "takedown"),
        restored.already_there,
        restored.deleted,
    );
    let advice = (!restored.collections.is_empty())
        .then(|| "Tokens and mirrors were not in the repository; create them again.".into());
    let lines = restored.collections.iter().map(describe).chain(restored.problems.iter().cloned());
    context.answer(&restored, lines.chain([summary]).chain(advice))?;
    match restored.problems.len() {
        0 => Ok(()),
        left => {
            Err(Failure::Unsound(format!("{} could not be restored", count(left as u64, "collection")))
                .into())
        }
    }
}

pub fn key(command: KeyCommand, context: &Context) -> Result<()> {
    let report = command.run()?;
    let line = match &report {
        KeyReport::Secret { secret } => secret.clone(),
        KeyReport::Public(key) => key.to_string(),
    };
    context.answer(&report, [line])
}
