//! Two APIs and two workers on PostgreSQL and MinIO, each reaching MinIO through a gate of its own.

use std::process::Command;

use underlay_store::Store;
use underlay_testkit::{gate::Gate, http::Client, services::Services, wait::eventually};

use super::{
    process::{Process, underlay},
    workload::{stage, start_commit},
};

pub struct Member {
    pub process: Process,
    pub gate: Gate,
}

/// What the members share.
pub struct Backing {
    pub database: String,
    pub store_url: String,
    pub store: Store,
    pub services: Services,
}

impl Backing {
    pub async fn new(services: Services) -> Self {
        let (database, store_url) = (services.empty_database().await, services.store_url());
        let migrated = underlay("migrate").env("UNDERLAY_DATABASE_URL", &database).output().unwrap();
        assert!(migrated.status.success(), "{migrated:?}");
        let store = services.store_at(services.minio(), &store_url, Default::default()).await;
        Self { database, store_url, store, services }
    }

    pub fn command(&self, role: &str, gate: &Gate) -> Command {
        let mut command = underlay(role);
        command.envs(self.services.aws_variables(gate.addr())).envs([
            ("UNDERLAY_DATABASE_URL", &*self.database),
            ("UNDERLAY_STORE_URL", &self.store_url),
            ("UNDERLAY_SIGNING_KEY", &"A".repeat(43)),
            ("UNDERLAY_LEASE_SECONDS", "3"),
            ("UNDERLAY_JOBS", "1"),
        ]);
        command
    }

    pub async fn member(&self, role: &str, settings: &[(&str, &str)]) -> Member {
        let gate = Gate::before(self.services.minio()).await;
        Member {
            process: Process::start(self.command(role, &gate).envs(settings.iter().copied())).await,
            gate,
        }
    }
}

pub struct Cluster {
    pub apis: [Member; 2],
    pub workers: [Member; 2],
    pub backing: Backing,
    /// A session with every batch uploaded, through both APIs.
    pub session: String,
}

impl Cluster {
    pub async fn start(services: Services, settings: &[(&str, &str)]) -> Self {
        let backing = Backing::new(services).await;
        let member = |role| backing.member(role, settings);
        let (a, b, c, d) = tokio::join!(member("api"), member("api"), member("worker"), member("worker"));
        let session = stage(&[&a.process.client, &b.process.client]).await;
        Self { apis: [a, b], workers: [c, d], backing, session }
    }

    pub fn client(&self) -> &Client {
        &self.apis[1].process.client
    }

    /// Starts the commit, and returns the first worker that comes to such a request. Both go on holding them.
    pub async fn commit_until(&self, method: &'static str, url_part: &'static str) -> usize {
        self.workers.iter().for_each(|worker| worker.gate.hold(method, url_part));
        start_commit(self.client(), &self.session).await;
        let held = async || self.workers.iter().position(|worker| worker.gate.held() > 0);
        eventually("a worker comes to the gate", held).await
    }

    pub async fn assert_committed(&self) -> serde_json::Value {
        super::workload::assert_committed(self.client(), &self.session, &self.backing.store).await
    }
}
