//! `underlay admin collection`.

use anyhow::Result;
use clap::{ArgGroup, Subcommand};
use serde_json::json;
use underlay_client::CollectionUrl;
use underlay_protocol::{CollectionSlug, Visibility};
use underlay_wire::{Collection, CreateCollection, UpdateCollection};

use crate::{Answer, Connect};

#[derive(Subcommand)]
pub enum Command {
    /// Create an empty collection
    Create {
        /// https://HOST/OWNER/SLUG
        url: CollectionUrl,
        /// The name to show, if not the slug
        #[arg(long)]
        name: Option<String>,
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// Let anyone read its public set
        #[arg(long)]
        public: bool,
    },
    /// Print a collection's settings. `underlay ls` lists collections
    Show { url: CollectionUrl },
    /// Rename a collection, or change its description or visibility
    #[command(group(ArgGroup::new("change").args(["slug", "name", "description", "public", "private"]).required(true).multiple(true)))]
    Set {
        url: CollectionUrl,
        /// Its new name in URLs. The old URL stops working
        #[arg(long)]
        slug: Option<CollectionSlug>,
        /// The name to show
        #[arg(long)]
        name: Option<String>,
        /// Empty text clears it
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// Let anyone read the public set of every version
        #[arg(long, conflicts_with = "private")]
        public: bool,
        /// Let only its tokens read it
        #[arg(long)]
        private: bool,
    },
    /// Delete a collection and all its versions, for good
    Delete {
        url: CollectionUrl,
        /// Confirm it
        #[arg(long, required = true)]
        yes: bool,
    },
}

fn describe(collection: Collection) -> Result<Answer> {
    let Collection { id, owner, slug, name, description, visibility, head, .. } = collection.clone();
    let rows = [
        ("collection", format!("{}/{slug}", owner.handle.unwrap_or(owner.id))),
        ("id", id.to_string()),
        ("name", name),
        ("description", description.unwrap_or_default()),
        ("visibility", if visibility == Visibility::Public { "public" } else { "private" }.into()),
        ("head", head.map_or("none yet".into(), |head| head.semver.to_string())),
    ];
    Answer::new(collection, rows.map(|(label, value)| [label.into(), value]))
}

impl Command {
    pub(crate) async fn run(self, connect: Connect<'_>) -> Result<Answer> {
        let (Self::Create { url, .. }
        | Self::Show { url }
        | Self::Set { url, .. }
        | Self::Delete { url, .. }) = &self;
        let client = connect(&url.origin)?;
        let collection = client.collection(&url.owner, &url.slug);
        match self {
            Self::Create { url, name, description, public } => {
                let request = CreateCollection { slug: url.slug.parse()?, name, description, public };
                client.create_collection(&url.owner, &request).await?;
                describe(collection.describe().await?)
            }
            Self::Show { .. } => describe(collection.describe().await?),
            Self::Set { slug, name, description, public, private, .. } => {
                let description = description.map(|text| Some(text).filter(|text| !text.is_empty()));
                let request = UpdateCollection {
                    slug,
                    name,
                    description,
                    public: (public || private).then_some(public),
                };
                describe(collection.update(&request).await?)
            }
            Self::Delete { url, .. } => {
                collection.delete().await?;
                Answer::new(json!({ "deleted": url }), [[format!("Deleted {url}")]])
            }
        }
    }
}
