//! The server, in this process, through HTTP.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod commits;
mod costs;
mod embedded;
mod faults;
mod file_trees;
mod host;
mod hosting;
mod sessions;
mod uploads;
mod verifying;
