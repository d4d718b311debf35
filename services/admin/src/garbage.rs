//! `underlay admin gc`.

use anyhow::{Context, Result};
use clap::Args;
use underlay_client::Origin;
use underlay_wire::{Amount, CollectGarbage};

use crate::{Answer, Connect, listing::headed, tokens::seconds};

#[derive(Args)]
pub struct Command {
    /// https://HOST
    server: Origin,
    /// Count the garbage, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Leave what was written this lately, such as 0s, 30m or 7d. Any time is safe [default: 1d]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    grace: Option<u64>,
}

impl Command {
    pub(crate) async fn run(self, connect: Connect<'_>) -> Result<Answer> {
        let grace_seconds = self.grace.unwrap_or(CollectGarbage::default().grace_seconds);
        let run = connect(&self.server)?
            .collect_garbage(&CollectGarbage { dry_run: self.dry_run, grace_seconds })
            .await?;
        let garbage = run.result.with_context(|| run.error.unwrap_or_default())?;
        let rows = [
            ("in use", garbage.live),
            ("unreachable, but within the grace period", garbage.young),
            ("unreachable", garbage.unreachable),
            (if self.dry_run { "removed (dry run)" } else { "removed" }, garbage.removed),
        ];
        let row = |(what, Amount { objects, bytes }): (&str, _)| {
            [what.into(), objects.to_string(), bytes.to_string()]
        };
        Answer::new(garbage, headed(["", "OBJECTS", "BYTES"], rows.into_iter().map(row)))
    }
}
