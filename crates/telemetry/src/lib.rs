//! Logs, traces and metrics.
//!
//! All of them say which route, kind of job or session id, and never which collection, record or token. Nothing is
//! measured for each record: the smallest unit is a request to the API or the store.

mod metrics;
mod output;
pub mod trace;

pub use metrics::{METRICS, Metrics};
pub use output::{LogFormat, Output};
