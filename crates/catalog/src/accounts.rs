//! Owners and their tokens.

use underlay_protocol::{CollectionId, Handle, Timestamp};
use underlay_wire::{Account, Role, Token, TokenId};

use crate::{
    Catalog, Result,
    sql::{Db, Row, text_columns},
};

text_columns!(Role, TokenId);

/// A token, and what it is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub token: Token,
    pub owner_id: String,
    /// None for all of the owner's collections.
    pub collection: Option<CollectionId>,
}

pub struct NewToken {
    pub digest: String,
    pub owner: Handle,
    pub collection: Option<CollectionId>,
    pub role: Role,
    pub name: Option<String>,
    pub expires_at: Option<Timestamp>,
}

/// A token goes with its collection.
const GRANTS: &str = "SELECT t.*, o.handle, c.slug FROM tokens t JOIN owners o ON o.id = t.owner_id
                      LEFT JOIN collections c ON c.id = t.collection_id WHERE c.deleted_at IS NULL";

fn account(row: &Row) -> Result<Account> {
    Ok(Account {
        id: row.get("id")?,
        handle: row.get("handle")?,
        name: row.get("name")?,
        created_at: row.get("created_at")?,
    })
}

fn grant(row: &Row) -> Result<Grant> {
    let token = Token {
        id: row.get("id")?,
        name: row.optional("name")?,
        role: row.get("role")?,
        owner: row.get("handle")?,
        collection: row.optional("slug")?,
        created_at: row.get("created_at")?,
        expires_at: row.optional("expires_at")?,
        revoked_at: row.optional("revoked_at")?,
    };
    Ok(Grant { token, owner_id: row.get("owner_id")?, collection: row.optional("collection_id")? })
}

impl Db<'_> {
    /// None if the handle is taken.
    pub(crate) async fn add_account(&mut self, handle: &Handle, name: &str) -> Result<Option<Account>> {
        let sql = "INSERT INTO owners (id, handle, name, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT (handle) DO NOTHING RETURNING *";
        let row = self
            .optional(sql, &[&uuid::Uuid::now_v7().to_string(), handle, &name, &self.catalog.now()])
            .await?;
        row.as_ref().map(account).transpose()
    }

    async fn token(&mut self, id: TokenId) -> Result<Option<Grant>> {
        self.optional(&format!("{GRANTS} AND t.id = $1"), &[&id]).await?.as_ref().map(grant).transpose()
    }
}

impl Catalog {
    /// None if the handle is taken.
    pub async fn create_account(&self, handle: &Handle, name: &str) -> Result<Option<Account>> {
        let mut db = self.write("create_account").await?;
        let created = db.add_account(handle, name).await?;
        db.commit().await.map(|()| created)
    }

    /// By handle; with `only`, just that one.
    pub async fn accounts(&self, only: Option<Handle>, limit: u64, offset: u64) -> Result<Vec<Account>> {
        let sql = "SELECT * FROM owners WHERE $1 IS NULL OR handle = $1 ORDER BY handle LIMIT $2 OFFSET $3";
        self.read("accounts").await?.all(sql, &[&only, &limit, &offset]).await?.iter().map(account).collect()
    }

    /// None if there is no such owner.
    pub async fn create_token(&self, new: &NewToken) -> Result<Option<Grant>> {
        let id = TokenId::generate();
        let mut db = self.write("create_token").await?;
        db.run(
            "INSERT INTO tokens (id, digest, owner_id, collection_id, role, name, created_at, expires_at)
             SELECT $1, $2, id, $4, $5, $6, $7, $8 FROM owners WHERE handle = $3",
            &[
                &id,
                &new.digest,
                &new.owner,
                &new.collection,
                &new.role,
                &new.name,
                &self.now(),
                &new.expires_at,
            ],
        )
        .await?;
        let created = db.token(id).await?;
        db.commit().await.map(|()| created)
    }

    pub async fn token(&self, id: TokenId) -> Result<Option<Grant>> {
        self.read("token").await?.token(id).await
    }

    /// Even one that has expired or was revoked.
    pub async fn token_with_digest(&self, digest: &str) -> Result<Option<Grant>> {
        let sql = format!("{GRANTS} AND t.digest = $1");
        self.read("token_with_digest")
            .await?
            .optional(&sql, &[&digest])
            .await?
            .as_ref()
            .map(grant)
            .transpose()
    }

    /// An owner's tokens, newest first; with `only`, those for that one collection.
    pub async fn tokens(
        &self,
        owner: &Handle,
        only: Option<CollectionId>,
        limit: u64,
        offset: u64,
    ) -> Result<Vec<Grant>> {
        let sql = format!(
            "{GRANTS} AND o.handle = $1 AND ($2 IS NULL OR t.collection_id = $2) ORDER BY t.id DESC LIMIT $3 OFFSET $4"
        );
        self.read("tokens")
            .await?
            .all(&sql, &[owner, &only, &limit, &offset])
            .await?
            .iter()
            .map(grant)
            .collect()
    }

    /// Returns when it was first revoked.
    pub async fn revoke_token(&self, id: TokenId) -> Result<Option<Timestamp>> {
        let sql =
            "UPDATE tokens SET revoked_at = COALESCE(revoked_at, $2) WHERE id = $1 RETURNING revoked_at";
        self.write_one("revoke_token", sql, &[&id, &self.now()])
            .await?
            .pop()
            .map(|row| row.get("revoked_at"))
            .transpose()
    }
}
