//! Packs and files as they arrive. Nothing here checks them.

use bytes::Bytes;
use reqwest::{Method, Response, StatusCode};
use underlay_protocol::FileHash;
use underlay_wire::{PackQuery, VersionRef, header};

use crate::{Client, Collection, Result};

/// An answer's body.
pub struct Download {
    client: Client,
    response: Response,
}

impl Download {
    pub async fn next_piece(&mut self) -> Result<Option<Bytes>> {
        self.client.next_piece(&mut self.response).await
    }

    /// Whether a file starts at the offset that was asked for, rather than at its first byte.
    pub fn is_resumed(&self) -> bool {
        self.response.status() == StatusCode::PARTIAL_CONTENT
    }

    /// Whether a pack says that it has the public set alone.
    pub fn is_public_only(&self) -> bool {
        self.response.headers().get(header::SETS).is_some_and(|sets| sets == "public")
    }
}

impl Collection {
    pub async fn pack(&self, version: VersionRef, query: &PackQuery) -> Result<Download> {
        let (client, version) = (self.client.clone(), version.to_string());
        let request = || self.request(Method::GET, &["versions", &version, "pack"]).query(query);
        Ok(Download { response: client.retry(|| client.send(request(), 0)).await?, client })
    }

    /// A file's bytes, from `offset` on if the server can do that.
    pub async fn file(&self, file: FileHash, offset: u64) -> Result<Download> {
        let (client, url) = (self.client.clone(), self.url.join(&["files", &file.to_string()]));
        Ok(Download {
            response: client.retry(|| client.download(Method::GET, url.clone(), offset)).await?,
            client,
        })
    }
}
