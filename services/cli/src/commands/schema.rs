//! `underlay schema`: the schemas that a push would infer.

use std::path::PathBuf;

use anyhow::Result;
use underlay_client::{Push, infer_schemas};

use super::input::InputArgs;
use crate::{context::Context, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the schemas that a first push would infer, in the form that --schemas takes
    Infer {
        /// Files, folders, or - for standard input
        #[arg(value_name = "FILE", required = true)]
        inputs: Vec<PathBuf>,
        #[command(flatten)]
        input: InputArgs,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self::Infer { inputs, input } = self;
        let schemas = infer_schemas(
            &Push { inputs, read: input.into_options(false), ..Push::default() },
            &context.observer(),
        )?;
        context.progress.finish();
        terminal::print_pretty(&schemas)
    }
}
