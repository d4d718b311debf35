//! The one place that knows there are two databases: connections, transactions and running a query.

mod reshaping;
mod value;

use std::{future::Future, time::Duration};

pub(crate) use reshaping::Reshaping;
use sqlx::{
    AssertSqlSafe, PgPool, Postgres, SqlSafeStr, Sqlite, SqlitePool, Transaction, pool::PoolConnection,
};
pub use value::Json;
pub(crate) use value::{Column, Param, Row, ToParam, text_columns};

use crate::{Catalog, Error, Result};

#[derive(Clone)]
pub(crate) enum Pools {
    Sqlite { writer: SqlitePool, readers: SqlitePool },
    Postgres(PgPool),
}

pub(crate) enum Link {
    SqliteRead(PoolConnection<Sqlite>),
    SqliteWrite(Transaction<'static, Sqlite>),
    PostgresRead(PoolConnection<Postgres>),
    PostgresWrite(Transaction<'static, Postgres>),
}

/// A connection for one operation. One opened with `write` is a transaction, undone unless committed.
pub(crate) struct Db<'a> {
    pub catalog: &'a Catalog,
    pub link: Link,
    operation: &'static str,
    /// Whether committing should wake idle workers.
    pub queued: bool,
}

pub(crate) type Params<'a> = &'a [&'a (dyn ToParam + Sync)];

pub(crate) async fn within<T>(timeout: Duration, future: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(timeout, future)
        .await
        .map_err(|_| Error::unavailable("it did not answer in time"))?
}

impl Catalog {
    pub(crate) async fn within_timeout<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        within(self.options.timeout, future).await
    }

    async fn link(&self, operation: &'static str, write: bool) -> Result<Db<'_>> {
        let link = self.within_timeout(async {
            if let Some(interceptor) = &self.options.interceptor {
                interceptor.before(operation).await?;
            }
            Ok(match (&self.pools, write) {
                (Pools::Sqlite { readers, .. }, false) => Link::SqliteRead(readers.acquire().await?),
                // A deferred transaction fails, rather than waits, when it turns from reading to writing.
                (Pools::Sqlite { writer, .. }, true) => {
                    Link::SqliteWrite(writer.begin_with("BEGIN IMMEDIATE").await?)
                }
                (Pools::Postgres(pool), false) => Link::PostgresRead(pool.acquire().await?),
                (Pools::Postgres(pool), true) => Link::PostgresWrite(pool.begin().await?),
            })
        });
        Ok(Db { catalog: self, link: link.await?, operation, queued: false })
    }

    pub(crate) async fn read(&self, operation: &'static str) -> Result<Db<'_>> {
        self.link(operation, false).await
    }

    pub(crate) async fn write(&self, operation: &'static str) -> Result<Db<'_>> {
        self.link(operation, true).await
    }

    /// A transaction of one statement.
    pub(crate) async fn write_one(
        &self,
        operation: &'static str,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Vec<Row>> {
        let mut db = self.write(operation).await?;
        let rows = db.all(sql, params).await?;
        db.commit().await.map(|()| rows)
    }
}

macro_rules! fetch {
    ($connection:expr, $sql:expr, $params:expr, $row:path) => {{
        let query = $params.iter().fold(sqlx::query($sql), |query, param| match param.to_param() {
            Param::Int(number) => query.bind(number),
            Param::Text(text) => query.bind(text),
        });
        query.fetch_all(&mut **$connection).await.map(|rows| rows.into_iter().map($row).collect())
    }};
}

impl Db<'_> {
    pub fn is_postgres(&self) -> bool {
        matches!(self.link, Link::PostgresRead(_) | Link::PostgresWrite(_))
    }

    /// A table of the strings in the JSON array `$2`, as the column `value`.
    pub fn listed(&self) -> &'static str {
        if self.is_postgres() { "json_array_elements_text($2::json)" } else { "json_each($2)" }
    }

    /// A table of the members of the JSON object `$2`, as the columns `key` and `value`.
    pub fn members(&self) -> &'static str {
        if self.is_postgres() { "json_each_text($2::json)" } else { "json_each($2)" }
    }

    /// `sql` is made of this crate's own text only. Everything else goes in `params`, as `$1`, `$2` and so on.
    pub async fn all(&mut self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        // SQLite would take a missing parameter as NULL.
        debug_assert!(!sql.contains(&format!("${}", params.len() + 1)), "too few parameters for {sql}");
        let sql = AssertSqlSafe(sql).into_sql_str();
        let rows = async {
            let rows: sqlx::Result<Vec<Row>> = match &mut self.link {
                Link::SqliteRead(connection) => fetch!(connection, sql, params, Row::Sqlite),
                Link::SqliteWrite(connection) => fetch!(connection, sql, params, Row::Sqlite),
                Link::PostgresRead(connection) => fetch!(connection, sql, params, Row::Postgres),
                Link::PostgresWrite(connection) => fetch!(connection, sql, params, Row::Postgres),
            };
            Ok(rows.inspect_err(|error| self.catalog.reshaping.watch_for(error))?)
        };
        self.catalog.within_timeout(rows).await
    }

    pub async fn run(&mut self, sql: &str, params: Params<'_>) -> Result<()> {
        self.all(sql, params).await.map(drop)
    }

    pub async fn optional(&mut self, sql: &str, params: Params<'_>) -> Result<Option<Row>> {
        Ok(self.all(sql, params).await?.pop())
    }

    pub async fn one(&mut self, sql: &str, params: Params<'_>) -> Result<Row> {
        self.optional(sql, params)
            .await?
            .ok_or_else(|| Error::corrupt(format!("no row for {}", self.operation)))
    }

    /// The column `value` of every row.
    pub async fn values<T: Column>(&mut self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        self.all(sql, params).await?.iter().map(|row| row.get("value")).collect()
    }

    pub async fn commit(self) -> Result<()> {
        let Self { catalog, link, operation, queued } = self;
        let commit = async {
            match link {
                Link::SqliteWrite(transaction) => transaction.commit().await?,
                Link::PostgresWrite(transaction) => transaction.commit().await?,
                Link::SqliteRead(_) | Link::PostgresRead(_) => {}
            }
            if queued {
                catalog.queued.send_replace(());
            }
            match &catalog.options.interceptor {
                Some(interceptor) => interceptor.after(operation).await,
                None => Ok(()),
            }
        };
        catalog.within_timeout(commit).await
    }
}
