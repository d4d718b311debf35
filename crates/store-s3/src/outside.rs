//! A bucket that a user names. It gets their credentials and never the server's, and its answers are not trusted.

use aws_sdk_s3::{
    config::{
        BehaviorVersion, ConfigBag, Credentials, Intercept, Region, RuntimeComponents,
        interceptors::BeforeDeserializationInterceptorContextMut,
    },
    error::BoxError,
};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_types::body::SdkBody;
use http_body_util::Limited;
use underlay_store::{Patience, Resilient, Store};
use url::{Host, Url};

use crate::{Guard, Location, S3, connect::client};

/// Nothing larger is ever read from such a bucket, and the SDK holds most answers whole.
const MAX_ANSWER_BYTES: usize = 1 << 20;

pub struct Outside<'a> {
    /// `s3://bucket/prefix`.
    pub url: &'a str,
    /// None for Amazon's.
    pub endpoint: Option<&'a str>,
    pub region: &'a str,
    pub access_key_id: &'a str,
    pub secret_access_key: &'a str,
}

#[derive(Debug)]
struct ShortAnswers;

impl Intercept for ShortAnswers {
    fn name(&self) -> &'static str {
        "ShortAnswers"
    }

    fn modify_before_deserialization(
        &self,
        context: &mut BeforeDeserializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let body = context.response_mut().take_body();
        *context.response_mut().body_mut() = SdkBody::from_body_1_x(Limited::new(body, MAX_ANSWER_BYTES));
        Ok(())
    }
}

/// Both can become part of a host name.
fn check_name(what: &str, name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    if is_plain && name.starts_with(char::is_alphanumeric) && name.len() <= 63 {
        Ok(())
    } else {
        Err(format!("{name:?} is not the name of a {what}"))
    }
}

fn parse_endpoint(text: &str) -> Result<Url, String> {
    let is_bare = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str() == format!("{}/", url.origin().ascii_serialization())
    };
    // The text is not repeated, since it may hold a password.
    Url::parse(text)
        .ok()
        .filter(is_bare)
        .ok_or_else(|| "the endpoint must be https://HOST or https://HOST:PORT, and no more".into())
}

impl Outside<'_> {
    /// Checks the names and the address. It sends nothing to the bucket.
    pub async fn open(&self, guard: &Guard, patience: Patience) -> Result<Store, String> {
        let location: Location = self.url.parse()?;
        check_name("bucket", &location.bucket)?;
        check_name("region", self.region)?;
        if location.prefix.split('/').any(|part| matches!(part, "." | "..")) {
            return Err("the prefix may not have . or .. as a part".into());
        }
        let endpoint = self.endpoint.map(parse_endpoint).transpose()?;
        let guard = guard.for_tls(endpoint.as_ref().is_none_or(|url| url.scheme() == "https"));
        // An address in the URL never reaches the resolver.
        match endpoint.as_ref().and_then(Url::host) {
            Some(Host::Ipv4(address)) => guard.admit(&address.to_string(), address.into())?,
            Some(Host::Ipv6(address)) => guard.admit(&address.to_string(), address.into())?,
            Some(Host::Domain(name)) => drop(guard.resolve(name).await?),
            None => {}
        }
        // This client follows no redirect and uses no proxy, either of which would go around the guard.
        let http = aws_smithy_http_client::Builder::new()
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .build_with_resolver(guard);
        let mut config = aws_sdk_s3::config::Builder::new()
            .behavior_version(BehaviorVersion::latest())
            .http_client(http)
            .region(Region::new(self.region.to_owned()))
            .credentials_provider(Credentials::new(
                self.access_key_id,
                self.secret_access_key,
                None,
                None,
                "mirror",
            ))
            .force_path_style(endpoint.is_some())
            .interceptor(ShortAnswers);
        config.set_endpoint_url(endpoint.map(|url| url.origin().ascii_serialization()));
        let backend = S3 { conditional: false, ..S3::new(client(config), location, patience) };
        Ok(Store::new(Resilient { backend, patience }))
    }
}
