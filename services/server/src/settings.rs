//! The flags that every server command takes. Each has an `UNDERLAY_*` variable.

use std::{num::NonZero, sync::Arc, time::Duration};

use anyhow::Context;
use clap::{Args, FromArgMatches, value_parser};
use underlay_catalog::Retries;
use underlay_commit::Division;
use underlay_engine::{Http, Mirroring};
use underlay_store_s3::{Guard, Network, SystemLookup, network};
use underlay_wire::Limits;

use crate::Buckets;

fn engine() -> underlay_engine::Settings {
    underlay_engine::Settings::default()
}

fn positive() -> clap::builder::RangedU64ValueParser {
    value_parser!(u64).range(1..=1 << 40)
}

pub(crate) fn http_url(text: &str) -> Result<String, &'static str> {
    let url =
        text.parse::<axum::http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    url.map(|_| text.to_owned()).ok_or("expected a URL that starts with http:// or https://")
}

/// An alias, so that clap takes the list as one value.
type Networks = Vec<Network>;

fn networks(text: &str) -> Result<Networks, &'static str> {
    text.split(',').filter(|part| !part.trim().is_empty()).map(network).collect()
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// The operator's token, which may do anything anywhere
    #[arg(long, env = "UNDERLAY_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    pub admin_token: Option<String>,

    /// The key that signs the logs: a 32-byte seed in base64url
    #[arg(long, env = "UNDERLAY_SIGNING_KEY", value_name = "SEED", hide_env_values = true)]
    pub signing_key: Option<String>,

    /// The key that encrypts mirrors' credentials: 32 bytes in base64url. Without it there are no mirrors
    #[arg(long, env = "UNDERLAY_CREDENTIALS_KEY", value_name = "KEY", hide_env_values = true)]
    pub credentials_key: Option<String>,

    /// Loopback, private or link-local networks that mirrors may be in, such as 10.0.0.0/8,127.0.0.1
    #[arg(long, env = "UNDERLAY_MIRROR_NETWORKS", value_name = "LIST", default_value = "", hide_default_value = true, value_parser = networks)]
    pub mirror_networks: Networks,

    /// Divide a commit of more than this many changes into range jobs
    #[arg(long, env = "UNDERLAY_DIVIDE_ABOVE", value_name = "N", default_value_t = engine().division.above, value_parser = positive())]
    pub divide_above: u64,

    /// About how many changes each range job gets
    #[arg(long, env = "UNDERLAY_RANGE_CHANGES", value_name = "N", default_value_t = engine().division.per_range, value_parser = positive())]
    pub range_changes: u64,

    /// How many jobs a worker runs at once [default: a quarter of the cores, but at least two if there are two]
    #[arg(long, env = "UNDERLAY_JOBS", value_name = "N")]
    pub jobs: Option<NonZero<usize>>,

    /// The most bytes in a request of records or deletes, once inflated
    #[arg(long, env = "UNDERLAY_BATCH_BYTES", value_name = "BYTES", default_value_t = engine().limits.batch_bytes,
          value_parser = value_parser!(u64).range(1..=512 << 20))]
    pub batch_bytes: u64,

    /// The most lines in a request of records or deletes
    #[arg(long, env = "UNDERLAY_BATCH_LINES", value_name = "N", default_value_t = engine().limits.batch_lines, value_parser = positive())]
    pub batch_lines: u64,

    /// The largest file that is uploaded in steps
    #[arg(long, env = "UNDERLAY_LARGE_FILE_BYTES", value_name = "BYTES", default_value_t = engine().large_file_bytes,
          value_parser = value_parser!(u64).range(1..=78 << 30))]
    pub large_file_bytes: u64,

    /// The largest file that is uploaded in one request
    #[arg(long, env = "UNDERLAY_FILE_BYTES", value_name = "BYTES", default_value_t = engine().limits.file_bytes, value_parser = positive())]
    pub file_bytes: u64,

    /// The most sessions that one token may have open or committing
    #[arg(long, env = "UNDERLAY_OPEN_SESSIONS", value_name = "N", default_value_t = engine().limits.open_sessions, value_parser = positive())]
    pub open_sessions: u64,

    /// How long a session lasts without an upload
    #[arg(long, env = "UNDERLAY_SESSION_IDLE_SECONDS", value_name = "SECONDS",
          default_value_t = engine().limits.session_idle_seconds, value_parser = positive())]
    pub session_idle_seconds: u64,

    /// The memory that uploads in progress may hold; further ones wait
    #[arg(long, env = "UNDERLAY_UPLOAD_MEMORY_BYTES", value_name = "BYTES", default_value_t = engine().upload_memory, value_parser = positive())]
    pub upload_memory_bytes: u64,

    /// The memory for tree nodes that reads keep at hand
    #[arg(long, env = "UNDERLAY_CACHE_BYTES", value_name = "BYTES", default_value_t = engine().cache_bytes, value_parser = positive())]
    pub cache_bytes: u64,

    /// The requests a second that each API process takes from one token; 0 for no limit
    #[arg(long, env = "UNDERLAY_TOKEN_RATE", value_name = "N", default_value_t = engine().http.token_rate)]
    pub token_rate: u32,

    /// The same for one address, without a token
    #[arg(long, env = "UNDERLAY_ANONYMOUS_RATE", value_name = "N", default_value_t = engine().http.anonymous_rate)]
    pub anonymous_rate: u32,

    /// How many proxies in front of the API add to X-Forwarded-For
    #[arg(long, env = "UNDERLAY_TRUSTED_PROXIES", value_name = "N", default_value_t = engine().http.trusted_proxies)]
    pub trusted_proxies: usize,

    /// How long an upload waits for that memory before it is answered 503
    #[arg(long, env = "UNDERLAY_UPLOAD_WAIT_SECONDS", value_name = "SECONDS", default_value_t = engine().upload_wait.as_secs(),
          value_parser = value_parser!(u64).range(..=3600))]
    pub upload_wait_seconds: u64,

    /// Where clients reach the API, for the upload URLs, commands and citations that it gives out [default: by the Host header]
    #[arg(long, env = "UNDERLAY_PUBLIC_URL", value_name = "URL", value_parser = http_url)]
    pub public_url: Option<String>,

    /// How long a silent worker keeps its job
    #[arg(long, env = "UNDERLAY_LEASE_SECONDS", value_name = "SECONDS", default_value_t = Retries::default().lease.as_secs(),
          value_parser = value_parser!(u64).range(1..=3600))]
    pub lease_seconds: u64,

    /// How many times a job is tried before its commit fails
    #[arg(long, env = "UNDERLAY_JOB_TRIES", value_name = "N", default_value_t = Retries::default().max_tries, value_parser = positive())]
    pub job_tries: u64,

    /// After SIGTERM, how long requests and jobs get to finish; jobs are then handed back
    #[arg(long, env = "UNDERLAY_SHUTDOWN_SECONDS", value_name = "SECONDS", default_value_t = 20, value_parser = value_parser!(u64).range(..=86_400))]
    pub shutdown_seconds: u64,
}

/// The built-in defaults, whatever the environment says.
impl Default for Settings {
    fn default() -> Self {
        let command = Self::augment_args(clap::Command::new("defaults")).mut_args(|arg| arg.env(None));
        Self::from_arg_matches(&command.get_matches_from(["defaults"])).expect("no setting is required")
    }
}

impl Settings {
    pub(crate) fn engine(&self) -> underlay_engine::Settings {
        let Self { batch_bytes, batch_lines, file_bytes, open_sessions, session_idle_seconds, .. } = *self;
        underlay_engine::Settings {
            limits: Limits {
                batch_bytes,
                batch_lines,
                file_bytes,
                open_sessions,
                session_idle_seconds,
                ..engine().limits
            },
            division: Division { above: self.divide_above, per_range: self.range_changes },
            upload_memory: self.upload_memory_bytes,
            large_file_bytes: self.large_file_bytes,
            cache_bytes: self.cache_bytes,
            http: Http {
                token_rate: self.token_rate,
                anonymous_rate: self.anonymous_rate,
                trusted_proxies: self.trusted_proxies,
                public_url: self.public_url.clone(),
            },
            upload_wait: Duration::from_secs(self.upload_wait_seconds),
            ..engine()
        }
    }

    pub(crate) fn mirroring(&self) -> anyhow::Result<Mirroring> {
        let key = self.credentials_key.as_deref().filter(|key| !key.is_empty()).map(str::parse);
        Ok(Mirroring {
            key: key.transpose().context("UNDERLAY_CREDENTIALS_KEY is not valid")?,
            connector: Some(Arc::new(Buckets(Guard::new(self.mirror_networks.clone(), SystemLookup)))),
        })
    }

    pub(crate) fn catalog(&self) -> underlay_catalog::Options {
        let retries = Retries {
            lease: Duration::from_secs(self.lease_seconds),
            max_tries: self.job_tries,
            ..Retries::default()
        };
        underlay_catalog::Options { retries, ..Default::default() }
    }

    /// One job keeps about four cores busy. A second fills the gaps while the first waits on the store, but on
    /// one core it would only hold a job that another worker could be running.
    pub(crate) fn job_slots(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        self.jobs.map_or((cores / 4).max(2).min(cores), NonZero::get)
    }
}
