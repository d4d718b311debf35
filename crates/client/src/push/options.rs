//! What a push is asked to do, and what it did.

use std::path::{Path, PathBuf};

use serde::Serialize;
use underlay_protocol::{FileHash, Metadata, TypeSlug, json::Rules};
use underlay_wire::{CommitResult, HeadRef};

use super::Schemas;
use crate::{Cause, Place, Problem, ReadOptions, Result, read_text};

/// The default adds and updates, and can neither lose nor reveal anything.
#[derive(Debug, Default)]
pub struct Push {
    /// Files and folders. `-` is standard input.
    pub inputs: Vec<PathBuf>,
    /// What is not data, though it may lie in an input folder.
    pub except: Vec<PathBuf>,
    pub read: ReadOptions,
    /// Laid over the collection's own. A new type that has none gets an inferred one.
    pub schemas: Schemas,
    /// Extends a schema with the top-level fields that it does not list.
    pub add_fields: bool,
    /// Drops those fields instead.
    pub strip_unknown_fields: bool,
    /// Deletes what the input lacks, within the types that it holds.
    pub sync: bool,
    pub remove_types: Vec<TypeSlug>,
    /// Its top-level members are laid over the collection's metadata.
    pub metadata: Option<Metadata>,
    pub replace_metadata: bool,
    pub readme: Option<String>,
    pub message: Option<String>,
    /// Where to look for the files that records refer to.
    pub files: Option<PathBuf>,
    /// Files to keep in the private set whether or not a record refers to them.
    pub declared_files: Vec<FileHash>,
    /// If the collection has to be created, anyone may read it.
    pub create_public: bool,
    pub allow: Allow,
    /// Checks and compares, and changes nothing.
    pub dry_run: bool,
    pub transfer: Transfer,
}

impl Push {
    pub fn read_schemas(&mut self, path: &Path) -> Result<()> {
        self.schemas = Schemas::parse(&read_text(path)?).map_err(|problem| problem.at(Place::of(path)))?;
        self.except.push(path.to_owned());
        Ok(())
    }

    pub fn read_metadata(&mut self, path: &Path) -> Result<()> {
        let metadata = Metadata::parse(&read_text(path)?, Rules::Pushed);
        self.metadata =
            Some(metadata.map_err(|error| Problem::new(Cause::Syntax, error).at(Place::of(path)))?);
        self.except.push(path.to_owned());
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Allow {
    /// Deleting more than half of a type.
    pub mass_delete: bool,
    /// Private types, records and files may turn public. Without it, a private record whose line says
    /// nothing of privacy stays private.
    pub make_public: bool,
    /// Building on a head whose private set the server does not hold, which drops that set.
    pub drop_private: bool,
}

#[derive(Debug, Clone)]
pub struct Transfer {
    /// The server's limit applies if it is lower.
    pub batch_bytes: usize,
    pub concurrency: usize,
    pub compression: Compression,
    /// A commit of more lines than this could outlast a request, so it is polled, and its progress reported.
    pub background_above: u64,
    /// Where sessions are noted so that they can be resumed. With none, they are not.
    pub journal: Option<PathBuf>,
}

impl Default for Transfer {
    fn default() -> Self {
        Self {
            batch_bytes: 16 << 20,
            concurrency: 4,
            compression: Compression::default(),
            background_above: 100_000,
            journal: None,
        }
    }
}

/// Batches are compressed only in an encoding that the server offers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Compression {
    #[default]
    UnlessLoopback,
    Always,
    Never,
}

/// How the input differs from the collection.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub read: u64,
    pub added: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub deleted: u64,
    /// Private records that the input does not mark, and that stay private.
    pub kept_private: u64,
    /// Private records that turn public, counting every record of a private type that does.
    pub turned_public: u64,
    pub added_types: Vec<TypeSlug>,
    pub changed_schemas: Vec<TypeSlug>,
    pub removed_types: Vec<TypeSlug>,
    pub metadata_changed: bool,
}

#[derive(Debug, Clone)]
pub struct Pushed {
    pub outcome: Outcome,
    pub counts: Counts,
    /// Record and delete lines that this call sent.
    pub sent_lines: u64,
    pub sent_files: u64,
}

#[derive(Debug, Clone)]
pub enum Outcome {
    Published(CommitResult),
    /// The head already says all that the input does.
    Unchanged(HeadRef),
    DryRun,
}
