//! `underlay admin mirror`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use serde_json::json;
use underlay_client::{Collection, CollectionUrl, Origin};
use underlay_wire::{AttachMirror, Mirror, MirrorCredentials, MirrorId, MirrorState, MirrorTarget, Sets};

use crate::{
    Answer, Connect,
    listing::{headed, state_name},
};

#[derive(Subcommand)]
pub enum Command {
    /// Attach a location, or give one that is attached new credentials or settings
    Add(Add),
    /// List a collection's mirrors, with their lag and errors
    List {
        /// https://HOST/OWNER/SLUG or, for the operator, https://HOST
        url: String,
    },
    /// Bring a collection's mirrors up to date now, and wait until they are
    Sync {
        /// https://HOST/OWNER/SLUG
        url: CollectionUrl,
    },
    /// Stop copying to a mirror. What it holds stays there
    Remove {
        /// https://HOST/OWNER/SLUG
        url: CollectionUrl,
        /// The mirror's id, as `list` prints it
        id: MirrorId,
    },
}

#[derive(Args)]
pub struct Add {
    /// https://HOST/OWNER/SLUG
    url: CollectionUrl,
    /// s3://BUCKET/PREFIX
    location: String,
    /// https://HOST of a store that is not Amazon's
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// [default: us-east-1]
    #[arg(long)]
    region: Option<String>,
    // Not the AWS_* variables: these go to the server, and a user's own keys should not get there by accident.
    /// A key that may list, read and write under the prefix. The server keeps it
    #[arg(long, env = "UNDERLAY_MIRROR_ACCESS_KEY_ID", value_name = "ID", hide_env_values = true)]
    access_key_id: String,
    /// Better given in the variable, where other users of this machine cannot see it
    #[arg(long, env = "UNDERLAY_MIRROR_SECRET_ACCESS_KEY", value_name = "SECRET", hide_env_values = true)]
    secret_access_key: String,
    /// Copy the private set too
    #[arg(long)]
    all_sets: bool,
    /// Declare that the public cannot read the location, which a private collection or set needs
    #[arg(long)]
    private_location: bool,
}

fn row(mirror: &Mirror) -> [String; 7] {
    let withheld =
        (mirror.files_withheld > 0).then(|| format!("withheld files left out: {}", mirror.files_withheld));
    [
        mirror.id.to_string(),
        mirror.collection.clone(),
        mirror.target.url.clone(),
        state_name(mirror.target.sets),
        state_name(mirror.state),
        format!("{} ({} s)", mirror.versions_behind, mirror.lag_seconds),
        mirror.error.clone().or(withheld).unwrap_or_default(),
    ]
}

async fn sync(collection: &Collection) -> Result<Vec<Mirror>> {
    for mirror in collection.mirrors().await? {
        collection.sync_mirror(mirror.id).await?;
    }
    loop {
        let mirrors = collection.mirrors().await?;
        if mirrors.iter().any(|mirror| mirror.state == MirrorState::Copying) {
            tokio::time::sleep(Duration::from_millis(250)).await;
            continue;
        }
        if let Some((url, error)) =
            mirrors.iter().find_map(|mirror| Some((&mirror.target.url, mirror.error.as_ref()?)))
        {
            bail!("{url}: {error}");
        }
        return Some(mirrors).filter(|mirrors| !mirrors.is_empty()).context("the collection has no mirror");
    }
}

impl Command {
    pub(crate) async fn run(self, connect: Connect<'_>) -> Result<Answer> {
        let open = |url: &CollectionUrl| anyhow::Ok(connect(&url.origin)?.collection(&url.owner, &url.slug));
        let mirrors = match self {
            Self::Add(Add {
                url,
                location,
                endpoint,
                region,
                access_key_id,
                secret_access_key,
                all_sets,
                private_location,
            }) => {
                let sets = if all_sets { Sets::All } else { Sets::Public };
                let target =
                    MirrorTarget { url: location, endpoint, region, sets, private: private_location };
                let credentials = MirrorCredentials { access_key_id, secret_access_key };
                vec![open(&url)?.attach_mirror(&AttachMirror { target, credentials }).await?]
            }
            Self::List { url } => match url.parse::<CollectionUrl>() {
                Ok(url) => open(&url)?.mirrors().await?,
                Err(_) => connect(&url.parse::<Origin>()?)?.mirrors().await?,
            },
            Self::Sync { url } => sync(&open(&url)?).await?,
            Self::Remove { url, id } => {
                open(&url)?.detach_mirror(id).await?;
                open(&url)?.mirrors().await?
            }
        };
        let headings = ["MIRROR", "COLLECTION", "LOCATION", "SETS", "STATE", "BEHIND", "NOTE"];
        Answer::new(json!({ "mirrors": mirrors }), headed(headings, mirrors.iter().map(row)))
    }
}
