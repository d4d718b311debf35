//! The handlers.

pub mod collections;
pub mod files;
pub mod health;
pub mod push;
pub mod records;
pub mod versions;
