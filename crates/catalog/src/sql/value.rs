//! Values going into and out of queries. Columns are only ever integers or text.

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Row as _, postgres::PgRow, sqlite::SqliteRow};
use underlay_protocol::{
    CollectionId, CollectionSlug, FileHash, Handle, Salt, Semver, Timestamp, VersionHash,
};
use underlay_wire::SessionId;

use crate::{Error, Result};

/// A null has a type too, because PostgreSQL asks for one.
pub(crate) enum Param {
    Int(Option<i64>),
    Text(Option<String>),
}

pub(crate) trait ToParam {
    fn to_param(&self) -> Param;
}

pub(crate) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn get<T: Column>(&self, name: &str) -> Result<T> {
        T::read(self, name)?.ok_or_else(|| Error::corrupt(format!("{name} is null")))
    }

    pub fn optional<T: Column>(&self, name: &str) -> Result<Option<T>> {
        T::read(self, name)
    }
}

/// A type that a column holds.
pub(crate) trait Column: Sized {
    fn read(row: &Row, name: &str) -> Result<Option<Self>>;
    fn write(value: Option<&Self>) -> Param;
}

impl<T: Column> ToParam for T {
    fn to_param(&self) -> Param {
        T::write(Some(self))
    }
}

impl<T: Column> ToParam for Option<T> {
    fn to_param(&self) -> Param {
        T::write(self.as_ref())
    }
}

impl ToParam for &str {
    fn to_param(&self) -> Param {
        Param::Text(Some((*self).to_owned()))
    }
}

impl ToParam for Option<&str> {
    fn to_param(&self) -> Param {
        Param::Text(self.map(str::to_owned))
    }
}

macro_rules! base_column {
    ($type:ty, $param:path) => {
        impl Column for $type {
            fn read(row: &Row, name: &str) -> Result<Option<Self>> {
                Ok(match row {
                    Row::Sqlite(row) => row.try_get(name)?,
                    Row::Postgres(row) => row.try_get(name)?,
                })
            }

            fn write(value: Option<&Self>) -> Param {
                $param(value.cloned())
            }
        }
    };
}

base_column!(i64, Param::Int);
base_column!(String, Param::Text);

macro_rules! int_column {
    ($type:ty, $read:expr, $write:expr) => {
        impl Column for $type {
            fn read(row: &Row, name: &str) -> Result<Option<Self>> {
                Ok(i64::read(row, name)?.map($read))
            }

            fn write(value: Option<&Self>) -> Param {
                Param::Int(value.copied().map($write))
            }
        }
    };
}

int_column!(u64, |number| number.max(0) as u64, |number| i64::try_from(number).unwrap_or(i64::MAX));
int_column!(bool, |number| number != 0, i64::from);
int_column!(Timestamp, Timestamp::from_millis, Timestamp::millis);

/// Stores types as the strings that serde gives them.
macro_rules! text_columns {
    ($($type:ty),*) => {$(
        impl $crate::sql::Column for $type {
            fn read(row: &$crate::sql::Row, name: &str) -> $crate::Result<Option<Self>> {
                let parse = |text: String| serde_json::from_value(text.into()).map_err($crate::Error::corrupt);
                row.optional(name)?.map(parse).transpose()
            }

            fn write(value: Option<&Self>) -> $crate::sql::Param {
                $crate::sql::Param::Text(value.and_then(|value| serde_json::json!(value).as_str().map(str::to_owned)))
            }
        }
    )*};
}
pub(crate) use text_columns;

text_columns!(CollectionId, CollectionSlug, FileHash, Handle, Salt, Semver, SessionId, VersionHash);

/// JSON text, for values whose type the catalog need not know.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Json(String);

impl Json {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_string(value).expect("catalog values are plain data"))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0).map_err(Error::corrupt)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Column for Json {
    fn read(row: &Row, name: &str) -> Result<Option<Self>> {
        Ok(String::read(row, name)?.map(Self))
    }

    fn write(value: Option<&Self>) -> Param {
        String::write(value.map(|json| &json.0))
    }
}
