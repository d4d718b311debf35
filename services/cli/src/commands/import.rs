//! `underlay import`: stages a copy of a collection on a server, which verifies it and takes it in.

use anyhow::{Context as _, Result};
use futures::{StreamExt, TryStreamExt, stream};
use underlay_client::{Client, CollectionUrl, Error, Stage};
use underlay_clone::PullOptions;
use underlay_protocol::{CollectionId, json::to_canonical, log::PublicKey};
use underlay_repository::{
    Repository, keys,
    read::{Reached, Reader, View},
};
use underlay_store::{ErrorKind, Store};
use underlay_wire::{self as wire, BeginImport, TaskState};

use super::{clone::Trust, restore::describe};
use crate::{
    context::Context,
    credentials,
    failure::Failure,
    location::{Location, Source, select},
};

const AT_ONCE: usize = 8;
/// What an object other than a file or a body is taken to hold, for the time that it may take.
const SMALL_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
#[command(mut_arg("trust_key", |key| key.help("Accept only these signing keys, in base64url or by id [default: those listed]")))]
pub struct Import {
    /// s3://BUCKET/PREFIX of a mirror, a clone or other folder, or a collection's URL
    source: Source,
    /// Its address from now on: https://HOST/OWNER/SLUG. This needs the operator's token
    url: CollectionUrl,
    /// Which collection of a folder or bucket that has several, as OWNER/SLUG or by its id
    #[arg(long)]
    collection: Option<String>,
    /// The token for a source on another server [default: that of `underlay login`]
    #[arg(long, env = "UNDERLAY_SOURCE_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    source_token: Option<String>,
    #[command(flatten)]
    trust: Trust,
}

struct Sender {
    client: Client,
    import: wire::Import,
    store: Store,
    reader: Reader,
}

impl Sender {
    /// What the source lacks is left for the server to name.
    async fn object(&self, key: &str, size: u64) -> Result<()> {
        let is_there =
            self.import.resumed && keys::is_hashed(key) && self.client.is_staged(self.import.id, key).await?;
        if is_there || !self.store.has(key).await? {
            return Ok(());
        }
        let open = || {
            let (store, key) = (self.store.clone(), key.to_owned());
            stream::once(async move { store.read(&key, None).await }).try_flatten()
        };
        Ok(self.client.stage_object(self.import.id, key, size.max(SMALL_BYTES), open).await?)
    }

    async fn reached(&self, reached: Reached) -> Result<()> {
        let size = reached.bytes();
        let keys = stream::iter(self.reader.keys_of(&reached).await?);
        keys.map(async |key| self.object(&key, size).await).buffer_unordered(2).try_collect().await
    }

    /// Every version, with its private set if the source has that.
    async fn collection(
        &self,
        id: CollectionId,
        trusted: Option<&[PublicKey]>,
        context: &Context,
    ) -> Result<()> {
        let (source, observer) = (Repository::new(self.store.clone()), context.observer());
        let head = source.read_head(id).await?;
        let (promised, mut base, mut last) = (head.map_or(0, |head| head.seq), None::<View>, None);
        // The head is written last, so it can be behind the log, or lost.
        let mut versions = promised;
        while self.store.has(&keys::log_entry(id, versions + 1)).await? {
            versions += 1;
        }
        observer.start(Stage::Staging, versions);
        for seq in 1..=versions {
            let entry = source.read_entry(id, seq).await?;
            if seq == promised && head != Some(entry.head()) {
                return Err(underlay_store::Error::damaged(
                    &keys::head(id),
                    "the head does not name its entry",
                )
                .into());
            }
            last = Some(entry.head());
            let signed = trusted.map_or(Ok(()), |trusted| entry.verify_signature(trusted));
            signed.map_err(|error| underlay_store::Error::damaged(&keys::log_entry(id, seq), error))?;
            let private = source.read_root(entry.version_hash).await?.private;
            let with_private = match private {
                Some(commitment) => self.store.has(&keys::private_set(&commitment)).await?,
                None => false,
            };
            let view = self.reader.view(entry.version_hash, with_private).await?;
            let sends = view.reached(base.as_ref()).err_into().map_ok(|reached| self.reached(reached));
            sends.try_buffer_unordered(AT_ONCE).try_collect::<()>().await?;
            for key in view.root_keys().await?.into_iter().chain([keys::log_entry(id, seq)]) {
                self.object(&key, 0).await?;
            }
            observer.advance(1);
            base = Some(view);
        }
        if let Some(head) = last {
            let text = || stream::iter([underlay_store::Result::Ok(to_canonical(&head).into())]);
            self.client.stage_object(self.import.id, &keys::head(id), SMALL_BYTES, text).await?;
        }
        self.object(&keys::collection(id), 0).await
    }
}

impl Import {
    /// A server's collection is cloned into `scratch` first.
    async fn open(&self, scratch: &std::path::Path, context: &Context) -> Result<Store> {
        let url = match &self.source {
            Source::Stored(location) => return location.open().await,
            Source::Served(url) => url,
        };
        // Never UNDERLAY_TOKEN, which here is the operator's token of another server.
        let token = self
            .source_token
            .clone()
            .map_or_else(|| credentials::stored_for(&url.origin), |token| Ok(Some(token)))?;
        let collection = context.client_with(&url.origin, token)?.collection(&url.owner, &url.slug);
        let options = PullOptions { trust: self.trust.trust_key.clone(), ..PullOptions::default() };
        underlay_clone::pull(&collection, scratch, &options).await?;
        Location::Folder(scratch.into()).open().await
    }

    pub async fn run(self, context: &Context) -> Result<()> {
        let usage = |error: underlay_protocol::ParseError| Error::Usage(error.to_string());
        let (owner, slug) = (self.url.owner.parse().map_err(usage)?, self.url.slug.parse().map_err(usage)?);
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let store = self.open(&scratch.path().join("clone"), context).await?;
        let source = Repository::new(store.clone());
        let (ids, listed) = select(&source, self.collection.as_deref()).await?;
        let collection = match ids[..] {
            [id] => id,
            [] => return Err(Failure::NotFound(format!("{} has no such collection", self.source)).into()),
            _ => {
                let problem = format!(
                    "{} has {} collections; name one with --collection. `underlay verify` lists them",
                    self.source,
                    ids.len()
                );
                return Err(Error::Usage(problem).into());
            }
        };
        let trusted: Vec<_> = self.trust.trust_key.iter().filter_map(|key| key.among(&listed)).collect();
        let trusted = (!self.trust.trust_key.is_empty()).then_some(&trusted[..]);

        let client = context.client(&self.url.origin)?;
        let import = client.begin_import(&BeginImport { collection, owner, slug }).await?;
        let sender =
            Sender { client, import, store, reader: Reader::new(source, Reader::DEFAULT_CACHE_BYTES) };
        if sender.import.status == TaskState::Staging {
            sender.collection(collection, trusted, context).await.map_err(|error| match error
                .downcast_ref::<underlay_store::Error>(
            ) {
                Some(found) if matches!(found.kind, ErrorKind::Missing | ErrorKind::Damaged) => {
                    Failure::NotImported(format!("the source does not verify: {found}")).into()
                }
                _ => error,
            })?;
        }
        context.progress.note("The server is verifying the copy");
        let ended = sender.client.complete_import(sender.import.id).await?;
        let adopted = ended.result.ok_or_else(|| Failure::NotImported(ended.error.unwrap_or_default()))?;
        context.answer(&adopted, [format!("Imported {}", describe(&adopted))])
    }
}
