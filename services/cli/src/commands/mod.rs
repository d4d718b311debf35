//! The subcommands: each has its arguments and a `run`.

mod changes;
pub mod clone;
pub mod commit;
pub mod demo;
pub mod diff;
pub mod export;
pub mod import;
mod input;
pub mod load;
pub mod login;
mod outcome;
pub mod push;
pub mod read;
pub mod ready;
pub mod restore;
pub mod schema;
pub mod verify;
