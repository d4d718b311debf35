//! `underlay commit` and `underlay status`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use underlay_client::{Push, Pushed};
use underlay_clone::{Committed, Local, Unpushed};

use super::{
    changes::ChangeArgs,
    outcome::{Verb, changed, report},
};
use crate::{
    context::Context,
    terminal::{count, table},
};

#[derive(Args)]
#[command(mut_arg("slug", |slug| slug.requires("id")))]
pub struct Commit {
    /// The clone
    #[arg(short = 'C', long = "clone", value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// Show the counts and every problem, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    #[command(flatten)]
    changes: ChangeArgs,
}

impl Commit {
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut local = Local::lock(&self.dir).await?;
        if self.dry_run {
            context.progress.set_dry_run();
        }
        let mut push = Push { dry_run: self.dry_run, ..self.changes.into_push()? };
        // An input folder may hold the clone, or be it.
        push.except.extend(local.own_folders());
        let Committed { outcome, counts } = local.commit(push, &context.observer()).await?;
        report(&Pushed { outcome, counts, sent_lines: 0, sent_files: 0 }, Verb::Commit, context)
    }
}

#[derive(Args)]
pub struct Status {
    /// The clone
    #[arg(default_value = ".")]
    pub dir: PathBuf,
}

/// Newest first.
pub fn list(commits: &[Unpushed]) -> Vec<String> {
    let row = |commit: &Unpushed| {
        let message =
            commit.message.as_deref().and_then(|message| message.lines().next()).unwrap_or_default();
        [
            commit.semver.to_string(),
            commit.created_at.to_string(),
            changed(commit.changes),
            message.to_owned(),
        ]
    };
    table(commits.iter().rev().map(row))
}

impl Status {
    pub async fn run(self, context: &Context) -> Result<()> {
        let local = Local::open(&self.dir)?;
        let (head, commits, expected) = (local.head().await?, local.unpushed(), local.expectations());
        let keys = expected.keys.unwrap_or_default();
        let facts = [
            ("Clone of", Some(local.url().to_string())),
            ("Sets", Some(if local.takes_private_sets() { "public and private" } else { "public" }.into())),
            (
                "Pulled",
                Some(
                    head.as_ref().map_or("no version".into(), |head| {
                        format!("{}, {}", head.semver, head.version_hash)
                    }),
                ),
            ),
            (
                "Absent",
                Some(count(expected.absent_files.len() as u64, "file"))
                    .filter(|_| !expected.absent_files.is_empty()),
            ),
        ];
        let facts = facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
        let trusted = keys.iter().map(|key| ["Trusts".into(), format!("{key} (id {})", key.id())]);
        let unpushed = [
            "Unpushed".into(),
            if commits.is_empty() { "nothing".into() } else { count(commits.len() as u64, "commit") },
        ];
        let body = json!({
            "url": local.url(),
            "withPrivate": local.takes_private_sets(),
            "head": head.map(|head| json!({"semver": head.semver, "hash": head.version_hash})),
            "keys": keys,
            "absentFiles": expected.absent_files,
            "unpushed": commits,
        });
        context.answer(&body, table(facts.chain(trusted).chain([unpushed])).into_iter().chain(list(commits)))
    }
}
