//! What an operator can tune.

use std::time::Duration;

use underlay_commit::Division;
use underlay_repository::read::Reader;
use underlay_wire::Limits;

use crate::Mirroring;

#[derive(Debug, Clone)]
pub struct Settings {
    pub limits: Limits,
    pub division: Division,
    /// Commits of up to this much work, in records handled, run inside the request.
    pub inline_work: u64,
    /// How long a commit request waits before it answers 202.
    pub commit_wait: Duration,
    /// What uploads in progress may hold together.
    pub upload_memory: u64,
    /// How long an upload waits for memory before it is told to come back.
    pub upload_wait: Duration,
    /// What the nodes kept for reads may hold.
    pub cache_bytes: u64,
    /// The largest file that is uploaded in steps.
    pub large_file_bytes: u64,
    /// Larger files than this are uploaded in parts of this size. Object stores need at least 5 MiB.
    pub part_bytes: u64,
    pub http: Http,
    pub mirroring: Mirroring,
}

#[derive(Debug, Clone)]
pub struct Http {
    /// Requests a second that each process takes from one token; zero for no limit.
    pub token_rate: u32,
    /// The same for one address, without a token.
    pub anonymous_rate: u32,
    /// How many proxies in front add to `X-Forwarded-For`.
    pub trusted_proxies: usize,
    /// Where clients reach the API, if their `Host` header does not say.
    pub public_url: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits {
                open_bytes: 8 << 20,
                batch_bytes: 32 << 20,
                batch_lines: 250_000,
                session_idle_seconds: 12 * 3600,
                open_sessions: 500,
                file_bytes: 1 << 30,
            },
            division: Division::default(),
            inline_work: 100_000,
            commit_wait: Duration::from_secs(25),
            upload_memory: 256 << 20,
            upload_wait: Duration::from_secs(20),
            cache_bytes: Reader::DEFAULT_CACHE_BYTES,
            large_file_bytes: 64 << 30,
            part_bytes: 64 << 20,
            mirroring: Mirroring::default(),
            http: Http { token_rate: 5000, anonymous_rate: 5000, trusted_proxies: 0, public_url: None },
        }
    }
}

impl Settings {
    pub(crate) fn session_idle(&self) -> Duration {
        Duration::from_secs(self.limits.session_idle_seconds)
    }
}
