//! Finding the store, and finding out what it can do.

use std::str::FromStr;

use aws_config::{
    BehaviorVersion, ConfigLoader, Region, environment::EnvironmentVariableRegionProvider,
    meta::region::RegionProviderChain, profile::ProfileFileRegionProvider, retry::RetryConfig,
};
use aws_sdk_s3::{
    Client,
    config::{RequestChecksumCalculation, ResponseChecksumValidation, StalledStreamProtectionConfig},
};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use underlay_store::{Backend, INTERNAL, Patience, Resilient, Result, Store, Tag};

use crate::S3;

/// `s3://bucket/prefix`.
#[derive(Debug, Clone)]
pub struct Location {
    pub bucket: String,
    /// Empty, or ending in `/`.
    pub prefix: String,
}

impl FromStr for Location {
    type Err = String;

    fn from_str(url: &str) -> std::result::Result<Self, String> {
        let path = url.strip_prefix("s3://").unwrap_or_default();
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        if bucket.is_empty() {
            return Err("expected s3://bucket or s3://bucket/prefix".into());
        }
        let prefix = prefix.split('/').filter(|part| !part.is_empty()).flat_map(|part| [part, "/"]).collect();
        Ok(Self { bucket: bucket.to_owned(), prefix })
    }
}

/// A client set by the usual `AWS_*` variables and files, and then by `adjust`.
pub async fn client_from_env(adjust: impl FnOnce(ConfigLoader) -> ConfigLoader) -> Client {
    // Not the default chain, which waits on the instance metadata service wherever there is none.
    let region = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
        .or_else(ProfileFileRegionProvider::new())
        .or_else(Region::new("us-east-1"));
    let http =
        aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https();
    let shared =
        adjust(aws_config::defaults(BehaviorVersion::latest()).http_client(http).region(region)).load().await;
    let has_endpoint = shared.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
    client(aws_sdk_s3::config::Builder::from(&shared).force_path_style(has_endpoint))
}

/// A client with the settings that every one has.
pub(crate) fn client(config: aws_sdk_s3::config::Builder) -> Client {
    let config = config
        .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
        .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
        // `Patience` does these, the same way for every request.
        .retry_config(RetryConfig::disabled())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
    Client::from_conf(config.build())
}

impl S3 {
    /// A location that may be read-only. Nothing is sent yet.
    pub fn unprobed(client: Client, location: Location, patience: Patience) -> Store {
        Store::new(Resilient { backend: Self::new(client, location, patience), patience })
    }

    /// Checks that the location can be written, and probes whether it honours conditional writes.
    pub async fn connect(client: Client, location: Location, patience: Patience) -> Result<Store> {
        let direct = crate::presigner(client.clone(), location.clone(), patience, None);
        let mut store = Resilient { backend: Self::new(client, location, patience), patience };
        let area = format!("{INTERNAL}probes/{}/", uuid::Uuid::new_v4());
        let key = format!("{area}probe");
        store.put(&key, "1".into()).await?;
        let tag = store.get_tagged(&key).await?.map(|(_, tag)| tag);
        let stale = Tag("\"00000000000000000000000000000000\"".into());
        let mut conditional = true;
        for (expected, should_write) in [(None, false), (Some(&stale), false), (tag.as_ref(), true)] {
            // A store that refuses the header outright is one that does not honour it.
            conditional &= store.replace(&key, "2".into(), expected).await.ok() == Some(should_write);
        }
        store.delete_under(&area).await?;
        if !conditional {
            tracing::warn!(
                "the store ignores conditional writes, so head.json can lag for a moment after racing commits"
            );
        }
        store.backend.conditional = conditional;
        Ok(Store::new(store).with_direct(Some(direct)))
    }
}
