//! The server commands. Embedded and scaled out run the same code; only the store and the database differ.

mod command;
mod data_dir;
mod server;
mod services;
mod settings;

pub use command::Command;
pub use server::{Roles, Server};
pub use settings::Settings;
