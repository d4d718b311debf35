//! What every command shares: how to print, and how to reach a server.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use serde::Serialize;
use underlay_client::{Client, Collection, CollectionUrl, Observer, Origin};

use crate::{credentials, progress::Progress, terminal};

pub struct Context {
    pub json: bool,
    pub progress: Arc<Progress>,
}

impl Context {
    pub fn new(json: bool, quiet: bool) -> Self {
        Self { json, progress: Arc::new(Progress::new(quiet)) }
    }

    pub fn observer(&self) -> Observer {
        let progress = self.progress.clone();
        Observer::new(move |event| progress.show(event))
    }

    /// A client with the server's token, if there is one.
    pub fn client(&self, origin: &Origin) -> Result<Client> {
        self.client_with(origin, credentials::token_for(origin)?)
    }

    /// A client for the server that a clone remembers, which the command line did not name.
    pub fn client_of_clone(&self, clone: &Path, url: &CollectionUrl) -> Result<Client> {
        if credentials::from_environment()
            .is_none_or(|token| credentials::is_meant_for(&token, clone, &url.origin))
        {
            return self.client(&url.origin);
        }
        let stored = credentials::stored_for(&url.origin)?;
        if stored.is_none() {
            self.progress.note(format_args!(
                "note: UNDERLAY_TOKEN is not sent to {}; if it is that server's, run `underlay pull --from {url}` once",
                url.origin
            ));
        }
        self.client_with(&url.origin, stored)
    }

    pub fn client_with(&self, origin: &Origin, token: Option<String>) -> Result<Client> {
        let client = Client::new(origin.clone())?.with_observer(self.observer());
        Ok(match token {
            Some(token) => client.with_token(&token)?,
            None => client,
        })
    }

    pub fn collection(&self, url: &CollectionUrl) -> Result<Collection> {
        Ok(self.client(&url.origin)?.collection(&url.owner, &url.slug))
    }

    /// Prints a command's result: `value` with `--json`, and otherwise `lines`.
    pub fn answer(&self, value: &impl Serialize, lines: impl IntoIterator<Item = String>) -> Result<()> {
        self.progress.finish();
        if self.json { terminal::print_json(value) } else { terminal::print_lines(lines) }
    }
}
