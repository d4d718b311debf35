//! Who is calling, and what they may do.
//!
//! Each kind of work takes a proof that only this module can make: [`Access`] to read, [`Publisher`] to push,
//! [`Manager`] to change settings, and [`Operator`] for the rest.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use underlay_catalog::{Collection, Grant, Locator};
use underlay_protocol::{CollectionId, Handle, Visibility};
use underlay_wire::{Identity, Role};

use crate::{Engine, Error, Result};

/// All that the server keeps of a token. Comparing digests also keeps timing from revealing the token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TokenDigest([u8; 32]);

impl TokenDigest {
    pub fn of(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }

    pub(crate) fn hex(self) -> String {
        const_hex::encode(self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caller {
    Anonymous,
    Token(Arc<Grant>),
    /// May do anything anywhere.
    Operator,
}

/// Proof that a caller may read a collection, and how much of it. Every read takes one.
#[derive(Debug, Clone)]
pub struct Access {
    pub(crate) collection: Collection,
    pub(crate) caller: Caller,
    /// None for someone who reads it only because it is public.
    role: Option<Role>,
}

/// Proof that a caller may push to a collection.
#[derive(Debug, Clone)]
pub struct Publisher {
    pub(crate) collection: Collection,
    /// Whose sessions are the caller's own.
    pub(crate) actor: String,
}

/// Proof that a caller may change a collection's settings.
#[derive(Debug, Clone)]
pub struct Manager {
    pub(crate) collection: Collection,
    /// Whether the caller may also know of the owner's other collections.
    pub(crate) is_owner_wide: bool,
}

/// Proof that the caller is the operator.
#[derive(Debug, Clone, Copy)]
pub struct Operator(());

impl Caller {
    pub fn grant(&self) -> Option<&Grant> {
        if let Self::Token(grant) = self { Some(grant) } else { None }
    }

    pub fn identity(&self) -> Identity {
        Identity { operator: *self == Self::Operator, token: self.grant().map(|grant| grant.token.clone()) }
    }

    pub fn operator(&self) -> Result<Operator> {
        if *self == Self::Operator {
            Ok(Operator(()))
        } else {
            Err(self.forbid("Only the operator may do this"))
        }
    }

    pub(crate) fn forbid(&self, message: &str) -> Error {
        if *self == Self::Anonymous { Error::needs_token() } else { Error::refused(403, message) }
    }

    /// The answer is the same whether or not the owner exists.
    pub(crate) fn may_create_for(&self, owner: &Handle) -> Result<()> {
        let suffices = |grant: &Grant| {
            grant.collection.is_none() && grant.token.owner == *owner && grant.token.role >= Role::Write
        };
        if *self == Self::Operator || self.grant().is_some_and(suffices) {
            return Ok(());
        }
        Err(self.forbid(
            "You may not create collections for this owner; that needs a write token for all of them",
        ))
    }

    fn role_in(&self, collection: &Collection) -> Option<Role> {
        match self {
            Self::Anonymous => None,
            Self::Operator => Some(Role::Admin),
            Self::Token(grant) => (grant.owner_id == collection.info.owner.id
                && grant.collection.is_none_or(|only| only == collection.info.id))
            .then_some(grant.token.role),
        }
    }
}

impl Access {
    pub fn collection_id(&self) -> CollectionId {
        self.collection.info.id
    }

    pub fn reads_private(&self) -> bool {
        self.role.is_some()
    }

    /// The same collection as the public sees it.
    pub(crate) fn public_only(&self) -> Self {
        Self { role: None, ..self.clone() }
    }

    /// Changes whenever what `request` reads could. A `pinned` one names its versions by number, so it does not
    /// see later ones.
    pub fn validator(&self, request: &str, pinned: bool) -> String {
        let Collection { info, revision, takedown_revision, .. } = &self.collection;
        let (release, revision) = (env!("CARGO_PKG_VERSION"), if pinned { 0 } else { *revision });
        let state = format!(
            "{release} {} {revision} {takedown_revision} {} {request}",
            info.id,
            self.reads_private()
        );
        const_hex::encode(&Sha256::digest(state)[..16])
    }

    pub fn publisher(self) -> Result<Publisher> {
        if self.role < Some(Role::Write) {
            return Err(Error::refused(403, "You may read this collection but not publish to it"));
        }
        let actor = self.caller.grant().map_or("operator".into(), |grant| grant.token.id.to_string());
        Ok(Publisher { collection: self.collection, actor })
    }

    pub fn manager(self) -> Result<Manager> {
        if self.role < Some(Role::Admin) {
            return Err(Error::refused(403, "Managing this collection needs an admin token for it"));
        }
        let is_owner_wide = self.caller.grant().is_none_or(|grant| grant.collection.is_none());
        Ok(Manager { collection: self.collection, is_owner_wide })
    }
}

impl Engine {
    pub async fn authenticate(&self, token: Option<&str>) -> Result<Caller> {
        let Some(digest) = token.map(TokenDigest::of) else { return Ok(Caller::Anonymous) };
        if Some(digest) == self.operator_token {
            return Ok(Caller::Operator);
        }
        self.holder_of(self.catalog.token_with_digest(&digest.hex()).await?)
    }

    /// Refuses a token that does not work now.
    pub(crate) fn holder_of(&self, grant: Option<Grant>) -> Result<Caller> {
        let refuse = |why| Err(Error::refused(401, format!("The token {why}")));
        match grant {
            None => refuse("is not valid"),
            Some(grant) if grant.token.revoked_at.is_some() => refuse("was revoked"),
            Some(grant) if grant.token.expires_at.is_some_and(|at| at <= self.catalog.now()) => {
                refuse("has expired")
            }
            Some(grant) => Ok(Caller::Token(grant.into())),
        }
    }

    pub async fn access(&self, caller: Caller, locator: &Locator) -> Result<Access> {
        let collection = self.catalog.collection(locator).await?.ok_or_else(Error::not_found)?;
        let role = caller.role_in(&collection);
        if role.is_none() && collection.info.visibility != Visibility::Public {
            return Err(Error::not_found());
        }
        Ok(Access { collection, caller, role })
    }
}
