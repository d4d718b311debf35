//! A fresh catalog with a clock that the test moves, and the steps that most tests take.

use std::{sync::Arc, time::Duration};

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};
use underlay_catalog::{
    Accepted, Catalog, Collection, FanIn, Job, JobId, Json, Lease, NewCollection, NewSession, NewUpload,
    Options, Retries, Session,
};
use underlay_protocol::{Salt, Visibility};
use underlay_testkit::{clock::ManualClock, services::Services};
use underlay_wire::{ErrorBody, SessionId};

pub const IDLE: Duration = Duration::from_secs(600);
pub const RETRIES: Retries = Retries {
    lease: Duration::from_secs(15),
    max_tries: 3,
    backoff: Duration::from_secs(20),
    grace: Duration::from_secs(1200),
};

enum Database {
    Sqlite(TempDir),
    Postgres(String),
}

pub struct World {
    pub catalog: Catalog,
    pub clock: Arc<ManualClock>,
    database: Database,
}

impl std::ops::Deref for World {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.catalog
    }
}

pub fn failure(cause: &str) -> ErrorBody {
    ErrorBody { error: cause.into(), status_code: 503, ..ErrorBody::default() }
}

pub fn new_session(collection: &Collection) -> NewSession {
    NewSession {
        collection: collection.info.id,
        actor: "actor".into(),
        base_seq: collection.head_seq,
        spec: Json::of(&"spec"),
        idle: IDLE,
        limit: 100,
    }
}

impl World {
    async fn new(database: Database) -> Self {
        let clock = ManualClock::new();
        let fan_in = FanIn { width: 2, threshold: 4 };
        let options = Options { clock: clock.clone(), retries: RETRIES, fan_in, ..Options::default() };
        let catalog = match &database {
            Database::Sqlite(dir) => Catalog::open_sqlite(&dir.path().join("catalog"), options).await,
            Database::Postgres(url) => Catalog::connect_postgres(url, options).await,
        };
        Self { catalog: catalog.unwrap(), clock, database }
    }

    pub async fn sqlite() -> Self {
        Self::new(Database::Sqlite(tempfile::tempdir().unwrap())).await
    }

    pub async fn postgres() -> Self {
        Self::new(Database::Postgres(Services::shared().database().await)).await
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.database, Database::Postgres(_))
    }

    pub fn url(&self) -> &str {
        let Database::Postgres(url) = &self.database else { panic!("SQLite has no URL") };
        url
    }

    /// Runs SQL behind the catalog's back, and returns the first column, which must be a 64-bit number.
    /// `{apalis}` stands for the queue's schema.
    pub async fn sql(&self, sql: &str) -> Vec<i64> {
        macro_rules! run {
            ($connection:ty, $url:expr, $schema:literal) => {{
                let mut connection = <$connection>::connect($url).await.unwrap();
                let query = sqlx::query_scalar(AssertSqlSafe(sql.replace("{apalis}", $schema)));
                query.fetch_all(&mut connection).await.unwrap()
            }};
        }
        match &self.database {
            Database::Sqlite(dir) => {
                run!(SqliteConnection, dir.path().join("catalog").to_str().unwrap(), "main")
            }
            Database::Postgres(url) => run!(PgConnection, url, "apalis"),
        }
    }

    pub async fn collection_of(&self, owner: &str) -> Collection {
        let new = NewCollection {
            owner: owner.parse().unwrap(),
            slug: format!("c{}", uuid::Uuid::new_v4().simple()).parse().unwrap(),
            name: "name".into(),
            description: None,
            visibility: Visibility::Private,
            salt: Salt([1; 32]),
        };
        self.create_collection(&new).await.unwrap().unwrap()
    }

    pub async fn open_in(&self, collection: &Collection) -> SessionId {
        self.open_session(&new_session(collection)).await.unwrap().unwrap().id
    }

    /// A session in a new collection.
    pub async fn open(&self) -> SessionId {
        self.open_in(&self.collection_of("lab").await).await
    }

    pub async fn get(&self, session: SessionId) -> Session {
        self.session(session).await.unwrap().unwrap()
    }

    /// Ten lines, whose run and fingerprint are `run`.
    pub async fn upload(&self, session: SessionId, run: &str, key: Option<&str>) -> Accepted {
        let key = key.map(|key| (key, run));
        let upload =
            NewUpload { session, run: Json::of(&run), lines: 10, bytes: 100, records: true, key, idle: IDLE };
        self.accept_upload(&upload).await.unwrap()
    }

    pub async fn run_names(&self, session: SessionId) -> Vec<String> {
        self.runs(session, 0..u64::MAX).await.unwrap().iter().map(|run| run.parse().unwrap()).collect()
    }

    /// Starts a commit, and holds its plan.
    pub async fn begin(&self, session: SessionId) -> Lease {
        self.begin_commit(session, Some("first")).await.unwrap().unwrap()
    }

    /// Starts a commit in a new collection of `owner`, and divides it into this many ranges.
    pub async fn divided(&self, owner: &str, ranges: usize) -> SessionId {
        let session = self.open_in(&self.collection_of(owner).await).await;
        self.divide(&self.begin(session).await, vec![Json::of(&"range"); ranges]).await.unwrap();
        session
    }

    /// The jobs of the session's latest commit.
    pub async fn jobs(&self, session: SessionId) -> Vec<Job> {
        self.commit_jobs(session, self.get(session).await.attempt).await.unwrap()
    }

    pub async fn take(&self, job: JobId) -> Lease {
        self.claim(job, "second").await.unwrap().unwrap()
    }

    /// One slot of a worker, until it is dropped.
    pub fn slot(&self) -> Slot {
        let (sender, deliveries) = mpsc::unbounded_channel();
        let (catalog, mut task) = (self.catalog.clone(), JoinSet::new());
        let handle = move |job| {
            let (busy, done) = oneshot::channel();
            let _ = sender.send((job, busy));
            async { drop(done.await) }
        };
        task.spawn(async move { catalog.deliver_jobs(underlay_catalog::Lane::Commits, handle).await });
        Slot { deliveries, busy: None, _task: task }
    }
}

pub struct Slot {
    deliveries: mpsc::UnboundedReceiver<(JobId, oneshot::Sender<()>)>,
    busy: Option<oneshot::Sender<()>>,
    _task: JoinSet<()>,
}

impl Slot {
    /// The next delivery. The slot is busy with it until this is called again.
    pub async fn next(&mut self) -> JobId {
        self.busy = None;
        let delivery = tokio::time::timeout(Duration::from_secs(120), self.deliveries.recv());
        let (job, busy) = delivery.await.expect("a job is delivered").unwrap();
        self.busy = Some(busy);
        job
    }
}
