//! Signing in to the web pages. A sign-in is a ticket that names a token without holding it, so it is of no use
//! against the API. Any process can check one, and it ends when its token does.

use std::time::Duration;

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::{Caller, Engine, Error, Result};

pub const SIGN_IN_LIFE: Duration = Duration::from_secs(12 * 3600);
const OPERATOR: &str = "operator";

impl Engine {
    /// It covers the operator's token, so that changing that ends every sign-in.
    fn seal(&self, claim: &str) -> Hmac<Sha256> {
        let operator = self.operator_token.map(|digest| digest.hex()).unwrap_or_default();
        Hmac::<Sha256>::new_from_slice(self.signing_key.reveal_seed().as_bytes())
            .expect("HMAC takes a key of any length")
            .chain_update(format!("sign-in {operator} {claim}"))
    }

    /// A ticket for the holder of `token`.
    pub async fn sign_in(&self, token: &str) -> Result<String> {
        let subject = match self.authenticate(Some(token)).await? {
            Caller::Anonymous => return Err(Error::needs_token()),
            Caller::Token(grant) => grant.token.id.to_string(),
            Caller::Operator => OPERATOR.into(),
        };
        let claim = format!("{subject}.{}", (self.catalog.now() + SIGN_IN_LIFE).millis());
        Ok(format!("{claim}.{}", URL_SAFE_NO_PAD.encode(self.seal(&claim).finalize().into_bytes())))
    }

    /// Whom a ticket names, if it is this service's and has not run out.
    fn subject_of<'a>(&self, ticket: &'a str) -> Option<&'a str> {
        let (claim, seal) = ticket.rsplit_once('.')?;
        self.seal(claim).verify_slice(&URL_SAFE_NO_PAD.decode(seal).ok()?).ok()?;
        let (subject, until) = claim.split_once('.')?;
        (self.catalog.now().millis() < until.parse().ok()?).then_some(subject)
    }

    /// A ticket that no longer works is anonymous.
    pub async fn resume(&self, ticket: &str) -> Result<Caller> {
        let subject = self.subject_of(ticket);
        if subject == Some(OPERATOR) {
            return Ok(Caller::Operator);
        }
        let Some(id) = subject.and_then(|id| id.parse().ok()) else { return Ok(Caller::Anonymous) };
        Ok(self.holder_of(self.catalog.token(id).await?).unwrap_or(Caller::Anonymous))
    }
}
