//! `underlay push`: arguments in, a summary out.

use std::{num::NonZero, path::Path};

use anyhow::Result;
use clap::{Args, ValueEnum};
use etcetera::BaseStrategy;
use serde_json::json;
use underlay_client::{Collection, CollectionUrl, Compression, Error, Push, Transfer};
use underlay_clone::Local;

use super::{
    changes::ChangeArgs,
    commit::list,
    outcome::{Verb, describe, report},
};
use crate::{context::Context, failure::Failure, target::Target, terminal::count};

#[derive(Args)]
#[command(mut_arg("slug", |slug| slug.requires("id")))]
pub struct PushArgs {
    /// The collection, as https://HOST/OWNER/SLUG, which is created if need be; or a clone with commits [default: .]
    target: Option<Target>,
    /// Show the counts and every problem, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// If the collection is created, let anyone read it
    #[arg(long, help_heading = "Privacy and loss")]
    public: bool,
    #[command(flatten)]
    changes: ChangeArgs,

    /// The most bytes in a request, before compression; the server's limit also applies
    #[arg(long, value_name = "BYTES", default_value_t = Transfer::default().batch_bytes, help_heading = "Transfer")]
    batch_bytes: usize,
    /// How many requests to have under way [default: 4]
    #[arg(long, value_name = "N", help_heading = "Transfer")]
    concurrency: Option<NonZero<u8>>,
    /// Whether to compress requests; auto does, except to this machine
    #[arg(long, value_name = "WHEN", default_value = "auto", help_heading = "Transfer")]
    compress: When,
    /// How often to repeat a request that may work later [default: 8]
    #[arg(long, value_name = "N", help_heading = "Transfer")]
    retries: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum When {
    Auto,
    Always,
    Never,
}

impl PushArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let url = match &self.target {
            Some(Target::Served(url)) => url,
            Some(Target::Cloned(dir)) => return self.push_commits(dir, context).await,
            None if Local::is_at(".".as_ref()) => return self.push_commits(".".as_ref(), context).await,
            None => return Err(Error::Usage("name a collection's URL, or a clone".into()).into()),
        };
        if self.dry_run {
            context.progress.set_dry_run();
        }
        let (collection, transfer) = (self.connect(url, context.client(&url.origin)?)?, self.transfer());
        let push =
            Push { create_public: self.public, dry_run: self.dry_run, transfer, ..self.changes.into_push()? };
        report(&collection.push(push).await?, Verb::Push, context)
    }

    async fn push_commits(&self, dir: &Path, context: &Context) -> Result<()> {
        if self.public || self.changes != ChangeArgs::default() {
            return Err(Error::Usage(
                "a clone pushes its commits as they are; make one with `underlay commit`".into(),
            )
            .into());
        }
        if self.dry_run {
            let local = Local::open(dir)?;
            let summary = format!("A push would publish {}", count(local.unpushed().len() as u64, "commit"));
            let body = json!({"status": "dry-run", "unpushed": local.unpushed()});
            return context.answer(&body, [summary].into_iter().chain(list(local.unpushed())));
        }
        let (mut local, mut pushed, mut lines) = (Local::lock(dir).await?, Vec::new(), 0);
        let collection = self.connect(local.url(), context.client_of_clone(dir, local.url())?)?;
        let published = |result, sent| {
            pushed.push(result);
            lines += sent;
        };
        let ended = local.push(&collection, &self.transfer(), published).await;
        let summary = pushed.iter().flat_map(|result| describe(result, Verb::Push));
        if ended.is_err() {
            summary.for_each(|line| context.progress.note(line));
            return Ok(ended?);
        }
        let mut body = pushed.last().map_or(json!({}), |last| json!(last));
        body["status"] = json!(if pushed.is_empty() { "unchanged" } else { "published" });
        (body["pushed"], body["sent"]) = (json!(pushed), json!({"lines": lines}));
        context.answer(&body, summary.chain(pushed.is_empty().then(|| "Nothing to push".into())))
    }

    fn connect(&self, url: &CollectionUrl, mut client: underlay_client::Client) -> Result<Collection> {
        if let Some(retries) = self.retries {
            client = client.with_retries(retries);
        }
        if !self.dry_run && !client.has_token() {
            return Err(Failure::NoToken(url.origin.clone()).into());
        }
        Ok(client.collection(&url.owner, &url.slug))
    }

    fn transfer(&self) -> Transfer {
        let folders = etcetera::choose_base_strategy().ok();
        let state = folders.map(|folders| folders.state_dir().unwrap_or_else(|| folders.cache_dir()));
        Transfer {
            batch_bytes: self.batch_bytes,
            concurrency: self.concurrency.map_or(Transfer::default().concurrency, |n| n.get().into()),
            compression: match self.compress {
                When::Auto => Compression::UnlessLoopback,
                When::Always => Compression::Always,
                When::Never => Compression::Never,
            },
            journal: state.map(|state| state.join("underlay").join("pushes")),
            ..Transfer::default()
        }
    }
}
