//! Every operation, as users call it, beside the peers.

pub mod axes;
mod cli;
pub mod host;
mod http;
mod ours;
mod peers;
pub mod plan;
pub mod results;
pub mod workload;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use clap::ValueEnum;

pub use self::plan::Selection;
use self::{
    axes::{Case, Operation},
    ours::Ours,
    peers::Peer,
    plan::Plan,
    results::{Figures, Results, Row},
    workload::Workload,
};
use crate::Bench;

enum Subject<'a> {
    Ours(Box<Ours<'a>>),
    Peer(Peer),
}

/// The wanted operations and those that they need, in one list for each fresh server.
fn sequences(case: Case, wanted: &[Operation]) -> Vec<Vec<Operation>> {
    let (alone, together): (Vec<_>, Vec<_>) =
        wanted.iter().partition(|one| one.is_first_push() && **one != Operation::Push);
    let complete = |group: &[Operation]| {
        let is_run = |one: &Operation| {
            case.via.offers(*one, case.shape)
                && group.iter().any(|wanted| wanted == one || wanted.needs(*one))
        };
        Operation::value_variants().iter().copied().filter(is_run).collect()
    };
    [&together[..]]
        .into_iter()
        .chain(alone.chunks(1))
        .filter(|group| !group.is_empty())
        .map(complete)
        .collect()
}

/// One round of a case. Returns each operation's figures, and the bytes that a call of it changes.
async fn round(
    bench: &Bench,
    workload: &Workload,
    case: Case,
    wanted: &[Operation],
) -> Result<Vec<(Operation, f64, Figures)>> {
    let mut measured = Vec::new();
    for sequence in sequences(case, wanted) {
        let mut subject = match case.via.is_peer() {
            true => Subject::Peer(Peer::start(bench, case.via)?),
            false => Subject::Ours(Box::new(Ours::start(bench, workload, case).await?)),
        };
        for operation in sequence {
            let name = format!("{} {}, {}, {}: {operation}", case.shape, case.size, case.mode, case.via);
            let steps = workload.steps(operation)?;
            let figures = match &mut subject {
                Subject::Ours(ours) => ours.measure(operation, &steps).await,
                Subject::Peer(peer) => peer.measure(operation, &steps),
            };
            let figures = figures.with_context(|| name.clone())?;
            eprintln!("{name} took {:.4} s", figures.seconds);
            let changed = steps.iter().map(|step| step.bytes as f64).sum::<f64>() / steps.len() as f64;
            measured.extend(wanted.contains(&operation).then_some((operation, changed, figures)));
        }
    }
    Ok(measured)
}

pub async fn run(bench: &Bench, mut plan: Plan) -> Result<()> {
    bench.selection.narrow(&mut plan);
    let (plan, mut new) = (Vec::from_iter(plan), Results::default());
    for cases in plan.chunk_by(|(one, _), (other, _)| (one.shape, one.size) == (other.shape, other.size)) {
        let workload = Workload::new(bench, cases[0].0.shape, cases[0].0.size)?;
        let (g, mut rounds) = (workload.corpus.gzip_cpu()?, BTreeMap::<_, Vec<_>>::new());
        // Each round takes every case in turn, so that a change in the machine's load falls on all alike.
        let turns =
            (0..u8::MAX).flat_map(|turn| cases.iter().map(move |(case, wanted)| (turn, case, wanted)));
        for (turn, case, wanted) in turns.filter(|(turn, case, _)| *turn < bench.selection.rounds(**case)) {
            // The daily updates are thirty rounds already.
            let wanted =
                Vec::from_iter(wanted.iter().copied().filter(|&one| turn == 0 || one != Operation::Daily));
            for (operation, changed, figures) in round(bench, &workload, *case, &wanted).await? {
                let so_far = rounds.entry((*case, operation)).or_default();
                so_far.push(figures);
                new.put(Row { case: *case, operation, g, changed, figures: Figures::median(so_far) });
            }
            bench.output.save(&new)?;
        }
    }
    bench.output.report_run(&new)
}
