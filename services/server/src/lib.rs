//! The server commands. Embedded and scaled out run the same code; only the store and the database differ.

mod command;
mod data_dir;
mod metered;
mod scrape;
mod server;
mod services;
mod settings;
mod watching;

pub use command::{Command, stop_signal};
pub use server::{Roles, Server};
pub use settings::Settings;
