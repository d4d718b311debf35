//! A fresh server of either mode, and its meters.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};

use super::axes::Mode;
use crate::{
    Bench,
    cluster::Cluster,
    folder::Folder,
    process::Process,
    push::{Collection, send},
    shapes,
};

const FILES_AT_ONCE: usize = 8;
const CLEANUP_PATIENCE: Duration = Duration::from_secs(300);

pub struct Host {
    processes: Vec<Process>,
    pub collection: Collection,
    repository: PathBuf,
    cluster: Option<Cluster>,
    /// Holds an embedded server's data, and what clients write.
    pub folder: Folder,
}

/// Totals since the server started.
pub struct Reading {
    pub requests: f64,
    pub written: f64,
    pub stored: f64,
}

/// The bytes of the files under a folder. What is removed meanwhile counts as nothing.
pub fn size_under(path: &Path) -> std::io::Result<u64> {
    let size = fs::metadata(path).and_then(|found| {
        if found.is_dir() {
            fs::read_dir(path)?.map(|entry| size_under(&entry?.path())).sum()
        } else {
            Ok(found.len())
        }
    });
    size.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(0) } else { Err(error) })
}

impl Host {
    pub async fn start(bench: &Bench, mode: Mode) -> Result<Self> {
        let folder = bench.folder()?;
        let data = folder.path().join("data");
        let cluster = (mode == Mode::Cluster).then(|| Cluster::start(bench, None)).transpose()?;
        let processes = match &cluster {
            Some(cluster) => vec![cluster.spawn_direct("api")?, cluster.spawn_direct("worker")?],
            None => vec![Process::start(Command::new(bench.binary()).args(["serve", "--data"]).arg(&data))?],
        };
        Ok(Self {
            collection: Collection::create(&[&processes[0].origin], "data").await?,
            repository: cluster.as_ref().map_or(data.join("repository"), Cluster::repository),
            processes,
            cluster,
            folder,
        })
    }

    /// Its own services, or else new ones, which it keeps.
    pub fn services(&mut self, bench: &Bench) -> Result<&Cluster> {
        let cluster = self.cluster.take().map_or_else(|| Cluster::start(bench, None), Ok)?;
        Ok(self.cluster.insert(cluster))
    }

    pub async fn upload_files(&self, records: u64) -> Result<()> {
        let put = async |(hash, bytes)| {
            send(self.collection.http.put(format!("{}/files/{hash}", self.collection.url())).body(bytes))
                .await
                .map(drop)
        };
        stream::iter(shapes::files(records)).map(put).buffer_unordered(FILES_AT_ONCE).try_collect().await
    }

    /// Waits until no staged data is left, since removing it is part of a push's cost.
    pub async fn settle(&self) -> Result<()> {
        let (staging, started) = (self.repository.join("_underlay/staging"), Instant::now());
        while fs::read_dir(&staging).is_ok_and(|mut sessions| sessions.next().is_some()) {
            ensure!(started.elapsed() < CLEANUP_PATIENCE, "{} is never emptied", staging.display());
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    }

    pub fn cpu(&self) -> Result<f64> {
        self.processes.iter().map(Process::cpu).sum()
    }

    pub fn reset_peak(&self) -> Result<()> {
        self.processes.iter().try_for_each(Process::reset_peak)
    }

    /// Of the largest process.
    pub fn peak_mb(&self) -> Result<f64> {
        self.processes.iter().try_fold(0.0, |most: f64, process| Ok(most.max(process.peak_mb()?)))
    }

    pub async fn read(&self) -> Result<Reading> {
        let mut metrics = String::new();
        for process in &self.processes {
            let request = self.collection.http.get(format!("http://{}/metrics", process.metrics));
            metrics += &request.send().await?.error_for_status()?.text().await?;
        }
        let total = |name| {
            let values = metrics
                .lines()
                .filter(|line| line.starts_with(name))
                .filter_map(|line| line.rsplit(' ').next());
            values.map(str::parse::<f64>).sum::<Result<f64, _>>()
        };
        Ok(Reading {
            requests: total("underlay_store_request_duration_seconds_count")?,
            written: total(r#"underlay_store_bytes_total{direction="written"}"#)?,
            stored: size_under(&self.repository)? as f64,
        })
    }
}
