//! The web pages.

mod browser;
mod browsing;
mod markup;
mod sign_in;
pub mod visitor;
mod webdriver;
