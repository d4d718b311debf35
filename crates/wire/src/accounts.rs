//! *Extension:* owners and tokens.

use serde::{Deserialize, Serialize};
use underlay_protocol::{CollectionSlug, Handle, Timestamp, uuid_type};
use utoipa::ToSchema;

uuid_type!(/** Names a token without revealing it. */ TokenId, "a token id");

/// `POST /api/accounts`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateAccount {
    pub handle: Handle,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// An owner of collections.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub id: String,
    pub handle: Handle,
    pub name: String,
    pub created_at: Timestamp,
}

/// Each may do what the ones before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Read both sets.
    Read,
    /// Push.
    Write,
    /// Manage settings and tokens.
    Admin,
}

/// `POST /api/accounts/<owner>/tokens`. A misspelt member is refused, or it would widen the token unnoticed.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CreateToken {
    pub role: Role,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Only this collection, rather than all of the owner's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collection: Option<CollectionSlug>,
    /// Seconds. It never outlasts the token that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_in: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    #[schema(value_type = String)]
    pub id: TokenId,
    pub name: Option<String>,
    pub role: Role,
    pub owner: Handle,
    pub collection: Option<CollectionSlug>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    /// The secret. It is shown only this once.
    pub token: String,
    #[serde(flatten)]
    pub details: Token,
}

/// `GET /api/caller`: what the request's credentials are.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub operator: bool,
    pub token: Option<Token>,
}
