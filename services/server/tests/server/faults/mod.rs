//! Pushes that meet faults, in a server that is restarted whenever it crashes.

mod collector;
mod full_disk;
mod outage;
mod power_cut;
mod process;
mod scenario;
mod seeded;
