//! The server commands. Embedded and scaled out run the same code; only the store and the database differ.

mod command;
mod data_dir;
mod keys;
mod metered;
mod mirrors;
mod restore;
mod scrape;
mod server;
mod services;
mod settings;
mod watching;

pub use command::{Command, stop_signal};
pub use keys::{KeyCommand, KeyReport};
pub use mirrors::Buckets;
pub use restore::Restore;
pub use server::{Roles, Server};
pub use settings::Settings;
