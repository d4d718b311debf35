//! What a command reads: a collection on a server, or a clone.

use std::{path::PathBuf, str::FromStr};

use anyhow::Result;
use underlay_client::{CollectionUrl, Observer, Versions};
use underlay_clone::{Local, Offline};

use crate::context::Context;

#[derive(Debug, Clone)]
pub enum Target {
    Served(CollectionUrl),
    Cloned(PathBuf),
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains("://") {
            text.parse().map(Self::Served).map_err(|error| error.to_string())
        } else if Local::is_at(text.as_ref()) {
            Ok(Self::Cloned(text.into()))
        } else {
            Err("it is neither a clone nor a URL that starts with http:// or https://".into())
        }
    }
}

impl Target {
    pub fn open(&self, context: &Context) -> Result<Box<dyn Versions>> {
        self.open_observed(context, context.observer())
    }

    pub fn open_observed(&self, context: &Context, observer: Observer) -> Result<Box<dyn Versions>> {
        Ok(match self {
            Self::Served(url) => Box::new(
                context.client(&url.origin)?.with_observer(observer).collection(&url.owner, &url.slug),
            ),
            Self::Cloned(dir) => Box::new(Offline { local: Local::open(dir)?, observer }),
        })
    }
}
