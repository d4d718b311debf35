//! The proof by testing: however a commit is cut, it stores what the serial build does, and that is what a
//! naive builder expects.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod bodies;
mod exhaustive;
mod joints;
mod naive;
mod planning;
mod random;
mod runs;
mod world;
