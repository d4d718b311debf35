//! A server process, and what it has used.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result};

pub const TOKEN: &str = "ul_bench";
/// `/proc` counts CPU time in hundredths of a second on every Linux.
const TICKS_PER_SECOND: f64 = 100.0;

/// The sum of two adjacent fields of `/proc/<pid>/stat`, numbered as its manual does.
fn cpu_fields(pid: &str, first: usize) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields =
        stat.rsplit_once(") ").context("a malformed stat file")?.1.split(' ').skip(first - 3).take(2);
    Ok(fields.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

/// CPU seconds of this process's finished children.
pub fn children_cpu() -> Result<f64> {
    cpu_fields("self", 16)
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    _output: BufReader<ChildStdout>,
    pub origin: String,
}

impl Process {
    /// Runs a server command on a free port, and waits until it listens.
    pub fn start(command: &mut Command) -> Result<Self> {
        command
            .args(["--listen", "127.0.0.1:0"])
            .env("UNDERLAY_ADMIN_TOKEN", TOKEN)
            .env("RUST_LOG", "warn,sqlx=error");
        let mut child = command.stdout(Stdio::piped()).spawn().context("cannot start the server")?;
        let mut output = BufReader::new(child.stdout.take().context("no output")?);
        let mut line = String::new();
        output.read_line(&mut line)?;
        let origin = line
            .split_whitespace()
            .find(|word| word.starts_with("http://"))
            .context("the server did not start")?;
        Ok(Self { origin: origin.to_owned(), child, _output: output })
    }

    /// CPU seconds so far, user plus system.
    pub fn cpu(&self) -> Result<f64> {
        cpu_fields(&self.child.id().to_string(), 14)
    }

    /// Peak resident memory.
    pub fn peak_mb(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next())
            .context("no VmHWM")?;
        Ok(kib.parse::<f64>()? * 1024.0 / 1e6)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
