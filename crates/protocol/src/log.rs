//! The signed log: keys, entries, the head, and the rule that makes a log valid.

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::{Deserialize, Serialize};

use crate::{CollectionId, EntryHash, ParseError, Semver, VersionHash, hash::sha256, json::to_canonical};

fn decode<const N: usize>(text: &str) -> Option<[u8; N]> {
    BASE64.decode(text.trim_end_matches('=')).ok()?.try_into().ok()
}

/// A key that verifies log entries, as `collection.json` lists it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "ListedKey", into = "ListedKey")]
pub struct PublicKey(VerifyingKey);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedKey {
    id: String,
    alg: String,
    public_key: String,
}

impl PublicKey {
    pub fn id(&self) -> String {
        const_hex::encode(&sha256(self.0.as_bytes())[..8])
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64.encode(self.0.as_bytes()))
    }
}

impl FromStr for PublicKey {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let key = decode(text).and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok());
        key.map(Self).ok_or_else(|| ParseError::new(text, "an Ed25519 public key in base64url"))
    }
}

impl From<PublicKey> for ListedKey {
    fn from(key: PublicKey) -> Self {
        Self { id: key.id(), alg: "Ed25519".into(), public_key: key.to_string() }
    }
}

impl TryFrom<ListedKey> for PublicKey {
    type Error = ParseError;

    fn try_from(listed: ListedKey) -> Result<Self, ParseError> {
        Self::from_str(&listed.public_key)
            .ok()
            .filter(|key| listed.alg == "Ed25519" && key.id() == listed.id)
            .ok_or_else(|| ParseError::new(&listed.public_key, "the Ed25519 key that its id names"))
    }
}

/// The server's secret key. It parses from its 32-byte seed in base64url, and never prints by accident.
#[derive(Clone)]
pub struct SigningKey(ed25519_dalek::SigningKey);

#[derive(Debug, thiserror::Error)]
#[error("a signing key is a 32-byte seed in base64url")]
pub struct BadSigningKey;

impl SigningKey {
    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(ed25519_dalek::SigningKey::from_bytes(&seed))
    }

    pub fn reveal_seed(&self) -> String {
        BASE64.encode(self.0.as_bytes())
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub fn sign(&self, statement: Statement) -> Entry {
        let signed = Signed { statement, key_id: self.public().id() };
        let sig = BASE64.encode(self.0.sign(to_canonical(&signed).as_bytes()).to_bytes());
        Entry { signed, sig }
    }
}

impl FromStr for SigningKey {
    type Err = BadSigningKey;

    fn from_str(text: &str) -> Result<Self, BadSigningKey> {
        decode(text.trim()).map(Self::from_seed).ok_or(BadSigningKey)
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SigningKey({})", self.public().id())
    }
}

/// What an entry says about a version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    pub collection_id: CollectionId,
    pub seq: u64,
    pub prev: Option<EntryHash>,
    pub version_hash: VersionHash,
    pub semver: Semver,
    pub base_semver: Option<Semver>,
    /// Kept as written, since other writers spell times in other ways and the signature covers the text.
    pub created_at: String,
    pub message: Option<String>,
    pub app_id: Option<String>,
    pub actor_id: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Signed {
    #[serde(flatten)]
    statement: Statement,
    key_id: String,
}

/// One signed entry of the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    signed: Signed,
    sig: String,
}

impl std::ops::Deref for Entry {
    type Target = Statement;

    fn deref(&self) -> &Statement {
        &self.signed.statement
    }
}

impl Entry {
    pub fn key_id(&self) -> &str {
        &self.signed.key_id
    }

    /// In base64url.
    pub fn signature(&self) -> &str {
        &self.sig
    }

    pub fn hash(&self) -> EntryHash {
        EntryHash::of(to_canonical(self).as_bytes())
    }

    /// The head of a log that ends with this entry.
    pub fn head(&self) -> Head {
        Head { entry_hash: self.hash(), seq: self.seq, version_hash: self.version_hash }
    }

    /// Checks that this is the entry after `previous` in the collection's log, signed by a trusted key.
    pub fn verify(
        &self,
        collection: CollectionId,
        previous: Option<&Head>,
        trusted: &[PublicKey],
    ) -> Result<(), LogError> {
        if self.collection_id != collection {
            return Err(LogError::OtherCollection(self.collection_id));
        }
        if self.seq != previous.map_or(1, |head| head.seq + 1)
            || self.prev != previous.map(|head| head.entry_hash)
        {
            return Err(LogError::BrokenChain);
        }
        self.verify_signature(trusted)
    }

    pub fn verify_signature(&self, trusted: &[PublicKey]) -> Result<(), LogError> {
        let key = trusted.iter().find(|key| key.id() == self.key_id());
        let key = key.ok_or_else(|| LogError::UnknownKey(self.key_id().to_owned()))?;
        let signature =
            decode(&self.sig).map(|bytes| Signature::from_bytes(&bytes)).ok_or(LogError::BadSignature)?;
        key.0
            .verify_strict(to_canonical(&self.signed).as_bytes(), &signature)
            .map_err(|_| LogError::BadSignature)
    }
}

/// `head.json`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    pub entry_hash: EntryHash,
    pub seq: u64,
    pub version_hash: VersionHash,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    #[error("the entry belongs to collection {0}")]
    OtherCollection(CollectionId),
    #[error("the entry does not follow the one before it")]
    BrokenChain,
    #[error("the entry is signed by key {0:?}, which is not trusted")]
    UnknownKey(String),
    #[error("the entry's signature is wrong")]
    BadSignature,
}
