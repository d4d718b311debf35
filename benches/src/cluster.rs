//! A private PostgreSQL and MinIO, and API and worker processes on them.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::{Bench, process::Process, proxy::Proxy};

/// The services stop when it is dropped.
pub struct Cluster {
    binary: PathBuf,
    state: TempDir,
    env: Vec<(&'static str, String)>,
    pub proxy: Arc<Proxy>,
    /// MinIO itself, without the proxy.
    pub endpoint: String,
    pub bucket: String,
}

fn services(state: &Path, verb: &str) -> Result<String> {
    let output = Command::new("scripts/services")
        .arg(verb)
        .env("UNDERLAY_SERVICES_DIR", state.join("services"))
        .output()?;
    ensure!(output.status.success(), "scripts/services {verb}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

impl Cluster {
    /// The store is MinIO behind the proxy, unless a folder is given.
    pub fn start(bench: &Bench, folder: Option<&Path>) -> Result<Self> {
        // PostgreSQL may run as another user, who must be able to reach its folder.
        let state = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .tempdir()?;
        services(state.path(), "start")?;
        let printed = services(state.path(), "env")?;
        let given: HashMap<_, _> = printed
            .lines()
            .filter_map(|line| line.strip_prefix("export UNDERLAY_TEST_")?.split_once('='))
            .collect();
        let get = |name| {
            given
                .get(name)
                .map(|value| value.to_string())
                .with_context(|| format!("scripts/services gave no {name}"))
        };
        let (endpoint, bucket) = (get("S3_ENDPOINT")?, get("S3_BUCKET")?);
        let (proxy, addr) = Proxy::start(endpoint.replace("http://", ""))?;
        let store =
            folder.map_or(format!("s3://{bucket}/bench"), |folder| format!("file://{}", folder.display()));
        let env = vec![
            ("UNDERLAY_DATABASE_URL", get("DATABASE_URL")?),
            ("UNDERLAY_STORE_URL", store),
            ("UNDERLAY_SIGNING_KEY", "A".repeat(43)),
            ("UNDERLAY_CREDENTIALS_KEY", "A".repeat(43)),
            ("AWS_ENDPOINT_URL", format!("http://{addr}")),
            ("AWS_ACCESS_KEY_ID", get("S3_ACCESS_KEY")?),
            ("AWS_SECRET_ACCESS_KEY", get("S3_SECRET_KEY")?),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ];
        let cluster = Self { binary: bench.binary(), state, env, proxy, endpoint, bucket };
        ensure!(
            cluster.command(Command::new(&cluster.binary), "migrate").output()?.status.success(),
            "the migration failed"
        );
        Ok(cluster)
    }

    fn command(&self, mut program: Command, verb: &str) -> Command {
        program.arg(verb).envs(self.env.iter().cloned());
        program
    }

    /// The value of a variable that its processes get.
    pub fn variable(&self, name: &str) -> Result<&str> {
        Ok(&self.env.iter().find(|(known, _)| *known == name).with_context(|| format!("no {name}"))?.1)
    }

    /// Where MinIO keeps the repository.
    pub fn repository(&self) -> PathBuf {
        self.state.path().join("services/minio/data").join(&self.bucket).join("bench")
    }

    /// Like `spawn`, but the process talks to MinIO directly.
    pub fn spawn_direct(&self, role: &str) -> Result<Process> {
        Process::start(self.command(Command::new(&self.binary), role).env("AWS_ENDPOINT_URL", &self.endpoint))
    }

    /// `role` is `api` or `worker`.
    pub fn spawn(&self, role: &str) -> Result<Process> {
        Process::start(&mut self.command(Command::new(&self.binary), role))
    }

    pub fn spawn_worker_on_core(&self, core: usize) -> Result<Process> {
        let mut pinned = Command::new("taskset");
        pinned.args(["-c", &core.to_string()]).arg(&self.binary);
        Process::start(&mut self.command(pinned, "worker"))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Err(error) = services(self.state.path(), "stop") {
            eprintln!("{error}");
        }
    }
}
