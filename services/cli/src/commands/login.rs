//! `underlay login` and `logout`.

use std::io::{IsTerminal, stdin};

use anyhow::{Context as _, Result};
use serde_json::json;
use underlay_client::{Client, Error, Origin};

use crate::{context::Context, credentials};

// The token comes from a prompt or from standard input, never from an argument, which others could see.
#[derive(clap::Args)]
pub struct Login {
    /// Any URL on the server. The token is asked for, or read from standard input
    url: Origin,
}

impl Login {
    pub async fn run(self, context: &Context) -> Result<()> {
        let origin = self.url;
        let token = if stdin().is_terminal() {
            rpassword::prompt_password(format!("Token for {origin}: "))?
        } else {
            underlay_client::read_text("-".as_ref())?
        };
        let token = token.trim();
        if token.is_empty() {
            return Err(Error::Usage("the token is empty".into()).into());
        }
        let client = Client::new(origin.clone())?.with_token(token)?;
        client.check_token().await.context("the token was not stored")?;
        credentials::set(&origin, Some(token))?;
        if credentials::from_environment().is_some() {
            context
                .progress
                .note(format_args!("note: {} is set, and is used instead", credentials::TOKEN_VARIABLE));
        }
        let path = credentials::path()?.display().to_string();
        context.answer(
            &json!({"origin": origin, "path": path}),
            [format!("Stored the token for {origin} in {path}")],
        )
    }
}

#[derive(clap::Args)]
pub struct Logout {
    /// Any URL on the server
    url: Origin,
}

impl Logout {
    pub fn run(self, context: &Context) -> Result<()> {
        let removed = credentials::set(&self.url, None)?;
        let what = if removed { "Forgot the token" } else { "There was no token" };
        context.answer(&json!({"origin": self.url, "removed": removed}), [format!("{what} for {}", self.url)])
    }
}
