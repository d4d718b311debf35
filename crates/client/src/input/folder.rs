//! Finds the files under a folder.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::source::named_format;
use crate::{Cause, Error, Note, Observer, Place, Problem, Result};

/// Every file that is not hidden, in order of name. Nothing in or under `except` is visited.
pub(crate) fn files_under(folder: &Path, except: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let except: Vec<_> = except.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_excepted =
        |path: &Path| !except.is_empty() && path.canonicalize().is_ok_and(|real| except.contains(&real));
    let is_wanted = |entry: &DirEntry| {
        entry.depth() == 0
            || !(entry.file_name().as_encoded_bytes().starts_with(b".") || is_excepted(entry.path()))
    };
    let mut files = Vec::new();
    for entry in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
    {
        let entry = entry.map_err(|error| Error::at(folder)(error.into()))?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Replaces each folder with the data files in it.
pub(super) fn expand(paths: &[PathBuf], except: &[PathBuf], observer: &Observer) -> Result<Vec<PathBuf>> {
    let mut expanded = Vec::new();
    for path in paths {
        if !path.is_dir() {
            expanded.push(path.clone());
            continue;
        }
        let is_data = |file: &PathBuf| named_format(&file.to_string_lossy()).is_some();
        let (data, others): (Vec<_>, Vec<_>) = files_under(path, except)?.into_iter().partition(is_data);
        others.iter().for_each(|other| observer.note(Note::SkippedFile(other)));
        if data.is_empty() {
            let none =
                Problem::new(Cause::Empty, "the folder holds no .ndjson, .jsonl, .json, .csv or .tsv file");
            return Err(none.at(Place::of(path)).into());
        }
        expanded.extend(data);
    }
    Ok(expanded)
}
