//! `underlay ready`: a health check for images that have no other HTTP client.

use anyhow::Result;
use serde_json::json;
use underlay_client::{Client, Origin};

use crate::context::Context;

#[derive(clap::Args)]
pub struct Ready {
    /// An API or a worker
    #[arg(default_value = "http://127.0.0.1:4200")]
    server: Origin,
}

impl Ready {
    pub async fn run(self, context: &Context) -> Result<()> {
        Client::new(self.server)?.with_retries(0).check_ready().await?;
        context.answer(&json!({ "status": "ok" }), ["Ready".into()])
    }
}
