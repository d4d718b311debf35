//! The `underlay` binary: the server and the publisher's command line.

mod allocator;
mod commands;
mod context;
mod credentials;
mod failure;
mod generate;
mod load;
mod location;
mod progress;
mod serial;
mod target;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use commands::{clone, commit, demo, diff, export, login, push, read, schema, verify};
use context::Context;

/// Publish JSON records as immutable, signed versions
#[derive(Parser)]
#[command(name = "underlay", version, after_long_help = failure::EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result, or the error, as one JSON object on standard output
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
    /// Print no progress and no notes
    #[arg(long, short, global = true, help_heading = "Output")]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Start a service, push generated records, and check the parallel build against a serial one
    Demo(demo::Demo),
    /// Publish files as a new version, or a clone's commits, sending only what changed
    Push(Box<push::PushArgs>),
    /// Work with schemas
    #[command(subcommand)]
    Schema(schema::Command),
    /// List collections
    Ls(read::Ls),
    /// List a collection's versions, checking their signatures
    Log(read::Log),
    /// Describe a version
    Show(read::Show),
    /// Print one record
    Get(read::Get),
    /// List the records that differ between two versions
    Diff(diff::Diff),
    /// Write a version in a form that push takes back
    Export(export::Export),
    /// Copy a collection's head to a new collection on the same server
    Fork(read::Fork),
    /// Copy a collection with all its versions into a folder, checking every part
    Clone(clone::CloneArgs),
    /// Bring a clone up to date
    Pull(clone::Pull),
    /// Build a new version in a clone, offline, for a later push
    Commit(Box<commit::Commit>),
    /// Show where a clone is from, and which of its commits are not pushed
    Status(commit::Status),
    /// Check a folder, a bucket or a collection, and name what is missing or damaged
    Verify(verify::Verify),
    /// Run concurrent pushes against a server, check every hash, and report how it coped
    Load(commands::load::Load),
    /// Ask a server whether its database and store answer
    Ready(commands::ready::Ready),
    /// Store a token for a server
    Login(login::Login),
    /// Forget a server's token
    Logout(login::Logout),
    /// Manage a server's owners, tokens, collections, sessions, jobs and takedowns
    #[command(subcommand)]
    Admin(underlay_admin::Command),
    #[command(flatten)]
    Server(Box<underlay_server::Command>),
    /// Give a server a collection from a mirror, a folder or another server, with its id and its log
    Import(commands::import::Import),
    /// Rebuild a server's lost catalog from its repository. Stop the server first
    Restore(Box<underlay_server::Restore>),
    /// Show or rotate the key that signs a server's logs
    #[command(subcommand)]
    Key(underlay_server::KeyCommand),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Demo(command) => command.run(context).await,
            Self::Push(command) => command.run(context).await,
            Self::Schema(command) => command.run(context),
            Self::Ls(command) => command.run(context).await,
            Self::Log(command) => command.run(context).await,
            Self::Show(command) => command.run(context).await,
            Self::Get(command) => command.run(context).await,
            Self::Diff(command) => command.run(context).await,
            Self::Export(command) => command.run(context).await,
            Self::Fork(command) => command.run(context).await,
            Self::Clone(command) => command.run(context).await,
            Self::Pull(command) => command.run(context).await,
            Self::Commit(command) => command.run(context).await,
            Self::Status(command) => command.run(context).await,
            Self::Verify(command) => command.run(context).await,
            Self::Load(command) => command.run(context).await,
            Self::Ready(command) => command.run(context).await,
            Self::Login(command) => command.run(context).await,
            Self::Logout(command) => command.run(context),
            Self::Admin(command) => {
                let answer = command.run(&|origin| context.client(origin)).await?;
                context.answer(&answer.json, terminal::table(answer.rows))
            }
            Self::Server(command) => {
                allocator::keep_trimming();
                command.run().await
            }
            Self::Import(command) => command.run(context).await,
            Self::Restore(command) => commands::restore::restore(*command, context).await,
            Self::Key(command) => commands::restore::key(command, context),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(
                    shell,
                    &mut <Cli as clap::CommandFactory>::command(),
                    "underlay",
                    &mut script,
                );
                terminal::write_data(&String::from_utf8_lossy(&script))
            }
        }
    }
}

fn main() -> ExitCode {
    let Cli { command, json, quiet } = Cli::parse();
    let context = Context::new(json, quiet);
    let ran = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let ran = runtime.block_on(command.run(&context));
        // Work that an error has orphaned is not worth waiting for.
        runtime.shutdown_background();
        ran
    });
    context.progress.finish();
    ran.map_or_else(|error| failure::report(&error, &context), |()| ExitCode::SUCCESS)
}
