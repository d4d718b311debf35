//! The `underlay` binary, run as a user would run it.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod admin;
mod copies;
mod habits;
mod inputs;
mod load;
mod processes;
mod proxy;
mod publisher;
mod reading;
mod resume;
mod safety;
mod shared;
mod tables;
