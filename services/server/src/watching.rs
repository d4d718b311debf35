//! The flags for logs and metrics.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use tokio::net::TcpListener;
use underlay_telemetry::{LogFormat, Output};

#[derive(Clone, Copy, Default, Args)]
pub(crate) struct Watching {
    /// Serve Prometheus metrics at /metrics on this address, which takes no token [default: nowhere]
    #[arg(long, env = "UNDERLAY_METRICS_LISTEN", value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,

    /// How logs are written to standard error [default: text on a terminal, and otherwise json]
    #[arg(long, env = "UNDERLAY_LOG_FORMAT", value_name = "FORMAT", value_parser = log_format())]
    log_format: Option<LogFormat>,
}

fn log_format() -> impl TypedValueParser<Value = LogFormat> {
    PossibleValuesParser::new(["text", "json"])
        .map(|name| if name == "json" { LogFormat::Json } else { LogFormat::Text })
}

impl Watching {
    pub fn start(self, service: &'static str) -> Result<Output> {
        Output::start(service, self.log_format)
    }

    pub async fn bind(self) -> Result<Option<TcpListener>> {
        let Some(addr) = self.metrics_listen else { return Ok(None) };
        let listener = TcpListener::bind(addr).await.with_context(|| {
            format!("cannot listen on {addr}; choose another address with --metrics-listen")
        })?;
        tracing::info!(addr = %listener.local_addr()?, "serving metrics");
        Ok(Some(listener))
    }
}
