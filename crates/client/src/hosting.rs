//! Managing a host: owners, tokens, settings and takedowns. None of this is part of the protocol.

use reqwest::Method;
use serde::{Serialize, de::DeserializeOwned};
use underlay_wire::{
    self as wire, Account, CreateAccount, CreateCollection, CreateToken, CreatedCollection, CreatedToken,
    Takedown, Token, TokenId, UpdateCollection, WithholdFile, WithholdRecord,
};

use crate::{Client, Collection, Result};

const PAGE: usize = 1000;

impl Client {
    pub(crate) async fn post<T: DeserializeOwned>(&self, route: &[&str], body: &impl Serialize) -> Result<T> {
        self.json(|| self.request(Method::POST, self.origin().api(route.iter().copied())).json(body)).await
    }

    async fn delete<T: DeserializeOwned>(&self, route: &[&str]) -> Result<T> {
        self.json(|| self.request(Method::DELETE, self.origin().api(route.iter().copied()))).await
    }

    pub(crate) async fn list<T: DeserializeOwned>(&self, route: &[&str]) -> Result<Vec<T>> {
        let (url, mut all) = (self.origin().api(route.iter().copied()), Vec::new());
        loop {
            let query = [("limit", PAGE), ("offset", all.len())];
            let page: Vec<T> = self.json(|| self.request(Method::GET, url.clone()).query(&query)).await?;
            let is_last = page.len() != PAGE;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
    }

    pub async fn owners(&self) -> Result<Vec<Account>> {
        self.list(&["accounts"]).await
    }

    pub async fn create_owner(&self, request: &CreateAccount) -> Result<Account> {
        self.post(&["accounts"], request).await
    }

    pub async fn create_collection(
        &self,
        owner: &str,
        request: &CreateCollection,
    ) -> Result<CreatedCollection> {
        self.post(&["accounts", owner, "collections"], request).await
    }

    pub async fn tokens(&self, owner: &str) -> Result<Vec<Token>> {
        self.list(&["accounts", owner, "tokens"]).await
    }

    pub async fn create_token(&self, owner: &str, request: &CreateToken) -> Result<CreatedToken> {
        self.post(&["accounts", owner, "tokens"], request).await
    }

    pub async fn revoke_token(&self, owner: &str, id: TokenId) -> Result<Token> {
        self.delete(&["accounts", owner, "tokens", &id.to_string()]).await
    }

    pub async fn takedowns(&self) -> Result<Vec<Takedown>> {
        self.list(&["takedowns"]).await
    }

    pub async fn withhold_file(&self, request: &WithholdFile) -> Result<Takedown> {
        self.post(&["takedowns"], request).await
    }

    /// `hash` is a file's or a record's.
    pub async fn lift_takedown(&self, hash: &str) -> Result<Vec<Takedown>> {
        self.delete(&["takedowns", hash]).await
    }
}

impl Collection {
    pub async fn update(&self, request: &UpdateCollection) -> Result<wire::Collection> {
        self.client.json(|| self.request(Method::PATCH, &[]).json(request)).await
    }

    pub async fn delete(&self) -> Result<()> {
        self.client.bytes(|| self.request(Method::DELETE, &[]), 0).await.map(drop)
    }

    pub async fn withhold(&self, request: &WithholdRecord) -> Result<Vec<Takedown>> {
        self.client.json(|| self.request(Method::POST, &["takedowns"]).json(request)).await
    }
}
