//! Removing up to a thousand objects in one request.

use aws_sdk_s3::{
    config::http::HttpRequest,
    types::{Delete, ObjectIdentifier},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use md5::{Digest, Md5};
use underlay_store::{Error, ErrorKind, Result};

use crate::{S3, error::failure};

/// The SDK now sends a CRC, which many compatible stores do not take in place of this.
fn add_md5(request: &mut HttpRequest) {
    if let Some(digest) = request.body().bytes().map(|body| STANDARD.encode(Md5::digest(body))) {
        request.headers_mut().insert("content-md5", digest);
    }
}

impl S3 {
    pub(crate) async fn delete_all(&self, keys: &[String]) -> Result<()> {
        let Some(first) = keys.first() else { return Ok(()) };
        let named = keys.iter().map(|key| ObjectIdentifier::builder().key(self.full_key(key)).build());
        let delete = named
            .collect::<std::result::Result<_, _>>()
            .and_then(|named| Delete::builder().set_objects(Some(named)).quiet(true).build());
        let delete = delete.map_err(|error| Error::damaged(first, error))?;
        let request = self.client.delete_objects().bucket(&self.location.bucket).delete(delete);
        let answer = request
            .customize()
            .mutate_request(add_md5)
            .send()
            .await
            .map_err(|error| failure(first, error))?;
        match answer.errors().first() {
            Some(refused) => Err(Error::new(
                ErrorKind::Unavailable,
                first,
                refused.message().unwrap_or("an object was not removed"),
            )),
            None => Ok(()),
        }
    }
}
