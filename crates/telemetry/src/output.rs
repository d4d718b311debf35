//! Where logs and traces go: standard error, and the collector that the `OTEL_*` variables name.

use std::{io::IsTerminal, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{Resource, resource::EnvResourceDetector, trace::SdkTracerProvider};
use tracing::Level;
use tracing_subscriber::{
    EnvFilter, Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

const LAST_EXPORT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

/// The process's logs and traces. Dropping it sends the spans that are still waiting.
pub struct Output(Option<SdkTracerProvider>);

/// An empty variable counts as unset, as OpenTelemetry specifies.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The setting for traces, or else for every signal.
fn otlp(setting: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}

fn is_exporting() -> Result<bool> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(false);
    }
    match variable("OTEL_TRACES_EXPORTER").as_deref() {
        None => Ok(otlp("ENDPOINT").is_some()),
        Some("otlp") => Ok(true),
        Some("none") => Ok(false),
        Some(other) => bail!("OTEL_TRACES_EXPORTER is {other:?}, but must be otlp or none"),
    }
}

fn provider(service: &'static str) -> Result<SdkTracerProvider> {
    ensure!(
        otlp("PROTOCOL").is_none_or(|protocol| protocol == "http/protobuf"),
        "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, which collectors usually take on port 4318"
    );
    ensure!(
        otlp("ENDPOINT").is_none_or(|url| url.starts_with("http://") || url.starts_with("https://")),
        "OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https://"
    );
    // It fails only if a provider is chosen already.
    #[allow(deprecated, reason = "the provider with post-quantum key exchange needs cmake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let exporter =
        SpanExporter::builder().with_http().build().context("the OTEL_EXPORTER_OTLP_* variables")?;
    // Later values win.
    let resource = Resource::builder()
        .with_service_name(service)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)));
    Ok(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build())
}

impl Output {
    /// With no format, a terminal gets text and anything else JSON.
    pub fn start(service: &'static str, format: Option<LogFormat>) -> Result<Self> {
        let provider = is_exporting()?.then(|| provider(service)).transpose()?;
        let is_terminal = std::io::stderr().is_terminal();
        let logs = fmt::layer().with_writer(std::io::stderr);
        let logs = match format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Text => logs.with_ansi(is_terminal).boxed(),
            LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).boxed(),
        };
        let logged = EnvFilter::try_from_default_env()
            .unwrap_or_else(|_| EnvFilter::new("warn,underlay=info,sqlx=error"));
        // Only this program's own spans and events, which are known to hold nothing private.
        let traces = provider.as_ref().map(|provider| {
            tracing_opentelemetry::layer()
                .with_tracer(provider.tracer("underlay"))
                .with_location(false)
                .with_threads(false)
                .with_tracked_inactivity(false)
                .with_context_activation(false)
                .with_filter(Targets::new().with_target("underlay", Level::INFO))
        });
        let layers: Vec<_> =
            [logs.with_filter(logged).boxed()].into_iter().chain(traces.map(Layer::boxed)).collect();
        let _ = tracing_subscriber::registry().with(layers).try_init();
        Ok(Self(provider))
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(|provider| provider.shutdown_with_timeout(LAST_EXPORT)) {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}
