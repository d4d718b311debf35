//! Child processes, and what they have used.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    net::{SocketAddr, TcpListener},
    process::{Child, ChildStdout, Command, Stdio},
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub const TOKEN: &str = "ul_bench";

/// CPU seconds of this process's finished children.
#[allow(unsafe_code, reason = "/proc counts in steps of 10 ms, and many operations take less")]
pub fn children_cpu() -> Result<f64> {
    // SAFETY: `rusage` is all integers, so zeros are valid, and the call writes only to it.
    let (status, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage), usage)
    };
    ensure!(status == 0, io::Error::last_os_error());
    Ok([usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum())
}

fn peak_mb(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next())
        .context("no VmHWM")?;
    Ok(kib.parse::<f64>()? * 1024.0 / 1e6)
}

/// What a command that has ended used, and the JSON that it printed.
pub struct Usage {
    pub cpu: f64,
    pub seconds: f64,
    pub peak_mb: f64,
    pub answer: Value,
}

/// Runs a command to its end. Its peak is read every 5 ms, so that can miss the very end.
pub fn measure(command: &mut Command) -> Result<Usage> {
    let (before, started) = (children_cpu()?, Instant::now());
    let child = command.stdout(Stdio::piped()).spawn().with_context(|| format!("cannot run {command:?}"))?;
    let (pid, (running, ended)) = (child.id(), mpsc::channel::<()>());
    let watcher = std::thread::spawn(move || {
        let mut peak = 0.0;
        while ended.recv_timeout(Duration::from_millis(5)) == Err(mpsc::RecvTimeoutError::Timeout) {
            peak = peak_mb(pid).unwrap_or(peak);
        }
        peak
    });
    let (output, seconds) = (child.wait_with_output()?, started.elapsed().as_secs_f64());
    drop(running);
    ensure!(
        output.status.success(),
        "{:?} failed ({}): {}",
        Vec::from_iter(command.get_args()),
        output.status,
        String::from_utf8_lossy(&output.stdout)
    );
    Ok(Usage {
        cpu: children_cpu()? - before,
        seconds,
        peak_mb: watcher.join().ok().context("the watcher of memory failed")?,
        answer: serde_json::from_slice(&output.stdout)?,
    })
}

/// A server. Killed when dropped.
pub struct Process {
    child: Child,
    _output: BufReader<ChildStdout>,
    pub origin: String,
    pub metrics: SocketAddr,
}

impl Process {
    /// Runs a server command on a free port, and waits until it listens.
    pub fn start(command: &mut Command) -> Result<Self> {
        let metrics = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        command
            .args(["--listen", "127.0.0.1:0"])
            .env("UNDERLAY_ADMIN_TOKEN", TOKEN)
            .env("UNDERLAY_METRICS_LISTEN", metrics.to_string())
            .env("UNDERLAY_MIRROR_NETWORKS", "127.0.0.1")
            .env("RUST_LOG", "warn,sqlx=error");
        let mut child = command.stdout(Stdio::piped()).spawn().context("cannot start the server")?;
        let mut output = BufReader::new(child.stdout.take().context("no output")?);
        let mut line = String::new();
        output.read_line(&mut line)?;
        let origin = line
            .split_whitespace()
            .find(|word| word.starts_with("http://"))
            .context("the server did not start")?;
        Ok(Self { origin: origin.to_owned(), metrics, child, _output: output })
    }

    /// CPU seconds so far, user plus system.
    #[allow(unsafe_code, reason = "as for `children_cpu`")]
    pub fn cpu(&self) -> Result<f64> {
        let (pid, mut clock, mut time) =
            (self.child.id().try_into()?, 0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each call writes only to the local that it is given.
        let is_read = unsafe {
            libc::clock_getcpuclockid(pid, &raw mut clock) == 0
                && libc::clock_gettime(clock, &raw mut time) == 0
        };
        ensure!(is_read, "the server has ended");
        Ok(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
    }

    /// Peak resident memory.
    pub fn peak_mb(&self) -> Result<f64> {
        peak_mb(self.child.id())
    }

    /// Starts the peak again from what is resident now.
    pub fn reset_peak(&self) -> Result<()> {
        Ok(fs::write(format!("/proc/{}/clear_refs", self.child.id()), "5")?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
