//! `underlay admin takedown`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;
use underlay_client::{CollectionUrl, Origin};
use underlay_protocol::{FileHash, ParseError};
use underlay_wire::{Takedown, VersionRef, Withheld, WithholdFile, WithholdRecord};

use crate::{Answer, Connect};

#[derive(Subcommand)]
pub enum Command {
    /// Withhold a file from every collection
    File {
        /// https://HOST
        server: Origin,
        #[arg(value_parser = hash)]
        hash: FileHash,
        /// A note that only the operator sees
        #[arg(long)]
        reason: Option<String>,
    },
    /// Withhold a record, in this collection and wherever else the same content is
    Record {
        /// https://HOST/OWNER/SLUG
        url: CollectionUrl,
        #[arg(value_name = "TYPE")]
        slug: String,
        id: String,
        /// Only its content in this version [default: every content that it has had]
        #[arg(long)]
        version: Option<VersionRef>,
        /// A note that only the operator sees
        #[arg(long)]
        reason: Option<String>,
    },
    /// List what is withheld
    List { server: Origin },
    /// Serve a file or record again
    Lift {
        server: Origin,
        /// The file's or the record's, as `list` prints it
        #[arg(value_parser = hash)]
        hash: FileHash,
    },
}

fn hash(text: &str) -> Result<FileHash, ParseError> {
    text.strip_prefix("sha256:").unwrap_or(text).parse()
}

fn row(Takedown { content, reason, created_at, .. }: &Takedown) -> [String; 4] {
    let what = match content {
        Withheld::File { .. } => "file".into(),
        Withheld::Record { slug, id, .. } => format!("record {slug} {id}"),
    };
    [content.hash(), created_at.to_string(), what, reason.clone().unwrap_or_default()]
}

impl Command {
    pub(crate) async fn run(self, connect: Connect<'_>) -> Result<Answer> {
        let takedowns = match self {
            Self::File { server, hash, reason } => {
                vec![connect(&server)?.withhold_file(&WithholdFile { file: hash, reason }).await?]
            }
            Self::Record { url, slug, id, version, reason } => {
                let collection = connect(&url.origin)?.collection(&url.owner, &url.slug);
                collection.withhold(&WithholdRecord { slug, id, version, reason }).await?
            }
            Self::List { server } => connect(&server)?.takedowns().await?,
            Self::Lift { server, hash } => {
                let lifted = connect(&server)?.lift_takedown(&hash.to_string()).await?;
                let rows = lifted
                    .iter()
                    .map(row)
                    .map(|[hash, _, what, _]| [format!("Lifted the takedown of {what} {hash}")]);
                return Answer::new(json!({ "takedowns": lifted }), rows);
            }
        };
        Answer::new(json!({ "takedowns": takedowns }), takedowns.iter().map(row))
    }
}
