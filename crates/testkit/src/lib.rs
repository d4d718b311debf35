//! Stores, clocks and fixtures for tests.

#![allow(clippy::unwrap_used, reason = "a test helper fails by panicking")]

pub mod audit;
#[cfg(feature = "servers")]
pub mod clock;
pub mod counting;
pub mod disk;
#[cfg(feature = "servers")]
pub mod faults;
pub mod gate;
#[cfg(feature = "servers")]
pub mod http;
pub mod records;
#[cfg(feature = "servers")]
pub mod services;
pub mod wait;
