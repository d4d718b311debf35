//! Measures one operation after another on one server, and checks what each did.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{
    axes::{Case, Operation, Shape, Via},
    cli,
    host::Host,
    http,
    results::{Figures, median},
    workload::{Step, Workload},
};
use crate::{
    Bench,
    corpus::{SMALL_1_000_000, SMALL_5_500_000},
    process::Usage,
};

pub struct Ours<'a> {
    bench: &'a Bench,
    workload: &'a Workload,
    via: Via,
    host: Host,
    /// The version before the one-record commits, and then each of theirs.
    versions: Vec<String>,
}

impl<'a> Ours<'a> {
    pub async fn start(bench: &'a Bench, workload: &'a Workload, case: Case) -> Result<Self> {
        Ok(Self {
            bench,
            workload,
            via: case.via,
            host: Host::start(bench, case.mode).await?,
            versions: Vec::new(),
        })
    }

    async fn call(&mut self, operation: Operation, step: &Step) -> Result<Usage> {
        let versions = [0, 1].map(|next| self.versions.get(step.turn + next).map_or("", String::as_str));
        let started = Instant::now();
        let answer = match (operation, self.via) {
            (Operation::Upload, _) => self.host.upload_files(self.workload.size).await?.into(),
            (_, Via::Http) => {
                http::call(&self.host.collection, self.workload, operation, step, versions[1]).await?
            }
            _ => return cli::call(self.bench, &mut self.host, self.workload, operation, step, versions),
        };
        Ok(Usage { cpu: 0.0, peak_mb: 0.0, seconds: started.elapsed().as_secs_f64(), answer })
    }

    /// A figure counts only if the operation did its work.
    fn check(&mut self, operation: Operation, step: &Step, answer: &Value) -> Result<()> {
        let counts =
            ["added", "updated", "removed"].iter().filter_map(|kind| answer["changes"][kind].as_u64());
        ensure!(counts.sum::<u64>() == step.changes, "{} changes were expected: {answer}", step.changes);
        let known = match (operation, self.workload.shape, self.workload.size) {
            (Operation::Push | Operation::Sorted, Shape::Small, 1_000_000) => Some(SMALL_1_000_000),
            (Operation::Push | Operation::Sorted, Shape::Small, 5_500_000) => Some(SMALL_5_500_000),
            _ => None,
        };
        ensure!(known.is_none_or(|hash| answer["hash"] == hash), "the hash is wrong: {answer}");
        if let Some(semver) = answer["semver"].as_str().filter(|_| step.changes > 0) {
            if operation != Operation::Commit {
                self.versions.clear();
            }
            self.versions.push(semver.into());
        }
        Ok(())
    }

    pub async fn measure(&mut self, operation: Operation, steps: &[Step]) -> Result<Figures> {
        if operation == Operation::Mirror {
            self.host.services(self.bench)?;
        }
        let before = self.host.read().await?;
        self.host.reset_peak()?;
        let (cpu_before, mut times, mut client_cpu, mut client_peak) =
            (self.host.cpu()?, Vec::new(), 0.0, 0f64);
        for step in steps {
            let Usage { cpu, seconds, peak_mb, answer } = self.call(operation, step).await?;
            self.check(operation, step, &answer)?;
            times.push(seconds);
            (client_cpu, client_peak) = (client_cpu + cpu, client_peak.max(peak_mb));
        }
        self.host.settle().await?;
        let (cpu, peak_mb, after) =
            (self.host.cpu()? - cpu_before, self.host.peak_mb()?, self.host.read().await?);
        let calls = steps.len() as f64;
        Ok(Figures {
            seconds: median(times),
            server_cpu: cpu / calls,
            client_cpu: client_cpu / calls,
            server_peak_mb: peak_mb,
            client_peak_mb: client_peak,
            requests: (after.requests - before.requests) / calls,
            written: (after.written - before.written) / calls,
            stored: (after.stored - before.stored) / calls,
        })
    }
}
