//! Reaching the S3 locations that owners name.

use std::time::Duration;

use async_trait::async_trait;
use underlay_engine::Connector;
use underlay_store::{Patience, Store};
use underlay_store_s3::{Guard, Outside};
use underlay_wire::{MirrorCredentials, MirrorTarget};

/// Few tries: an owner who attaches a mirror is waiting, and a job that fails is tried again anyway.
const PATIENCE: Patience =
    Patience { timeout: Duration::from_secs(15), tries: 3, backoff: Duration::from_millis(500) };

pub struct Buckets(pub Guard);

#[async_trait]
impl Connector for Buckets {
    async fn connect(&self, target: &MirrorTarget, credentials: &MirrorCredentials) -> Result<Store, String> {
        let bucket = Outside {
            url: &target.url,
            endpoint: target.endpoint.as_deref(),
            region: target.region.as_deref().unwrap_or("us-east-1"),
            access_key_id: &credentials.access_key_id,
            secret_access_key: &credentials.secret_access_key,
        };
        bucket.open(&self.0, PATIENCE).await
    }
}
