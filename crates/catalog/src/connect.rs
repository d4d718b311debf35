//! Opening and migrating each kind of database.

use std::{path::Path, sync::Arc, time::Duration};

use apalis_postgres::PostgresStorage;
use apalis_sqlite::SqliteStorage;
use sqlx::{
    Connection, PgConnection,
    migrate::Migrator,
    postgres::{PgConnectOptions, PgPoolOptions},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{
    Catalog, Error, Options, Result,
    sql::{Pools, Reshaping, within},
};

/// The queue's migrations use the default table.
const MIGRATIONS_TABLE: &str = "underlay_migrations";
/// A connection that answered this recently is not tested first, which spares a busy process a round trip each time.
const TRUSTED_IDLE: Duration = Duration::from_millis(250);

fn ours(mut migrator: Migrator) -> Migrator {
    migrator.dangerous_set_table_name(MIGRATIONS_TABLE);
    migrator
}

fn postgres_migrations() -> Migrator {
    ours(sqlx::migrate!("../../migrations/postgres"))
}

async fn connect(server: &PgConnectOptions, timeout: Duration) -> Result<PgConnection> {
    within(timeout, async { Ok(PgConnection::connect_with(server).await?) }).await
}

impl Catalog {
    fn new(pools: Pools, options: Options) -> Self {
        let queued = tokio::sync::watch::Sender::new(());
        Self { pools, options: Arc::new(options), queued, reshaping: Reshaping::default() }
    }

    /// Opens a SQLite file, creating and migrating it as needed.
    pub async fn open_sqlite(path: &Path, options: Options) -> Result<Self> {
        let file = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // Anything less can lose the last transactions in a power cut, after they were acknowledged.
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(options.timeout);
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .acquire_timeout(options.timeout)
                .test_before_acquire(false)
        };
        // SQLite has one writer at a time. Queueing for one connection is fairer than its busy loop.
        let writer = pool(1).idle_timeout(None).max_lifetime(None).connect_with(file.clone()).await?;
        // Not the queue's own `setup`, which would turn syncing off.
        SqliteStorage::migrations().run(&writer).await.map_err(Error::unavailable)?;
        ours(sqlx::migrate!("../../migrations/sqlite")).run(&writer).await.map_err(Error::unavailable)?;
        let readers = pool(4).connect_lazy_with(file.read_only(true));
        Ok(Self::new(Pools::Sqlite { writer, readers }, options))
    }

    /// Brings a PostgreSQL database up to this release. It is safe to run twice, and beside older replicas.
    pub async fn migrate_postgres(url: &str) -> Result<()> {
        let mut connection = connect(&url.parse()?, Options::default().timeout).await?;
        for mut migrations in [PostgresStorage::migrations(), postgres_migrations()] {
            // A newer release may have been here first.
            migrations.set_ignore_missing(true).run(&mut connection).await.map_err(Error::unavailable)?;
        }
        Ok(connection.close().await?)
    }

    /// Connects to a PostgreSQL database that `migrate_postgres` has prepared.
    pub async fn connect_postgres(url: &str, options: Options) -> Result<Self> {
        let limit = options.timeout.as_millis();
        // A process that is paused inside a transaction must not keep its row locks.
        let limits = [("statement_timeout", limit), ("idle_in_transaction_session_timeout", limit / 2)];
        let server = url.parse::<PgConnectOptions>()?.application_name("underlay").options(limits);
        // A pool would retry quietly and then report only a timeout.
        let mut first = connect(&server, options.timeout).await?;
        let applied = sqlx::query_scalar::<_, Option<i64>>(
            "SELECT MAX(version) FROM underlay_migrations WHERE success",
        );
        let applied = match applied.fetch_one(&mut first).await {
            Err(sqlx::Error::Database(cause)) if cause.code().as_deref() == Some("42P01") => None,
            other => other?,
        };
        if applied < postgres_migrations().iter().map(|migration| migration.version).max() {
            return Err(Error::NotMigrated);
        }
        let reshaping = Reshaping::default();
        let watched = reshaping.clone();
        let pool = PgPoolOptions::new()
            .max_connections(options.connections)
            .acquire_timeout(options.timeout)
            .test_before_acquire(false)
            .before_acquire(move |connection, history| {
                let is_current = watched.spares(history.age);
                Box::pin(async move {
                    if is_current && history.idle_for > TRUSTED_IDLE {
                        connection.ping().await?;
                    }
                    Ok(is_current)
                })
            });
        Ok(Self { reshaping, ..Self::new(Pools::Postgres(pool.connect_lazy_with(server)), options) })
    }

    pub async fn ping(&self) -> Result<()> {
        self.read("ping").await?.all("SELECT 1", &[]).await.map(drop)
    }

    pub async fn close(&self) {
        match &self.pools {
            Pools::Postgres(pool) => pool.close().await,
            Pools::Sqlite { writer, readers } => {
                readers.close().await;
                writer.close().await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn sqlite_syncs_every_transaction() {
        let dir = tempfile::tempdir().unwrap();
        let catalog = Catalog::open_sqlite(&dir.path().join("catalog"), Options::default()).await.unwrap();
        let row = catalog.write("test").await.unwrap().one("PRAGMA synchronous", &[]).await.unwrap();
        assert_eq!(row.get::<u64>("synchronous").unwrap(), 2);
    }
}
