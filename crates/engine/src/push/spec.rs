//! What a session was opened with. It never changes, so each process may keep it compiled.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use quick_cache::Weighter;
use serde::{Deserialize, Serialize};
use underlay_commit::{Declarations, TypeSet};
use underlay_protocol::{Metadata, SchemaHash, TypeSlug};
use underlay_wire::SessionId;

use crate::{Engine, Error, Result};

#[derive(Serialize, Deserialize)]
pub(crate) struct Spec {
    pub types: BTreeMap<TypeSlug, SchemaHash>,
    /// The schemas that the base does not have. They enter the repository with the version.
    pub new_schemas: BTreeMap<SchemaHash, String>,
    pub metadata: Option<Metadata>,
    pub files: Declarations,
    pub message: Option<String>,
    pub app_id: Option<String>,
    pub strip_unknown_fields: bool,
}

pub(crate) struct Prepared {
    pub spec: Spec,
    pub types: TypeSet,
    weight: u64,
}

#[derive(Clone)]
pub(crate) struct BySize;

impl Weighter<SessionId, Arc<Prepared>> for BySize {
    fn weight(&self, _: &SessionId, prepared: &Arc<Prepared>) -> u64 {
        prepared.weight
    }
}

pub(crate) type SpecCache = quick_cache::sync::Cache<SessionId, Arc<Prepared>, BySize>;

pub(crate) fn spec_cache() -> SpecCache {
    // Few enough items that the cache stays one shard, which the largest session fits.
    SpecCache::with_weighter(32, 32 << 20, BySize)
}

impl Engine {
    pub(crate) async fn prepared(&self, session: SessionId) -> Result<Arc<Prepared>> {
        let prepare = async {
            let json = self
                .catalog
                .session_spec(session)
                .await?
                .ok_or_else(|| Error::refused(409, "The session has ended"))?;
            let spec: Spec = json.parse()?;
            let texts = &spec.new_schemas;
            let compile =
                |(slug, hash)| async move { Result::Ok((slug, self.schema(hash, texts.get(&hash)).await?)) };
            let types =
                TypeSet::new(stream::iter(spec.types.clone()).map(compile).buffered(16).try_collect().await?);
            let schemas: usize = types.iter().map(|(_, schema)| schema.canonical().len()).sum();
            Ok(Arc::new(Prepared { spec, types, weight: (16_384 + json.as_str().len() + schemas) as u64 }))
        };
        self.specs.get_or_insert_async(&session, prepare).await
    }
}
