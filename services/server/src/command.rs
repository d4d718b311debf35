//! The server subcommands.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::{
    Roles, Server, Settings,
    services::{Database, Services},
    watching::Watching,
};

#[derive(Subcommand)]
pub enum Command {
    /// Run the API and a worker in one process, on SQLite and a folder
    Serve {
        /// Where to keep everything; the repository is DIR/repository
        #[arg(long, env = "UNDERLAY_DATA", value_name = "DIR", default_value = "./underlay-data")]
        data: PathBuf,
        #[command(flatten)]
        process: Process,
    },
    /// Run the API, on PostgreSQL and S3
    Api(Member),
    /// Run a worker, on PostgreSQL and S3; it listens only for /healthz and /readyz
    #[command(mut_arg("listen", |listen| listen.default_value("127.0.0.1:4201")))]
    Worker(Member),
    /// Create or upgrade the PostgreSQL tables
    Migrate(Database),
}

#[derive(Args)]
pub struct Process {
    /// The address to listen on
    #[arg(long, env = "UNDERLAY_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:4200")]
    listen: SocketAddr,
    #[command(flatten)]
    watching: Watching,
    #[command(flatten)]
    settings: Box<Settings>,
}

/// One process of a cluster.
#[derive(Args)]
pub struct Member {
    #[command(flatten)]
    services: Services,
    #[command(flatten)]
    process: Process,
}

impl Member {
    async fn start(self, api: bool) -> Result<Server> {
        let Process { listen, settings, .. } = self.process;
        Server::scaled_out(
            &self.services,
            listen,
            Roles { api, job_slots: if api { 0 } else { settings.job_slots() } },
            &settings,
        )
        .await
    }
}

impl Command {
    /// Runs until SIGTERM or Ctrl-C.
    pub async fn run(self) -> Result<()> {
        let (service, watching) = match &self {
            Self::Serve { process, .. } => ("underlay", process.watching),
            Self::Api(member) => ("underlay-api", member.process.watching),
            Self::Worker(member) => ("underlay-worker", member.process.watching),
            _ => ("underlay", Watching::default()),
        };
        let _output = watching.start(service)?;
        let metrics = watching.bind().await?;
        let mut token_is_given = true;
        let server = match self {
            Self::Serve { data, process } => {
                token_is_given = process.settings.admin_token.is_some();
                Server::embedded(&data, process.listen, *process.settings).await?
            }
            Self::Api(member) => member.start(true).await?,
            Self::Worker(member) => member.start(false).await?,
            Self::Migrate(database) => {
                return database.migrate().await.inspect(|()| println!("The database is up to date"));
            }
        };
        let _metrics = metrics.map(|listener| server.serve_metrics(listener));
        // Before the address is printed, so that whoever waits for that line can already signal.
        let stop = stop_signal()?;
        println!("Listening on http://{}", server.addr());
        if let Some(data) = server.data.as_ref().filter(|_| !token_is_given) {
            println!("The operator's token is in {}", data.admin_token_path().display());
        }
        stop.await;
        tracing::info!("stopping");
        // A second signal means now. Nothing acknowledged is lost either way.
        tokio::select! {
            () = server.shutdown() => {}
            () = stop_signal()? => {}
        }
        Ok(())
    }
}

/// Resolves at SIGTERM or Ctrl-C.
#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
