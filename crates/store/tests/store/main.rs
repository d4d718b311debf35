//! The stores.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod contract;
mod folder;
mod patience;
