//! Compiling schemas, once each.

use std::sync::Arc;

use quick_cache::Weighter;
use underlay_protocol::{SchemaHash, json::Rules};
use underlay_repository::task::offload;
use underlay_schema::Schema;

use crate::{Engine, Error, Result};

#[derive(Clone)]
pub(crate) struct ByText;

impl Weighter<SchemaHash, Arc<Schema>> for ByText {
    fn weight(&self, _: &SchemaHash, schema: &Arc<Schema>) -> u64 {
        4096 + schema.canonical().len() as u64
    }
}

pub(crate) type Cache = quick_cache::sync::Cache<SchemaHash, Arc<Schema>, ByText>;

pub(crate) fn cache() -> Cache {
    // Few enough items that the cache stays one shard, which the largest schema fits.
    Cache::with_weighter(32, 4 << 20, ByText)
}

impl Engine {
    /// Checks and compiles a publisher's schema. The error is for the publisher.
    pub(crate) async fn compile_pushed(&self, text: String) -> std::result::Result<Arc<Schema>, String> {
        let schema = Arc::new(
            offload(move || Schema::compile(&text, Rules::Pushed))
                .await
                .map_err(|error| error.to_string())?,
        );
        self.schemas.insert(schema.hash(), schema.clone());
        Ok(schema)
    }

    /// A schema that was accepted before. Without its `text` it is read from the repository.
    pub(crate) async fn schema(&self, hash: SchemaHash, text: Option<&String>) -> Result<Arc<Schema>> {
        let compile = async {
            let text = match text {
                Some(text) => text.clone(),
                None => self.repository.read_schema(hash).await?,
            };
            let compiled = offload(move || Schema::compile(&text, Rules::Stored)).await;
            compiled.map(Arc::new).map_err(|error| {
                Error::refused(
                    422,
                    format!("The stored schema {hash} cannot be used; push a new one: {error}"),
                )
            })
        };
        self.schemas.get_or_insert_async(&hash, compile).await
    }
}
