//! Sets and roots: the objects whose hash names a version.

use std::{
    collections::BTreeMap,
    ops::{Index, IndexMut},
};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::{
    Code, Commitment, InputError, Salt, SchemaHash, TypeSlug, VersionHash,
    json::{Kind, Rules, Tape, canonicalize, to_canonical},
    tree::Tree,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SetKind {
    Public,
    Private,
}

impl SetKind {
    pub const BOTH: [Self; 2] = [Self::Public, Self::Private];

    pub fn of(private: bool) -> Self {
        if private { Self::Private } else { Self::Public }
    }
}

/// One value for each set.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PerSet<T> {
    pub public: T,
    pub private: T,
}

impl<T> PerSet<T> {
    pub fn from_fn(mut make: impl FnMut(SetKind) -> T) -> Self {
        Self { public: make(SetKind::Public), private: make(SetKind::Private) }
    }
}

impl<T> Index<SetKind> for PerSet<T> {
    type Output = T;

    fn index(&self, set: SetKind) -> &T {
        match set {
            SetKind::Public => &self.public,
            SetKind::Private => &self.private,
        }
    }
}

impl<T> IndexMut<SetKind> for PerSet<T> {
    fn index_mut(&mut self, set: SetKind) -> &mut T {
        match set {
            SetKind::Public => &mut self.public,
            SetKind::Private => &mut self.private,
        }
    }
}

/// A type as one set lists it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeTree {
    pub schema: SchemaHash,
    #[serde(flatten)]
    pub tree: Tree,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Set {
    pub types: BTreeMap<TypeSlug, TypeTree>,
    pub files: Tree,
}

impl Set {
    pub fn is_empty(&self) -> bool {
        self.types.is_empty() && self.files.root.is_none()
    }

    /// The records of a type; the empty tree if this set does not list it.
    pub fn tree(&self, slug: &str) -> Tree {
        self.types.get(slug).map(|listed| listed.tree).unwrap_or_default()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrivateSet {
    #[serde(flatten)]
    pub set: Set,
    pub salt: Salt,
}

impl PrivateSet {
    pub fn commitment(&self) -> Commitment {
        Commitment::of(to_canonical(self).as_bytes())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Root {
    underlay: u8,
    pub metadata: Option<Metadata>,
    pub public: Set,
    pub private: Option<Commitment>,
}

impl Root {
    const PROTOCOL: u8 = 2;

    pub fn new(metadata: Option<Metadata>, public: Set, private: Option<Commitment>) -> Self {
        Self { underlay: Self::PROTOCOL, metadata, public, private }
    }

    pub fn is_v2(&self) -> bool {
        self.underlay == Self::PROTOCOL
    }

    pub fn hash(&self) -> VersionHash {
        VersionHash::of(to_canonical(self).as_bytes())
    }
}

/// A version's metadata: a JSON object, held in canonical form.
#[derive(Debug, Clone, Serialize)]
pub struct Metadata(Box<RawValue>);

impl Metadata {
    pub fn parse(text: &str, rules: Rules) -> Result<Self, InputError> {
        let mut tape = Tape::default();
        let value = tape.parse(text.as_bytes(), rules)?;
        if value.kind() != Kind::Object {
            return Err(InputError::new(Code::BadEnvelope, "metadata must be a JSON object"));
        }
        // It must still fit the depth limit once a root wraps it.
        canonicalize(format!("[{text}]").as_bytes(), Rules::Stored)?;
        RawValue::from_string(value.to_canonical())
            .map(Self)
            .map_err(|error| InputError::new(Code::Syntax, error.to_string()))
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// This object with the top-level members of `patch` laid over it.
    pub fn patched(&self, patch: &Self) -> Self {
        let members = |object| -> BTreeMap<String, &RawValue> {
            serde_json::from_str(Self::as_str(object)).expect("an object")
        };
        let mut merged = members(self);
        merged.extend(members(patch));
        Self(RawValue::from_string(to_canonical(&merged)).expect("canonical JSON"))
    }
}

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Box::<RawValue>::deserialize(deserializer)?.get(), Rules::Stored)
            .map_err(serde::de::Error::custom)
    }
}
