//! Stores, clocks and fixtures for tests.

#![allow(clippy::unwrap_used, reason = "a test helper fails by panicking")]

pub mod counting;
pub mod records;
