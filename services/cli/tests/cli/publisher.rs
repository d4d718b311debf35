//! A publisher's folder and a server of their own.

use std::{
    fs,
    net::Ipv4Addr,
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use underlay_server::{Server, Settings};

pub struct Publisher {
    server: Server,
    pub runtime: Runtime,
    /// What `@` stands for in a command line.
    pub origin: String,
    folder: TempDir,
}

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Self { code: output.status.code(), out, err }
    }

    #[track_caller]
    pub fn expect(self, code: i32, said: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        for words in said {
            assert!(self.err.contains(words), "{words:?} is not in:\n{}", self.err);
        }
        self
    }
}

impl Publisher {
    pub fn new() -> Self {
        let (folder, runtime) = (TempDir::new().unwrap(), Runtime::new().unwrap());
        let data = folder.path().join("data");
        let server = Server::embedded(&data, (Ipv4Addr::LOCALHOST, 0).into(), Settings::default());
        let server = runtime.block_on(server).unwrap();
        Self { origin: format!("http://{}", server.addr()), server, runtime, folder }
    }

    /// The server's own, past any proxy.
    pub fn direct_origin(&self) -> String {
        format!("http://{}", self.server.addr())
    }

    pub fn token(&self) -> &str {
        self.server.admin_token()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// The binary with no token. `@name` is the URL of a collection.
    pub fn anonymous(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_underlay"));
        command.args(line.split(' ').map(|word| word.replace('@', &format!("{}/lab/", self.origin))));
        for variable in ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "UNDERLAY_TOKEN"] {
            command.env_remove(variable);
        }
        command.current_dir(self.folder.path()).env("HOME", self.folder.path()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.anonymous(line);
        command.env("UNDERLAY_TOKEN", self.token());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).expect(0, &[]).out).unwrap()
    }
}

/// Record lines of type `T` with these numbers as ids.
pub fn records(numbers: impl IntoIterator<Item = u32>, note: &str) -> String {
    numbers
        .into_iter()
        .map(|n| format!("{{\"id\":\"{n}\",\"type\":\"T\",\"data\":{{\"note\":\"{note}\"}}}}\n"))
        .collect()
}
