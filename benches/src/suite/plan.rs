//! Which operations to measure, in which cases.

use std::{collections::BTreeMap, path::PathBuf};

use clap::{Args, ValueEnum};

use super::axes::{Case, Mode, Operation, Shape, Via};

pub type Plan = BTreeMap<Case, Vec<Operation>>;

pub const MILLION: u64 = 1_000_000;
/// What the times at a million records are compared with.
pub const FEW: u64 = 10_000;
pub const SIZES: [u64; 3] = [FEW, MILLION, 10 * MILLION];
/// The pushes whose peak memory has a target.
pub const MEMORY: [(Shape, u64); 2] = [(Shape::Small, 5_500_000), (Shape::Large, 20_000)];

#[derive(Args)]
#[command(next_help_heading = "The suite")]
pub struct Selection {
    /// Numbers of records: multiples of 1,000, from 10,000 [default for `suite`: 10000]
    #[arg(long, value_delimiter = ',', value_parser = size)]
    sizes: Vec<u64>,
    /// [default for `suite`: small]
    #[arg(long, value_delimiter = ',')]
    shapes: Vec<Shape>,
    /// [default for `suite`: embedded]
    #[arg(long, value_delimiter = ',')]
    modes: Vec<Mode>,
    /// Interfaces and peers [default: all]
    #[arg(long, value_delimiter = ',')]
    via: Vec<Via>,
    /// [default: all]
    #[arg(long, value_delimiter = ',')]
    operations: Vec<Operation>,
    /// Run each case this many times, and keep the medians [default: 3 for `small` and `works`, embedded and up to
    /// their standard sizes; otherwise 1]
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: Option<u8>,
    /// A Python that has the peers [default: one made in the scratch folder]
    #[arg(long)]
    pub python: Option<PathBuf>,
}

fn size(text: &str) -> Result<u64, &'static str> {
    let is_usable = |size: &u64| *size >= FEW && size.is_multiple_of(1000);
    text.parse().ok().filter(is_usable).ok_or("not a multiple of 1000 that is at least 10000")
}

fn or<'a, T>(chosen: &'a [T], default: &'a [T]) -> &'a [T] {
    if chosen.is_empty() { default } else { chosen }
}

fn allows<T: PartialEq>(chosen: &[T], value: T) -> bool {
    chosen.is_empty() || chosen.contains(&value)
}

/// Every operation, through every interface and peer.
fn in_full(shapes: &[Shape], sizes: &[u64], modes: &[Mode]) -> Plan {
    let mut plan = Plan::new();
    for &shape in shapes {
        for &size in sizes {
            for &mode in modes {
                let vias =
                    Via::value_variants().iter().filter(|via| mode == Mode::Embedded || !via.is_peer());
                plan.extend(
                    vias.map(|&via| (Case { shape, size, mode, via }, Operation::value_variants().to_vec())),
                );
            }
        }
    }
    plan
}

impl Selection {
    pub fn plan(&self) -> Plan {
        in_full(
            or(&self.shapes, &[Shape::Small]),
            or(&self.sizes, &[FEW]),
            or(&self.modes, &[Mode::Embedded]),
        )
    }

    pub fn rounds(&self, case: Case) -> u8 {
        let is_quick = Shape::STANDARD.iter().any(|&(shape, size)| case.shape == shape && case.size <= size);
        self.rounds.unwrap_or(if is_quick && case.mode == Mode::Embedded { 3 } else { 1 })
    }

    /// Drops what the flags leave out, and what an interface does not have.
    pub fn narrow(&self, plan: &mut Plan) {
        plan.retain(|&Case { shape, size, mode, via }, operations| {
            operations.retain(|&one| allows(&self.operations, one) && via.offers(one, shape));
            let is_chosen =
                allows(&self.shapes, shape) && allows(&self.sizes, size) && allows(&self.modes, mode);
            is_chosen && allows(&self.via, via) && !operations.is_empty()
        });
    }
}

pub fn for_targets() -> Plan {
    use Operation::*;
    let mut plan = Plan::new();
    let mut add = |corpus, via, operations: &[Operation]| {
        plan.entry(Case::embedded(corpus, via)).or_default().extend(operations);
    };
    for corpus in Shape::STANDARD {
        add(corpus, Via::Http, &[Push, Update, Daily]);
        add(corpus, Via::Cli, &[Push, Sorted]);
        add(corpus, Via::Doltlite, &[Push, Sorted]);
    }
    for corpus in Shape::UNTUNED.map(|shape| (shape, MILLION)).into_iter().chain(MEMORY) {
        add(corpus, Via::Http, &[Push]);
    }
    for size in [FEW, MILLION] {
        add((Shape::Small, size), Via::Http, &[Commit, Page, Diff]);
    }
    add((Shape::Small, MILLION), Via::Http, &[ExportGz, Pack, Export]);
    plan
}

pub fn for_page() -> Plan {
    let mut plan = in_full(&[Shape::Small], &SIZES, Mode::value_variants());
    plan.extend(in_full(&Shape::UNTUNED, &[MILLION], &[Mode::Embedded]));
    plan.retain(|case, _| !case.via.is_peer());
    for (case, operations) in &mut plan {
        operations.retain(|operation| match operation {
            Operation::Push => true,
            // Thirty more updates would say no more than the one.
            Operation::Daily => false,
            // These differ from a push only in the client, and take minutes.
            Operation::Sorted | Operation::Csv if case.mode == Mode::Cluster && case.size > MILLION => false,
            _ => case.shape == Shape::Small || case.via == Via::Http,
        });
    }
    for (shape, size) in Shape::STANDARD {
        plan.extend(in_full(&[shape], &[size], &[Mode::Embedded]));
    }
    plan.extend(MEMORY.map(|corpus| (Case::embedded(corpus, Via::Http), vec![Operation::Push])));
    plan
}
