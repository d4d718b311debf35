//! `collection.json`: what a repository says about a collection, outside any version.

use serde::{Deserialize, Deserializer, Serialize};

use crate::{CollectionId, log::PublicKey};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    Public,
    #[default]
    Private,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub id: String,
    pub did: Option<String>,
    pub handle: Option<String>,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CollectionInfo {
    pub id: CollectionId,
    #[serde(deserialize_with = "owner_or_handle")]
    pub owner: Owner,
    pub slug: String,
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub visibility: Visibility,
    pub ark: Option<String>,
    /// Every key that has signed the log. Keys that do not check out are dropped on reading.
    #[serde(deserialize_with = "usable_keys")]
    pub keys: Vec<PublicKey>,
}

impl CollectionInfo {
    /// `owner/slug`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.owner.handle.as_ref().unwrap_or(&self.owner.name), self.slug)
    }
}

/// Older writers give the owner as a string.
fn owner_or_handle<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Owner, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Either {
        Owner(Owner),
        Handle(String),
    }
    Ok(match Either::deserialize(deserializer)? {
        Either::Owner(owner) => owner,
        Either::Handle(handle) => {
            Owner { id: handle.clone(), did: None, handle: Some(handle.clone()), name: handle }
        }
    })
}

fn usable_keys<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PublicKey>, D::Error> {
    let listed = Vec::<serde_json::Value>::deserialize(deserializer)?;
    Ok(listed.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect())
}
