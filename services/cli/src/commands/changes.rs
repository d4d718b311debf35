//! The arguments that say what a new version changes, shared by `push` and `commit`.

use std::{io::IsTerminal, path::PathBuf};

use clap::Args;
use underlay_client::{Allow, Error, Push, read_text};
use underlay_protocol::TypeSlug;

use super::input::InputArgs;

#[derive(Args, Default, PartialEq)]
pub struct ChangeArgs {
    /// JSON lines, JSON arrays, CSV or TSV, gzip or zstd too; folders of them; an export; or - for standard input
    #[arg(value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Also delete what the input lacks, within the types that it holds
    #[arg(long)]
    sync: bool,
    /// What the log says about this version
    #[arg(long, short)]
    message: Option<String>,
    /// Where to find, by their content, the files that records refer to
    #[arg(long, value_name = "DIR")]
    files: Option<PathBuf>,
    /// A JSON object whose members are set in the metadata
    #[arg(long, value_name = "FILE")]
    metadata: Option<PathBuf>,
    /// Drop the metadata's other members
    #[arg(long, requires = "metadata")]
    replace_metadata: bool,
    /// The collection's README
    #[arg(long, value_name = "FILE")]
    readme: Option<PathBuf>,

    #[command(flatten)]
    input: InputArgs,

    /// A JSON object of type names and schemas. Types that it leaves out stay as they are
    #[arg(long, value_name = "FILE", help_heading = "Schemas")]
    schemas: Option<PathBuf>,
    /// Extend a schema with the fields that it does not list
    #[arg(long, help_heading = "Schemas")]
    add_fields: bool,
    /// Leave out the fields that a schema does not list
    #[arg(long, conflicts_with = "add_fields", help_heading = "Schemas")]
    strip_unknown_fields: bool,

    /// Make these objects or rows private records
    #[arg(long, requires = "slug", help_heading = "Privacy and loss")]
    private: bool,
    /// Let private types, records and files turn public where the input does not mark them private
    #[arg(long, help_heading = "Privacy and loss")]
    make_public: bool,
    /// Build on a version that was copied without its private set, and so drop that set
    #[arg(long, help_heading = "Privacy and loss")]
    drop_private: bool,
    /// Let --sync delete more than half of a type
    #[arg(long, requires = "sync", help_heading = "Privacy and loss")]
    allow_mass_delete: bool,
    /// Remove this type and all its records
    #[arg(long, value_name = "TYPE", help_heading = "Privacy and loss")]
    remove_type: Vec<TypeSlug>,
}

impl ChangeArgs {
    pub fn into_push(mut self) -> Result<Push, Error> {
        let sets_something = self.schemas.is_some() || self.metadata.is_some() || self.readme.is_some();
        let wants_records =
            self.sync || self.input.slug.is_some() || !sets_something && self.remove_type.is_empty();
        if self.inputs.is_empty() && wants_records {
            if std::io::stdin().is_terminal() {
                return Err(Error::Usage("name the files to read, or - for standard input".into()));
            }
            self.inputs.push("-".into());
        }
        let mut push = Push {
            inputs: self.inputs,
            read: self.input.into_options(self.private),
            add_fields: self.add_fields,
            strip_unknown_fields: self.strip_unknown_fields,
            sync: self.sync,
            remove_types: self.remove_type,
            replace_metadata: self.replace_metadata,
            readme: self.readme.as_deref().map(read_text).transpose()?,
            except: self.readme.into_iter().collect(),
            message: self.message,
            files: self.files,
            allow: Allow {
                mass_delete: self.allow_mass_delete,
                make_public: self.make_public,
                drop_private: self.drop_private,
            },
            ..Push::default()
        };
        self.schemas.map_or(Ok(()), |path| push.read_schemas(&path))?;
        self.metadata.map_or(Ok(()), |path| push.read_metadata(&path))?;
        Ok(push)
    }
}
