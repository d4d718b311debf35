//! `underlay push`: arguments in, a summary out.

use std::{io::IsTerminal, num::NonZero, path::PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use etcetera::BaseStrategy;
use indicatif::HumanCount;
use serde_json::json;
use underlay_client::{
    Allow, CollectionUrl, Compression, Counts, Error, Outcome, Push, Pushed, Transfer, read_text,
};
use underlay_protocol::TypeSlug;
use underlay_wire::Changes;

use super::input::InputArgs;
use crate::{context::Context, failure::Failure, terminal::count};

#[derive(Args)]
#[command(mut_arg("slug", |slug| slug.requires("id")))]
pub struct PushArgs {
    /// The collection, as https://HOST/OWNER/SLUG. It is created if need be
    url: CollectionUrl,
    /// JSON lines, JSON arrays, CSV or TSV, gzip or zstd too; folders of them; an export; or - for standard input
    #[arg(value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Also delete what the input lacks, within the types that it holds
    #[arg(long)]
    sync: bool,
    /// Show the counts and every problem, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// What the log says about this version
    #[arg(long, short)]
    message: Option<String>,
    /// Where to find, by their content, the files that records refer to
    #[arg(long, value_name = "DIR")]
    files: Option<PathBuf>,
    /// A JSON object whose members are set in the metadata
    #[arg(long, value_name = "FILE")]
    metadata: Option<PathBuf>,
    /// Drop the metadata's other members
    #[arg(long, requires = "metadata")]
    replace_metadata: bool,
    /// The collection's README
    #[arg(long, value_name = "FILE")]
    readme: Option<PathBuf>,

    #[command(flatten)]
    input: InputArgs,

    /// A JSON object of type names and schemas. Types that it leaves out stay as they are
    #[arg(long, value_name = "FILE", help_heading = "Schemas")]
    schemas: Option<PathBuf>,
    /// Extend a schema with the fields that it does not list
    #[arg(long, help_heading = "Schemas")]
    add_fields: bool,
    /// Leave out the fields that a schema does not list
    #[arg(long, conflicts_with = "add_fields", help_heading = "Schemas")]
    strip_unknown_fields: bool,

    /// If the collection is created, let anyone read it
    #[arg(long, help_heading = "Privacy and loss")]
    public: bool,
    /// Make these objects or rows private records
    #[arg(long, requires = "slug", help_heading = "Privacy and loss")]
    private: bool,
    /// Let private types, records and files turn public where the input does not mark them private
    #[arg(long, help_heading = "Privacy and loss")]
    make_public: bool,
    /// Build on a version that was copied without its private set, and so drop that set
    #[arg(long, help_heading = "Privacy and loss")]
    drop_private: bool,
    /// Let --sync delete more than half of a type
    #[arg(long, requires = "sync", help_heading = "Privacy and loss")]
    allow_mass_delete: bool,
    /// Remove this type and all its records
    #[arg(long, value_name = "TYPE", help_heading = "Privacy and loss")]
    remove_type: Vec<TypeSlug>,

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
        let mut client = context.client(&self.url.origin)?;
        if let Some(retries) = self.retries {
            client = client.with_retries(retries);
        }
        if self.dry_run {
            context.progress.set_dry_run();
        } else if !client.has_token() {
            return Err(Failure::NoToken(self.url.origin).into());
        }
        let collection = client.collection(&self.url.owner, &self.url.slug);
        report(&collection.push(self.into_push()?).await?, context)
    }

    fn into_push(mut self) -> Result<Push, Error> {
        let sets_something = self.schemas.is_some() || self.metadata.is_some() || self.readme.is_some();
        let wants_records =
            self.sync || self.input.slug.is_some() || !sets_something && self.remove_type.is_empty();
        if self.inputs.is_empty() && wants_records {
            if std::io::stdin().is_terminal() {
                return Err(Error::Usage("name the files to push, or - for standard input".into()));
            }
            self.inputs.push("-".into());
        }
        let folders = etcetera::choose_base_strategy().ok();
        let state = folders.map(|folders| folders.state_dir().unwrap_or_else(|| folders.cache_dir()));
        let mut push = Push {
            inputs: self.inputs,
            read: self.input.into_options(self.private),
            add_fields: self.add_fields,
            strip_unknown_fields: self.strip_unknown_fields,
            sync: self.sync,
            remove_types: self.remove_type,
            replace_metadata: self.replace_metadata,
            readme: self.readme.as_deref().map(read_text).transpose()?,
            except: self.readme.into_iter().collect(),
            message: self.message,
            files: self.files,
            create_public: self.public,
            allow: Allow {
                mass_delete: self.allow_mass_delete,
                make_public: self.make_public,
                drop_private: self.drop_private,
            },
            dry_run: self.dry_run,
            transfer: Transfer {
                batch_bytes: self.batch_bytes,
                concurrency: self.concurrency.map_or(Transfer::default().concurrency, |n| n.get().into()),
                compression: match self.compress {
                    When::Auto => Compression::UnlessLoopback,
                    When::Always => Compression::Always,
                    When::Never => Compression::Never,
                },
                journal: state.map(|state| state.join("underlay").join("pushes")),
                ..Transfer::default()
            },
            ..Push::default()
        };
        self.schemas.map_or(Ok(()), |path| push.read_schemas(&path))?;
        self.metadata.map_or(Ok(()), |path| push.read_metadata(&path))?;
        Ok(push)
    }
}

fn report(pushed: &Pushed, context: &Context) -> Result<()> {
    let Pushed { outcome, counts, sent_lines, sent_files } = pushed;
    let (mut body, status, mut lines) = match outcome {
        Outcome::Published(result) => {
            let Changes { added, updated, removed } = result.changes;
            let [added, updated, removed] = [added, updated, removed].map(HumanCount);
            let records = count(result.record_count, "record");
            let summary = format!(
                "Published {}: {added} added, {updated} updated, {removed} removed; {records} in all",
                result.semver
            );
            (json!(result), "published", vec![summary, result.hash.to_string()])
        }
        Outcome::Unchanged(head) => {
            let body = json!({"semver": head.semver, "hash": head.hash, "changes": Changes::default()});
            (
                body,
                "unchanged",
                vec![format!("Nothing to change: {} is up to date", head.semver), head.hash.to_string()],
            )
        }
        Outcome::DryRun => {
            let [added, updated, deleted] = [counts.added, counts.updated, counts.deleted].map(HumanCount);
            (
                json!({}),
                "dry-run",
                vec![format!("A push would add {added}, update {updated} and delete {deleted}")],
            )
        }
    };
    lines.extend(other_changes(counts));
    if counts.turned_public > 0 {
        context.progress.note(format_args!(
            "note: this makes up to {} public",
            count(counts.turned_public, "private record")
        ));
    }
    if counts.kept_private > 0 {
        let kept = count(counts.kept_private, "private record");
        context.progress.note(format_args!(
            "note: kept {kept} private that the input does not mark; --make-public would publish them"
        ));
    }
    (body["status"], body["input"]) = (json!(status), json!(counts));
    body["sent"] = json!({"lines": sent_lines, "files": sent_files});
    context.answer(&body, lines)
}

fn other_changes(counts: &Counts) -> impl Iterator<Item = String> {
    let lists = [
        ("New type", &counts.added_types),
        ("Changed schema", &counts.changed_schemas),
        ("Removed type", &counts.removed_types),
    ];
    let types =
        lists.into_iter().flat_map(|(what, slugs)| slugs.iter().map(move |slug| format!("{what}: {slug}")));
    types.chain(counts.metadata_changed.then(|| "Changed metadata".into()))
}
