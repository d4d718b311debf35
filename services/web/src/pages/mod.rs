//! One module for each page: its query, its engine calls and its template.

mod columns;
pub mod diff;
pub mod files;
pub mod home;
pub mod jobs;
mod mirrors;
pub mod operations;
pub mod overview;
pub mod push;
pub mod pushes;
pub mod record;
pub mod records;
pub mod refusal;
pub mod schemas;
pub mod sign_in;
mod types;
pub mod versions;
