//! What the listings of sessions and jobs share.

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use serde::{Serialize, de::DeserializeOwned};

#[derive(Args)]
pub struct Page {
    /// How many to list, newest first
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..=1000))]
    pub limit: u64,
    /// How many of the newest to skip
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub offset: u64,
}

/// Parses a state from one of its names in JSON.
pub fn state<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

pub fn state_name(state: impl Serialize) -> String {
    serde_json::json!(state).as_str().unwrap_or_default().to_owned()
}

/// Puts a row of headings above the rows.
pub fn headed<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> impl Iterator<Item = [String; N]> {
    [headings.map(String::from)].into_iter().chain(rows)
}
