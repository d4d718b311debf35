//! Presigned URLs.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use aws_sdk_s3::{Client, presigning::PresigningConfig};
use underlay_store::{Direct, Error, Part, Patience, Result};

use crate::{Location, S3, error::failure};

struct Presigner {
    store: S3,
    /// The same client, at the address where callers reach the store.
    signer: Client,
}

/// Signs URLs for `public_endpoint`, if clients reach the store at another address than this process does.
pub fn presigner(
    client: Client,
    location: Location,
    patience: Patience,
    public_endpoint: Option<&str>,
) -> Arc<dyn Direct> {
    let signer = public_endpoint.map_or_else(
        || client.clone(),
        |url| {
            Client::from_conf(client.config().to_builder().endpoint_url(url).force_path_style(true).build())
        },
    );
    Arc::new(Presigner { store: S3::new(client, location, patience), signer })
}

fn lasting(key: &str, life: Duration) -> Result<PresigningConfig> {
    PresigningConfig::expires_in(life).map_err(|error| Error::damaged(key, error))
}

#[async_trait]
impl Direct for Presigner {
    async fn download_url(&self, key: &str, file_name: &str, life: Duration) -> Result<String> {
        let request =
            self.signer.get_object().bucket(&self.store.location.bucket).key(self.store.full_key(key));
        // A store cannot be told to send `nosniff`, so it is told to claim no type.
        let request = request
            .response_content_type("application/octet-stream")
            .response_content_disposition(format!("attachment; filename=\"{file_name}\""));
        Ok(request.presigned(lasting(key, life)?).await.map_err(|error| failure(key, error))?.uri().into())
    }

    async fn upload_url(
        &self,
        key: &str,
        part: Option<Part<'_>>,
        len: u64,
        life: Duration,
    ) -> Result<String> {
        let (bucket, full_key, life) =
            (&self.store.location.bucket, self.store.full_key(key), lasting(key, life)?);
        let signed = match part {
            None => {
                let request = self.signer.put_object().bucket(bucket).key(full_key);
                request.content_length(len as i64).presigned(life).await.map_err(|error| failure(key, error))
            }
            Some(Part { upload, number }) => {
                let request = self.signer.upload_part().bucket(bucket).key(full_key);
                let request = request.upload_id(upload).part_number(number as i32);
                request.content_length(len as i64).presigned(life).await.map_err(|error| failure(key, error))
            }
        };
        Ok(signed?.uri().into())
    }

    async fn begin_parts(&self, key: &str) -> Result<String> {
        self.store.begin_parts(key).await
    }

    async fn join_parts(&self, key: &str, upload: &str, tags: Vec<String>) -> Result<()> {
        self.store.join_parts(key, upload, tags).await
    }

    async fn abort_parts(&self, key: &str, upload: &str) -> Result<()> {
        self.store.abort_parts(key, upload).await
    }
}
