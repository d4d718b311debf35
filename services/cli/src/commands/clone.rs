//! `underlay clone` and `underlay pull`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use indicatif::DecimalBytes;
use underlay_client::{CollectionUrl, Error};
use underlay_clone::{Local, PullOptions, Pulled, TrustedKey};
use underlay_protocol::CollectionSlug;

use crate::{context::Context, credentials, terminal::count};

/// How many absent files are named in notes. `--json` has all.
const FILES_NAMED: usize = 20;

#[derive(Args)]
pub struct Trust {
    /// Trust this signing key, given in base64url or by its id. Without any, a new clone pins the keys that it meets
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    pub trust_key: Vec<TrustedKey>,
}

#[derive(Args)]
pub struct CloneArgs {
    /// The collection
    url: CollectionUrl,
    /// A new or empty folder, or an unfinished clone [default: the collection's slug]
    dir: Option<PathBuf>,
    #[command(flatten)]
    trust: Trust,
    /// Take only the public set, even with a token that may read both
    #[arg(long)]
    public_only: bool,
}

impl CloneArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let named = || self.url.slug.parse::<CollectionSlug>().ok().map(|slug| PathBuf::from(slug.as_str()));
        let dir =
            self.dir.or_else(named).ok_or_else(|| Error::Usage("name a folder for the clone".into()))?;
        let options = PullOptions {
            trust: self.trust.trust_key,
            public_only: self.public_only,
            ..PullOptions::default()
        };
        let pulled = underlay_clone::pull(&context.collection(&self.url)?, &dir, &options).await;
        if Local::is_at(&dir) {
            credentials::note_named(&dir, &self.url.origin)?;
        }
        report(&pulled?, &dir, context)
    }
}

#[derive(Args)]
pub struct Pull {
    /// The clone
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The collection's new address. Its log must continue the clone's
    #[arg(long, value_name = "URL")]
    from: Option<CollectionUrl>,
    /// Drop the commits that are not pushed
    #[arg(long)]
    discard_commits: bool,
    #[command(flatten)]
    trust: Trust,
}

impl Pull {
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut local = Local::lock(&self.dir).await?;
        let url = self.from.as_ref().unwrap_or(local.url());
        if self.from.is_some() {
            credentials::note_named(&self.dir, &url.origin)?;
        }
        let collection = context.client_of_clone(&self.dir, url)?.collection(&url.owner, &url.slug);
        let options = PullOptions {
            trust: self.trust.trust_key,
            discard_commits: self.discard_commits,
            public_only: false,
        };
        report(&local.pull(&collection, &options).await?, &self.dir, context)
    }
}

fn report(pulled: &Pulled, dir: &Path, context: &Context) -> Result<()> {
    for key in &pulled.pinned {
        context.progress.note(format_args!("note: pinned the signing key {key} (id {})", key.id()));
    }
    for (file, absent) in pulled.absent_files.iter().take(FILES_NAMED) {
        let why = if absent.withheld { "withholds" } else { "does not have" };
        context.progress.note(format_args!("note: the server {why} the file {file}"));
    }
    let sets = if pulled.with_private { "both sets" } else { "the public set" };
    let summary = match pulled.head {
        None => format!("{} has no version yet", dir.display()),
        Some(head) if pulled.new_versions == 0 => {
            format!("{} is up to date at {}", dir.display(), head.semver)
        }
        Some(head) => {
            let versions = count(pulled.new_versions, "version");
            let bytes = match pulled.received_bytes {
                0 => "no new data".into(),
                bytes => DecimalBytes(bytes).to_string(),
            };
            format!(
                "Pulled {versions} of {sets} into {} ({bytes}); the latest is {}",
                dir.display(),
                head.semver
            )
        }
    };
    let absent = pulled.absent_files.len() as u64;
    let absent = (absent > 0)
        .then(|| format!("The clone lacks {}, which the server did not give", count(absent, "file")));
    context.answer(
        pulled,
        [summary].into_iter().chain(pulled.head.map(|head| head.hash.to_string())).chain(absent),
    )
}
