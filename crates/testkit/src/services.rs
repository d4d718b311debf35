//! PostgreSQL and MinIO, as `scripts/services` runs them.

use std::{collections::HashMap, net::SocketAddr, process::Command};

use aws_sdk_s3::config::{Credentials, Region};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;
use underlay_catalog::Catalog;
use underlay_store::{Patience, Store};
use underlay_store_s3::{S3, client_from_env};

pub struct Services {
    variables: HashMap<String, String>,
    /// The state of servers that are this value's own.
    private: Option<TempDir>,
}

fn script(state: &TempDir, arguments: &[&str]) -> std::process::Output {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/services"));
    script.args(arguments).env("UNDERLAY_SERVICES_DIR", state.path()).output().unwrap()
}

fn fresh_name() -> String {
    format!("test_{}", uuid::Uuid::new_v4().simple())
}

impl Services {
    /// The servers that all tests share.
    pub fn shared() -> Self {
        Self { variables: std::env::vars().collect(), private: None }
    }

    /// Servers for one test, which may kill them. They are stopped when this is dropped.
    pub fn private() -> Self {
        let mut services = Self { variables: HashMap::new(), private: Some(tempfile::tempdir().unwrap()) };
        services.run(&["start"]);
        let assignment = |line: &str| {
            line.strip_prefix("export ")?.split_once('=').map(|(name, value)| (name.into(), value.into()))
        };
        services.variables = services.run(&["env"]).lines().filter_map(assignment).collect();
        services
    }

    /// Runs the script on private servers: `["kill", "postgres"]`, `["start", "minio"]`.
    pub fn run(&self, arguments: &[&str]) -> String {
        let output =
            script(self.private.as_ref().expect("other tests are using the shared servers"), arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn get(&self, name: &str) -> &str {
        self.variables.get(&format!("UNDERLAY_TEST_{name}")).unwrap_or_else(|| {
            panic!("UNDERLAY_TEST_{name} is not set: run `scripts/services start` and `eval \"$(scripts/services env)\"`")
        })
    }

    /// The URL of a new database with no tables.
    pub async fn empty_database(&self) -> String {
        let name = fresh_name();
        self.administer(format!("CREATE DATABASE {name}")).await;
        format!("{}/{name}", self.get("DATABASE_URL").rsplit_once('/').unwrap().0)
    }

    pub async fn drop_database(&self, url: &str) {
        self.administer(format!("DROP DATABASE {} WITH (FORCE)", url.rsplit_once('/').unwrap().1)).await;
    }

    async fn administer(&self, sql: String) {
        let mut connection = PgConnection::connect(self.get("DATABASE_URL")).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    }

    /// The URL of a new, migrated database.
    pub async fn database(&self) -> String {
        let url = self.empty_database().await;
        Catalog::migrate_postgres(&url).await.unwrap();
        url
    }

    /// An `s3://` URL with nothing under it.
    pub fn store_url(&self) -> String {
        format!("s3://{}/{}", self.get("S3_BUCKET"), fresh_name())
    }

    pub fn minio(&self) -> SocketAddr {
        self.get("S3_ENDPOINT").trim_start_matches("http://").parse().unwrap()
    }

    /// The store at `url`, reached at `endpoint`: MinIO itself, or a gate in front of it.
    pub async fn store_at(&self, endpoint: SocketAddr, url: &str, patience: Patience) -> Store {
        let keys = Credentials::new(self.get("S3_ACCESS_KEY"), self.get("S3_SECRET_KEY"), None, None, "test");
        let client = client_from_env(|loader| {
            loader
                .credentials_provider(keys)
                .region(Region::new("us-east-1"))
                .endpoint_url(format!("http://{endpoint}"))
        });
        S3::connect(client.await, url.parse().unwrap(), patience).await.unwrap()
    }

    /// A new, empty store.
    pub async fn store(&self) -> Store {
        self.store_at(self.minio(), &self.store_url(), Patience::default()).await
    }

    /// The variables with which another process reaches MinIO at `endpoint`, and nothing else.
    pub fn aws_variables(&self, endpoint: SocketAddr) -> [(&'static str, String); 5] {
        [
            ("AWS_ENDPOINT_URL", format!("http://{endpoint}")),
            ("AWS_ACCESS_KEY_ID", self.get("S3_ACCESS_KEY").into()),
            ("AWS_SECRET_ACCESS_KEY", self.get("S3_SECRET_KEY").into()),
            ("AWS_REGION", "us-east-1".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ]
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        if let Some(state) = &self.private {
            script(state, &["stop"]);
        }
    }
}
