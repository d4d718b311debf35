//! The commands that are one question to a server or a clone: `ls`, `log`, `show`, `get` and `fork`.

use anyhow::{Context as _, Result};
use clap::Args;
use indicatif::{DecimalBytes, HumanCount};
use serde_json::json;
use underlay_client::{Address, CollectionUrl, Error, Schemas};
use underlay_protocol::{TypeSlug, Visibility};
use underlay_wire::VersionRef;

use crate::{
    context::Context,
    target::Target,
    terminal::{count, print_json, print_pretty, table},
};

#[derive(Args)]
pub struct Ls {
    /// A server, or an owner as https://HOST/OWNER; for a collection, its types are listed
    url: Address,
}

impl Ls {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (origin, owner) = match self.url {
            Address::Server(origin) => (origin, None),
            Address::Owner(origin, owner) => (origin, Some(owner)),
            Address::Collection(url) => {
                let counts = context.collection(&url)?.version(VersionRef::Latest).await?.summary.type_counts;
                let rows = counts.iter().map(|(slug, records)| [slug.to_string(), count(*records, "record")]);
                return context.answer(&json!({"types": counts}), table(rows));
            }
        };
        let collections = context.client(&origin)?.collections(owner.as_deref()).await?;
        let rows = collections.iter().map(|listed| {
            [
                format!("{}/{}", listed.owner.handle.as_ref().unwrap_or(&listed.owner.name), listed.slug),
                listed.head.map_or("empty".into(), |head| head.semver.to_string()),
                if listed.visibility == Visibility::Public { "public" } else { "private" }.into(),
                listed.updated_at.to_string(),
            ]
        });
        context.answer(&json!({"collections": collections}), table(rows))
    }
}

#[derive(Args)]
pub struct Log {
    /// A collection's URL, or a clone
    source: Target,
    /// Only the newest N versions
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

impl Log {
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut entries = self.source.open(context)?.log().await?;
        if let Target::Cloned(dir) = &self.source
            && let unpushed @ 1.. = underlay_clone::Local::open(dir)?.unpushed().len()
        {
            let commits = count(unpushed as u64, "unpushed commit");
            context
                .progress
                .note(format_args!("note: the clone also has {commits}; `underlay status` lists them"));
        }
        entries.reverse();
        entries.truncate(self.limit.unwrap_or(usize::MAX));
        let rows = entries.iter().map(|entry| {
            let message =
                entry.message.as_deref().and_then(|message| message.lines().next()).unwrap_or_default();
            [
                entry.semver.to_string(),
                entry.created_at.clone(),
                entry.version_hash.to_string(),
                message.to_owned(),
            ]
        });
        context.answer(&json!({"entries": entries}), table(rows))
    }
}

#[derive(Args)]
pub struct Show {
    /// A collection's URL, or a clone
    source: Target,
    /// A number such as v1.2.0, a hash, or latest
    #[arg(default_value_t)]
    version: VersionRef,
    /// Print only the schemas, in the form that push --schemas takes
    #[arg(long)]
    schemas: bool,
}

impl Show {
    pub async fn run(self, context: &Context) -> Result<()> {
        let version = self.source.open(context)?.version(self.version).await?;
        if self.schemas {
            return print_pretty(&Schemas::of(&version)?);
        }
        let summary = &version.summary;
        let facts = [
            ("Version", Some(summary.semver.to_string())),
            ("Hash", Some(summary.hash.to_string())),
            ("Created", Some(summary.created_at.clone())),
            ("Message", summary.message.clone()),
            ("Records", Some(HumanCount(summary.record_count).to_string())),
            ("Files", Some(HumanCount(summary.file_count).to_string())),
            ("Size", Some(DecimalBytes(summary.total_bytes).to_string())),
            ("Metadata", version.metadata.as_ref().map(|metadata| metadata.as_str().to_owned())),
        ];
        let facts = facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
        let types = summary
            .type_counts
            .iter()
            .map(|(slug, records)| ["Type".into(), format!("{slug}, {}", count(*records, "record"))]);
        context.answer(&version, table(facts.chain(types)))
    }
}

#[derive(Args)]
pub struct Get {
    /// A collection's URL, or a clone
    source: Target,
    /// The record's type
    #[arg(value_name = "TYPE")]
    slug: TypeSlug,
    /// The record's id
    #[arg(allow_negative_numbers = true)]
    id: String,
    /// The version to read
    #[arg(long, value_name = "VERSION", default_value_t)]
    at: VersionRef,
}

impl Get {
    pub async fn run(self, context: &Context) -> Result<()> {
        let record = self.source.open(context)?.record(self.at, &self.slug, &self.id).await;
        let record = record.with_context(|| format!("cannot get the {} with id {:?}", self.slug, self.id))?;
        if context.json { print_json(&record) } else { print_pretty(&record) }
    }
}

#[derive(Args)]
pub struct Fork {
    /// The collection to copy
    url: CollectionUrl,
    /// The new collection: OWNER, OWNER/SLUG, or its URL
    target: String,
}

impl Fork {
    pub async fn run(self, context: &Context) -> Result<()> {
        let origin = &self.url.origin;
        let target =
            if self.target.contains("://") { self.target } else { format!("{origin}/{}", self.target) };
        let usage = |error: underlay_protocol::ParseError| Error::Usage(error.to_string());
        let (owner, slug) = match target.parse().map_err(usage)? {
            Address::Owner(server, owner) if server == *origin => (owner, None),
            Address::Collection(url) if url.origin == *origin => {
                (url.owner, Some(url.slug.parse().map_err(usage)?))
            }
            _ => return Err(Error::Usage(format!("a fork goes to an owner on {origin}")).into()),
        };
        let forked = context.collection(&self.url)?.fork(owner.parse().map_err(usage)?, slug).await?;
        let url = origin.collection(&forked.collection.owner, &forked.collection.slug);
        let records = count(forked.version.record_count, "record");
        context.answer(&forked, [format!("Forked {}, with {records}, to {url}", forked.forked_from.version)])
    }
}
