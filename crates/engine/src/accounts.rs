//! Managing owners and tokens.

use std::time::Duration;

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use underlay_catalog::{Locator, NewToken};
use underlay_protocol::{CollectionId, Handle};
use underlay_wire::{Account, CreateAccount, CreateToken, CreatedToken, ListQuery, Role, Token, TokenId};

use crate::{
    Caller, Engine, Error, Operator, Result, TokenDigest,
    collections::{check_handle, check_text},
    random_bytes,
    read::Cap,
};

const MAX_TOKEN_SECONDS: u64 = 100 * 366 * 24 * 3600;

/// Checks that the caller manages tokens of this owner. Returns the one collection that this is limited to.
fn token_scope(caller: &Caller, owner: &Handle) -> Result<Option<CollectionId>> {
    match caller {
        Caller::Operator => Ok(None),
        Caller::Token(grant) if grant.token.role == Role::Admin && grant.token.owner == *owner => {
            Ok(grant.collection)
        }
        _ => Err(caller.forbid("Managing this owner's tokens needs an admin token")),
    }
}

impl Engine {
    pub async fn create_account(&self, _: Operator, request: CreateAccount) -> Result<Account> {
        let CreateAccount { handle, name } = request;
        check_handle(&handle)?;
        check_text("name", name.as_deref(), 1024)?;
        let created =
            self.catalog.create_account(&handle, name.as_deref().unwrap_or(handle.as_str())).await?;
        created.ok_or_else(|| Error::refused(409, format!("The owner {handle} already exists")))
    }

    /// The operator sees every owner, and a token its own.
    pub async fn list_accounts(&self, caller: &Caller, query: ListQuery) -> Result<Vec<Account>> {
        if *caller == Caller::Anonymous {
            return Err(Error::needs_token());
        }
        let only = caller.grant().map(|grant| grant.token.owner.clone());
        Ok(self.catalog.accounts(only, Cap::LISTS.apply(query.limit)?, query.offset.unwrap_or(0)).await?)
    }

    pub async fn create_token(
        &self,
        caller: &Caller,
        owner: Handle,
        request: CreateToken,
    ) -> Result<CreatedToken> {
        let scope = token_scope(caller, &owner)?;
        check_text("name", request.name.as_deref(), 1024)?;
        if request.expires_in.is_some_and(|seconds| !(1..=MAX_TOKEN_SECONDS).contains(&seconds)) {
            return Err(Error::refused(400, "\"expiresIn\" must be from 1 second to 100 years"));
        }
        let collection = match request.collection {
            Some(slug) => {
                Some(self.access(caller.clone(), &Locator::Name(owner.clone(), slug)).await?.collection_id())
            }
            None => None,
        };
        if scope.is_some() && collection != scope {
            return Err(
                caller.forbid("Your token is for one collection, so it makes tokens only for that one")
            );
        }
        let asked = request.expires_in.map(|seconds| self.catalog.now() + Duration::from_secs(seconds));
        let expires_at =
            asked.into_iter().chain(caller.grant().and_then(|grant| grant.token.expires_at)).min();
        let token = format!("ul_{}", URL_SAFE_NO_PAD.encode(random_bytes::<32>()));
        let digest = TokenDigest::of(&token).hex();
        let new = NewToken { digest, owner, collection, role: request.role, name: request.name, expires_at };
        let no_owner = || Error::refused(404, format!("There is no owner {}; create it first", new.owner));
        Ok(CreatedToken {
            token,
            details: self.catalog.create_token(&new).await?.ok_or_else(no_owner)?.token,
        })
    }

    /// Newest first.
    pub async fn list_tokens(&self, caller: &Caller, owner: Handle, query: ListQuery) -> Result<Vec<Token>> {
        let (scope, limit) = (token_scope(caller, &owner)?, Cap::LISTS.apply(query.limit)?);
        let grants = self.catalog.tokens(&owner, scope, limit, query.offset.unwrap_or(0)).await?;
        Ok(grants.into_iter().map(|grant| grant.token).collect())
    }

    /// Any token may revoke itself.
    pub async fn revoke_token(&self, caller: &Caller, owner: Handle, id: TokenId) -> Result<Token> {
        let is_own = caller.grant().is_some_and(|grant| grant.token.id == id);
        let scope = if is_own { None } else { token_scope(caller, &owner)? };
        let grant = self.catalog.token(id).await?;
        let grant = grant
            .filter(|grant| grant.token.owner == owner && (scope.is_none() || grant.collection == scope));
        let token = grant.ok_or_else(Error::not_found)?.token;
        Ok(Token { revoked_at: self.catalog.revoke_token(id).await?, ..token })
    }
}
