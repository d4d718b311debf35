//! What a load test does.

use clap::value_parser;
use serde::Serialize;
use underlay_protocol::Handle;

use crate::generate::{Generator, NATURAL_BYTES, Order};

/// The records of the collection that readers have from the start.
const FIRST_READ: u32 = 10_000;

#[derive(Clone, clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    /// How many pushes run at once, each into a new private collection
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..=10_000))]
    pub pushes: u32,
    /// The records in each
    #[arg(long, value_name = "M", default_value_t = 100_000, value_parser = value_parser!(u32).range(1..))]
    pub records: u32,
    /// The length of a record's line
    #[arg(long, value_name = "BYTES", default_value_t = 200,
          value_parser = value_parser!(u32).range(i64::from(NATURAL_BYTES)..=8_000_000))]
    pub record_bytes: u32,
    /// The order in which ids are sent
    #[arg(long, value_name = "ORDER", default_value = "scattered")]
    pub ids: Order,
    /// After each push, this many daily updates of it, one after another
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(..=1000))]
    pub days: u32,
    /// A daily update changes one record in this many, spread over all the ids
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    pub update_every: u32,
    /// Publishers that make one-record commits for as long as the pushes last
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(..=1000))]
    pub small_commits: u32,
    /// Readers that fetch and check random records for as long as the pushes last
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(..=1000))]
    pub readers: u32,
    /// The most lines in one upload; the server's limits and 8 MiB also apply
    #[arg(long, value_name = "N", default_value_t = 50_000, value_parser = value_parser!(u32).range(1..))]
    pub batch_lines: u32,
    /// Whose the collections are; the token must be able to create them
    #[arg(long, value_name = "HANDLE", default_value = "load")]
    pub owner: Handle,
    /// Decides the records. A store keeps equal records once, so a repeat adds little to it [default: random]
    #[arg(long, value_name = "N", default_value_t = fastrand::u32(..), hide_default_value = true)]
    pub seed: u32,
}

/// What a collection is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Push,
    Small,
    Read,
}

impl Workload {
    /// Each collection's role, the end of its slug, and its records.
    pub fn collections(&self) -> Vec<(Role, String, Generator)> {
        let groups = [
            (Role::Push, "push", self.pushes, self.records),
            (Role::Small, "small", self.small_commits, 1),
            (Role::Read, "read", self.readers.min(1), self.records.min(FIRST_READ)),
        ];
        let mut seeds = fastrand::Rng::with_seed(self.seed.into());
        let mut all = Vec::new();
        for (role, name, count, records) in groups {
            for number in 1..=count {
                let (line_bytes, revise_every) = (self.record_bytes, self.update_every);
                all.push((
                    role,
                    format!("{name}-{number}"),
                    Generator { seed: seeds.u32(..), records, line_bytes, revise_every },
                ));
            }
        }
        all
    }
}
