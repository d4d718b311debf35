//! DoltLite and deltalake, through `peers.py`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{
    axes::{Operation, Via},
    host::size_under,
    results::{Figures, median},
    workload::Step,
};
use crate::{Bench, folder::Folder, process::measure};

const PACKAGES: [&str; 3] = ["doltlite==0.51.3", "deltalake==1.8.0", "pyarrow==27.0.0"];

pub struct Peer {
    via: Via,
    python: PathBuf,
    folder: Folder,
}

/// Timed inside the script, so that starting Python and importing the peer do not count.
#[derive(Deserialize)]
struct Timed {
    seconds: Vec<f64>,
    cpu: f64,
}

fn install(folder: &Path) -> Result<PathBuf> {
    let (python, done) = (folder.join("bin/python"), folder.join(PACKAGES.join(" ")));
    if !done.exists() {
        let made = Command::new("python3")
            .args(["-m", "venv"])
            .arg(folder)
            .status()
            .context("cannot run python3")?;
        ensure!(
            made.success()
                && Command::new(&python)
                    .args(["-m", "pip", "install", "-q"])
                    .args(PACKAGES)
                    .status()?
                    .success(),
            "cannot install the peers; name a Python that has them with --python, or leave them out with --via"
        );
        fs::write(done, "")?;
    }
    Ok(python)
}

impl Peer {
    pub fn start(bench: &Bench, via: Via) -> Result<Self> {
        let python =
            bench.selection.python.clone().map_or_else(|| install(&bench.scratch.join("peers")), Ok)?;
        let folder = bench.folder()?;
        fs::write(folder.path().join("peers.py"), include_str!("peers.py"))?;
        Ok(Self { via, python, folder })
    }

    pub fn measure(&self, operation: Operation, steps: &[Step]) -> Result<Figures> {
        let [script, listed, data] =
            ["peers.py", "steps.json", "data"].map(|name| self.folder.path().join(name));
        fs::write(&listed, serde_json::to_vec(steps)?)?;
        fs::create_dir_all(&data)?;
        let before = size_under(&data)? as f64;
        let mut command = Command::new(&self.python);
        let usage = measure(
            command.arg(script).args([self.via.to_string(), operation.to_string()]).args([&data, &listed]),
        )?;
        let (Timed { seconds, cpu }, calls) = (serde_json::from_value(usage.answer)?, steps.len() as f64);
        let stored = (size_under(&data)? as f64 - before) / calls;
        Ok(Figures {
            seconds: median(seconds),
            client_cpu: cpu / calls,
            client_peak_mb: usage.peak_mb,
            stored,
            ..Figures::default()
        })
    }
}
