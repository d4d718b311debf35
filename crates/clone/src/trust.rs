//! Which keys may sign a clone's log.

use std::{fmt, str::FromStr};

use underlay_protocol::{
    ParseError,
    log::{Entry, LogError, PublicKey},
    text_type,
};

use crate::Distrust;

/// A public key in base64url, as `collection.json` lists it, or its id.
#[derive(Clone, PartialEq, Eq)]
pub enum TrustedKey {
    Key(Box<PublicKey>),
    Id(String),
}

impl FromStr for TrustedKey {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Self::Id(text.to_ascii_lowercase()));
        }
        let expected = "an Ed25519 public key in base64url, or its id of 16 hex digits";
        text.parse().map(|key| Self::Key(Box::new(key))).map_err(|_| ParseError::new(text, expected))
    }
}

impl fmt::Display for TrustedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => key.fmt(f),
            Self::Id(id) => id.fmt(f),
        }
    }
}

text_type!(TrustedKey);

impl TrustedKey {
    /// The key itself, which an id can only pick from a list.
    pub fn among(&self, listed: &[PublicKey]) -> Option<PublicKey> {
        match self {
            Self::Key(key) => Some((**key).clone()),
            Self::Id(id) => listed.iter().find(|key| key.id() == *id).cloned(),
        }
    }
}

pub(crate) struct Trust {
    pub trusted: Vec<TrustedKey>,
    /// The keys that signed what was checked.
    pub signers: Vec<PublicKey>,
    /// Nothing was trusted yet, so the keys that signed this log will be.
    pub is_first_contact: bool,
}

impl Trust {
    pub fn new(pinned: &[TrustedKey], given: &[TrustedKey]) -> Self {
        let mut trusted = pinned.to_vec();
        trusted.extend(given.iter().filter(|key| !pinned.contains(key)).cloned());
        Self { is_first_contact: trusted.is_empty(), trusted, signers: Vec::new() }
    }

    /// Checks an entry's signature. `listed` are the keys that the server names.
    pub fn check(&mut self, entry: &Entry, listed: &[PublicKey]) -> Result<(), Distrust> {
        if !self.signers.iter().any(|key| key.id() == entry.key_id()) {
            self.admit(entry, listed)?;
        }
        entry.verify_signature(&self.signers).map_err(|error| invalid(entry, error))
    }

    fn admit(&mut self, entry: &Entry, listed: &[PublicKey]) -> Result<(), Distrust> {
        let is_named = |key: &PublicKey| key.id() == entry.key_id();
        let key = match self.trusted.iter().filter_map(|trusted| trusted.among(listed)).find(is_named) {
            Some(key) => key,
            None => {
                entry.verify_signature(listed).map_err(|error| invalid(entry, error))?;
                let unlisted = || invalid(entry, LogError::BadSignature);
                let key = listed.iter().find(|key| is_named(key)).cloned().ok_or_else(unlisted)?;
                if !self.is_first_contact {
                    return Err(Distrust::NewKey { seq: entry.seq, key: key.into() });
                }
                key
            }
        };
        // From now on the whole key is pinned, not just its id.
        self.trusted.retain(|trusted| trusted.among(std::slice::from_ref(&key)).as_ref() != Some(&key));
        self.trusted.push(TrustedKey::Key(key.clone().into()));
        self.signers.push(key);
        Ok(())
    }
}

pub(crate) fn invalid(entry: &Entry, error: LogError) -> Distrust {
    Distrust::Invalid(format!("entry {}: {error}", entry.seq))
}
