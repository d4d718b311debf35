//! Owners and tokens.

use axum::{Extension, Json, extract::State, http::StatusCode};
use underlay_engine::{Caller, Engine};
use underlay_protocol::Handle;
use underlay_wire::{Account, CreateAccount, CreateToken, CreatedToken, Identity, ListQuery, Token, TokenId};

use crate::{
    error::Result,
    extract::{JsonBody, Path, Query, Root},
};

/// What the request's token is
#[utoipa::path(get, path = "/api/caller", responses((status = 200, body = Identity)))]
pub async fn identify(Extension(caller): Extension<Caller>) -> Json<Identity> {
    Json(caller.identity())
}

/// Every owner for the operator, and otherwise the token's own
#[utoipa::path(get, path = "/api/accounts", params(ListQuery), responses((status = 200, body = Vec<Account>)))]
pub async fn list_accounts(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Query(query): Query<ListQuery>,
) -> Result<Json<Vec<Account>>> {
    Ok(Json(engine.list_accounts(&caller, query).await?))
}

/// Create an owner
#[utoipa::path(post, path = "/api/accounts", request_body = CreateAccount, responses((status = 201, body = Account)))]
pub async fn create_account(
    State(engine): State<Engine>,
    Root(operator): Root,
    JsonBody(request): JsonBody<CreateAccount>,
) -> Result<(StatusCode, Json<Account>)> {
    Ok((StatusCode::CREATED, Json(engine.create_account(operator, request).await?)))
}

/// An owner's tokens, newest first, without their secrets
#[utoipa::path(get, path = "/api/accounts/{owner}/tokens", params(ListQuery), responses((status = 200, body = Vec<Token>)))]
pub async fn list_tokens(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Path(owner): Path<Handle>,
    Query(query): Query<ListQuery>,
) -> Result<Json<Vec<Token>>> {
    Ok(Json(engine.list_tokens(&caller, owner, query).await?))
}

/// Create a token
#[utoipa::path(post, path = "/api/accounts/{owner}/tokens", request_body = CreateToken,
               responses((status = 201, body = CreatedToken)))]
pub async fn create_token(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Path(owner): Path<Handle>,
    JsonBody(request): JsonBody<CreateToken>,
) -> Result<(StatusCode, Json<CreatedToken>)> {
    Ok((StatusCode::CREATED, Json(engine.create_token(&caller, owner, request).await?)))
}

/// Revoke a token
#[utoipa::path(delete, path = "/api/accounts/{owner}/tokens/{token}", responses((status = 200, body = Token)))]
pub async fn revoke_token(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Path((owner, token)): Path<(Handle, TokenId)>,
) -> Result<Json<Token>> {
    Ok(Json(engine.revoke_token(&caller, owner, token).await?))
}
