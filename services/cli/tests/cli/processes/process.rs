//! One server process, killed when it is dropped.

use std::{
    io::{BufRead, BufReader},
    net::SocketAddr,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::Arc,
    thread::JoinHandle,
};

use parking_lot::Mutex;
use underlay_testkit::{http::Client, wait::eventually};

pub const TOKEN: &str = "ul_operator";
const BINARY: &str = env!("CARGO_BIN_EXE_underlay");

/// `program`, with small thresholds and none of the developer's own settings.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs([
        ("UNDERLAY_LISTEN", "127.0.0.1:0"),
        ("UNDERLAY_ADMIN_TOKEN", TOKEN),
        ("UNDERLAY_DIVIDE_ABOVE", "6000"),
        ("UNDERLAY_RANGE_CHANGES", "2000"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    command
}

pub fn underlay(subcommand: &str) -> Command {
    let mut command = command(BINARY);
    command.arg(subcommand);
    command
}

pub fn serve(data: &Path) -> Command {
    let mut command = underlay("serve");
    command.env("UNDERLAY_DATA", data);
    command
}

/// A server whose data is in `folder/data`, once `mount ARGUMENTS folder` has run in a namespace of its own.
/// The mount goes away with the process.
pub fn serve_on_mount(arguments: &[&str], folder: &Path) -> Command {
    let mut command = command("unshare");
    command
        .args(["--mount", "sh", "-c", r#"mount "$@" && exec "$0" serve"#, BINARY])
        .args(arguments)
        .arg(folder);
    command.env("UNDERLAY_DATA", folder.join("data"));
    command
}

pub struct Process {
    child: Child,
    log: Arc<Mutex<String>>,
    logger: JoinHandle<()>,
    pub addr: SocketAddr,
    pub client: Client,
}

impl Process {
    pub async fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (id, errors) = (child.id(), BufReader::new(child.stderr.take().unwrap()));
        // Through `eprintln`, so that it shows only if the test fails.
        let log = Arc::new(Mutex::new(String::new()));
        let kept = log.clone();
        let logger = std::thread::spawn(move || {
            for line in errors.lines().map_while(Result::ok) {
                eprintln!("[{id}] {line}");
                kept.lock().push_str(&(line + "\n"));
            }
        });
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        let first = tokio::task::spawn_blocking(move || output.next()).await.unwrap();
        let addr = first.expect("the server starts").unwrap().rsplit('/').next().unwrap().parse().unwrap();
        Self { child, log, logger, addr, client: Client::new(addr, TOKEN) }
    }

    /// Its standard error so far. After `exit`, all of it.
    pub fn log(&self) -> String {
        self.log.lock().clone()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether a range job's `worker` names this process.
    pub fn is(&self, worker: &serde_json::Value) -> bool {
        worker.as_str().is_some_and(|name| name.ends_with(&format!("-{}", self.id())))
    }

    pub fn signal(&self, name: &str) {
        let kill = Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.id())).status();
        assert!(kill.unwrap().success());
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub async fn exit(&mut self) -> ExitStatus {
        underlay_testkit::wait::until("its log ends", async || self.logger.is_finished()).await;
        let child = std::cell::RefCell::new(&mut self.child);
        eventually("the process ends", async || child.borrow_mut().try_wait().unwrap()).await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
