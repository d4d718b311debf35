//! Who is calling, and what they may do with a collection.

use sha2::{Digest, Sha256};
use underlay_catalog::{Collection, Locator};
use underlay_protocol::{CollectionId, Visibility};

use crate::{Engine, Error, Result};

/// All that the server keeps of a token. Comparing digests also keeps timing from revealing the token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TokenDigest([u8; 32]);

impl TokenDigest {
    pub fn of(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caller {
    Anonymous,
    /// May do anything anywhere.
    Operator,
}

/// Proof that a caller may read a collection, and how much of it. Every read takes one.
#[derive(Debug, Clone)]
pub struct Access {
    pub(crate) collection: Collection,
    caller: Caller,
}

/// Proof that a caller may push to a collection.
#[derive(Debug, Clone)]
pub struct Publisher {
    pub(crate) collection: Collection,
    /// Whose sessions are the caller's own.
    pub(crate) actor: String,
}

impl Access {
    pub fn collection_id(&self) -> CollectionId {
        self.collection.info.id
    }

    pub(crate) fn reads_private(&self) -> bool {
        self.caller == Caller::Operator
    }

    pub fn publisher(self) -> Result<Publisher> {
        match self.caller {
            Caller::Operator => Ok(Publisher { collection: self.collection, actor: "operator".into() }),
            Caller::Anonymous => {
                Err(Error::refused(403, "You may read this collection but not publish to it"))
            }
        }
    }
}

impl Engine {
    pub async fn authenticate(&self, token: Option<&str>) -> Result<Caller> {
        match token.map(TokenDigest::of) {
            None => Ok(Caller::Anonymous),
            digest if digest == self.operator_token => Ok(Caller::Operator),
            Some(_) => Err(Error::refused(401, "The token is not valid")),
        }
    }

    pub async fn access(&self, caller: Caller, locator: &Locator) -> Result<Access> {
        let access = self.catalog.collection(locator).await?.map(|collection| Access { collection, caller });
        access
            .filter(|access| {
                access.reads_private() || access.collection.info.visibility == Visibility::Public
            })
            .ok_or_else(Error::not_found)
    }
}
