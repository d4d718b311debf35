//! The operations as commands.

use std::{fs, process::Command};

use anyhow::{Context, Result, bail};

use super::{
    axes::Operation,
    host::Host,
    workload::{Step, Workload},
};
use crate::{
    Bench,
    process::{TOKEN, Usage, measure},
};

fn underlay(bench: &Bench, host: &Host, words: &[&str]) -> Command {
    let mut command = Command::new(bench.binary());
    command.args(["--json", "--quiet"]).args(words);
    command.env("UNDERLAY_TOKEN", TOKEN).env("XDG_STATE_HOME", host.folder.path());
    command
}

/// Attaches a mirror, waits for the copy, and detaches it so that later commits are not copied.
fn mirror(bench: &Bench, host: &mut Host, url: &str) -> Result<Usage> {
    let mut add = underlay(bench, host, &["admin", "mirror", "add", url, "--all-sets", "--private-location"]);
    let services = host.services(bench)?;
    add.args([&format!("s3://{}/mirror", services.bucket), "--endpoint", &services.endpoint]);
    for name in ["ACCESS_KEY_ID", "SECRET_ACCESS_KEY"] {
        add.env(format!("UNDERLAY_MIRROR_{name}"), services.variable(&format!("AWS_{name}"))?);
    }
    let (added, synced) =
        (measure(&mut add)?, measure(&mut underlay(bench, host, &["admin", "mirror", "sync", url]))?);
    let id = synced.answer["mirrors"][0]["id"].as_str().context("no mirror is listed")?;
    measure(&mut underlay(bench, host, &["admin", "mirror", "remove", url, id]))?;
    Ok(Usage { cpu: added.cpu + synced.cpu, seconds: added.seconds + synced.seconds, ..synced })
}

/// `version` is what the one-record commit of the same turn made, and `base` the one before.
pub fn call(
    bench: &Bench,
    host: &mut Host,
    workload: &Workload,
    operation: Operation,
    step: &Step,
    [base, version]: [&str; 2],
) -> Result<Usage> {
    use Operation::*;
    let (url, file) = (&host.collection.url().to_owned(), &*step.file.to_string_lossy());
    let [schemas, clone, export] =
        ["schemas.json", "clone", "export"].map(|name| host.folder.path().join(name).display().to_string());
    let words: &[&str] = match operation {
        Push | Sorted => {
            fs::write(&schemas, workload.corpus.schemas.to_string())?;
            &["push", url, file, "--schemas", &schemas]
        }
        Csv => &["push", url, file, "--type", "Row", "--id", "id"],
        Update | Append | Commit | Daily => &["push", url, file],
        Sync => &["push", url, file, "--sync"],
        Schema => &["push", url, "--schemas", file],
        Fork => &["fork", url, &format!("bench/fork{}", step.turn)],
        Get => &["get", url, &step.type_slug, &step.id],
        Diff => &["diff", url, base, version],
        Export => &["export", url, &export],
        Clone => &["clone", url, &clone],
        Verify => &["verify", &clone],
        Pull => &["pull", &clone],
        Mirror => return mirror(bench, host, url),
        Upload | Page | Manifest | ExportGz | ExportTar | ExportTarGz | Pack | History | Delete => {
            bail!("{operation} is not a command")
        }
    };
    let usage = measure(&mut underlay(bench, host, words))?;
    if operation == Export {
        fs::remove_dir_all(export)?;
    }
    Ok(usage)
}
