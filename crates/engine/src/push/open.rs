//! Opening a session.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::value::RawValue;
use underlay_catalog::{Json, NewSession, VersionRow};
use underlay_commit::Declarations;
use underlay_protocol::{Metadata, SchemaHash, TypeSlug, json::Rules};
use underlay_repository::Snapshot;
use underlay_wire::{ErrorBody, Members, OpenSession, Opened, extension};

use super::spec::Spec;
use crate::{Engine, Error, Publisher, Result, collections::check_text};

const MAX_TYPES: usize = 10_000;
/// Patches add up, and every request about a version reads its whole root.
const MAX_METADATA_BYTES: usize = 4 << 20;

/// The 409 for a base that is not the head.
pub(crate) fn head_moved(problem: &str, head: Option<&VersionRow>) -> Error {
    let current = head.map(|head| head.entry.semver);
    let message = format!(
        "{problem}: the head is {}",
        current.map_or("not there yet".into(), |semver| semver.to_string())
    );
    Error::with(409, message, ErrorBody { current_version: Some(current), ..ErrorBody::default() })
}

fn within_limit(metadata: Metadata) -> Result<Metadata> {
    match metadata.as_str().len() {
        ..=MAX_METADATA_BYTES => Ok(metadata),
        bytes => Err(Error::refused(
            413,
            format!("The metadata would be {bytes} bytes, over the limit of {MAX_METADATA_BYTES}"),
        )),
    }
}

/// None for `null`.
fn parse_metadata(name: &str, raw: &RawValue) -> Result<Option<Metadata>> {
    let parse = || {
        Metadata::parse(raw.get(), Rules::Pushed)
            .map_err(|error| Error::refused(400, format!("\"{name}\": {}", error.explanation)))
            .and_then(within_limit)
    };
    (raw.get() != "null").then(parse).transpose()
}

fn resolve_metadata(request: &OpenSession, base: Option<Metadata>) -> Result<Option<Metadata>> {
    let patch = request
        .metadata_patch
        .as_deref()
        .map(|raw| parse_metadata("metadata_patch", raw))
        .transpose()?
        .flatten();
    Ok(match (&request.metadata, patch, base) {
        (Some(raw), ..) => parse_metadata("metadata", raw)?,
        (None, Some(patch), Some(base)) => Some(within_limit(within_limit(base)?.patched(&patch))?),
        (None, patch, base) => patch.or(base),
    })
}

impl Engine {
    pub async fn open_session(&self, publisher: &Publisher, request: OpenSession) -> Result<Opened> {
        check_text("message", request.message.as_deref(), 64 << 10)?;
        check_text("app_id", request.app_id.as_deref(), 1024)?;
        let (id, base_seq) = (publisher.collection.info.id, publisher.collection.head_seq);
        let head = self.catalog.version_at(id, base_seq).await?;
        let base = head.as_ref().map(|head| head.entry.semver);
        if let Some(asked) = request.base.filter(|asked| Some(*asked) != base) {
            return Err(head_moved(&format!("The base {asked} is not the head"), head.as_ref()));
        }
        if head.as_ref().is_some_and(|head| head.public_only) && !request.drop_private {
            let message = "The head has a private set, but was imported without it, so a new version would drop it. \
                           To do that, push with --drop-private (\"drop_private\": true)";
            return Err(Error::refused(422, message));
        }
        let snapshot = match &head {
            Some(head) => self.repository.read_snapshot(head.entry.version_hash, !head.public_only).await?,
            None => Snapshot::default(),
        };
        let base_types = snapshot.types();
        let metadata = resolve_metadata(&request, snapshot.metadata)?;
        let (types, new_schemas) = match request.schemas {
            Some(schemas) => self.check_schemas(schemas, base_types.into_values().collect()).await?,
            None => (base_types, BTreeMap::new()),
        };
        let declared = request.files.unwrap_or_default();
        let files = Declarations {
            add: declared.add.into_iter().collect(),
            remove: declared.remove.into_iter().collect(),
        };
        let needed_files = self.files_needed(id, head.as_ref(), files.add.iter().copied().collect()).await?;

        let strip_unknown_fields = request.strip_unknown_fields.unwrap_or(false);
        let spec = Spec {
            types,
            new_schemas,
            metadata,
            files,
            message: request.message,
            app_id: request.app_id,
            strip_unknown_fields,
        };
        let limits = self.settings.limits;
        let new = NewSession {
            collection: id,
            actor: publisher.actor.clone(),
            base_seq,
            spec: Json::of(&spec),
            idle: self.settings.session_idle(),
            limit: limits.open_sessions,
        };
        let session = self.catalog.open_session(&new).await?.ok_or_else(|| Error::Busy {
            status: 429,
            message: format!(
                "You have {} sessions open already; commit or abandon one",
                limits.open_sessions
            ),
            retry_after: Duration::from_secs(10),
        })?;
        Ok(Opened {
            session_id: session.id.to_string(),
            base,
            needed_files,
            expires_at: session.expires_at,
            // Every request is sorted here anyway, so the promise would only be a way to be refused.
            in_key_order: false,
            limits,
            extensions: [
                extension::IDEMPOTENCY_KEYS,
                extension::GZIP,
                extension::ZSTD,
                extension::STATUS_WAIT,
            ]
            .map(String::from)
            .into(),
        })
    }

    /// The type set, and the text of each schema that is not already `stored`.
    async fn check_schemas(
        &self,
        Members(schemas): Members,
        stored: BTreeSet<SchemaHash>,
    ) -> Result<(BTreeMap<TypeSlug, SchemaHash>, BTreeMap<SchemaHash, String>)> {
        if schemas.len() > MAX_TYPES {
            return Err(Error::refused(413, format!("A collection may have at most {MAX_TYPES} types")));
        }
        let (mut types, mut texts) = (BTreeMap::new(), BTreeMap::new());
        let refuse = |slug: &TypeSlug, problem| {
            Error::refused(422, format!("The schema for {:?} is refused: {problem}", slug.as_str()))
        };
        let compile = |(slug, text): (String, Box<RawValue>)| async move {
            let slug: TypeSlug =
                slug.parse().map_err(|error| Error::refused(422, format!("bad_type: {error}")))?;
            let schema =
                self.compile_pushed(text.get().to_owned()).await.map_err(|problem| refuse(&slug, problem))?;
            Result::Ok((slug, schema))
        };
        let mut compiled = stream::iter(schemas).map(compile).buffered(32).boxed();
        while let Some((slug, schema)) = compiled.try_next().await? {
            if types.insert(slug.clone(), schema.hash()).is_some() {
                return Err(refuse(&slug, "duplicate_key: the type appears twice".into()));
            }
            if !stored.contains(&schema.hash()) {
                texts.insert(schema.hash(), schema.canonical().to_owned());
            }
        }
        Ok((types, texts))
    }
}
