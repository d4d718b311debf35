//! The files that changed records refer to: which the collection lacks, and where they are here.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use futures::{StreamExt, TryStreamExt, stream};
use rayon::prelude::*;
use underlay_protocol::{FileHash, FileHasher};

use super::{
    index::{Selection, Sent},
    plan::Plan,
    types::Types,
};
use crate::{
    Cause, Error, Guard, Observer, Place, Problem, Result, Stage, Versions, input::files_under,
    parallel::blocking, problem::Problems,
};

const QUESTIONS_AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Reference {
    /// The first record that refers to it.
    place: Option<Place>,
    is_public: bool,
}

pub(super) fn references(
    selection: &Selection,
    types: &Types,
    records: u64,
    observer: &Observer,
) -> Result<BTreeMap<FileHash, Reference>> {
    observer.start(Stage::Locating, records);
    let mut all = BTreeMap::<FileHash, Reference>::new();
    selection.revisit(
        |item, sent, scratch, (seen, found): &mut (u64, Vec<_>)| {
            let record = selection.input.parse(item, scratch)?.record;
            let type_is_private = types.schema(record.key.slug).is_some_and(|schema| schema.is_private());
            let is_public = !(record.private || type_is_private || sent == Sent::KeptPrivate);
            found.extend(
                record.files().into_iter().map(|file| (file, selection.input.place_of(item), is_public)),
            );
            *seen += 1;
            Ok(())
        },
        |(seen, found)| {
            observer.advance(seen);
            for (file, place, is_public) in found {
                let reference = all.entry(file).or_default();
                reference.place.get_or_insert(place);
                reference.is_public |= is_public;
            }
            Ok(())
        },
    )?;
    Ok(all)
}

/// The files that the collection does not show.
pub(super) struct Lacking {
    pub found: BTreeMap<FileHash, (PathBuf, u64)>,
    /// Not in the folder either. Only a commit can tell whether one was uploaded before.
    pub unfound: Vec<FileHash>,
}

impl Plan {
    /// `is_public` says whether anyone can read the collection; `None` if it has no version.
    pub async fn lacking_files(&self, versions: &dyn Versions, is_public: Option<bool>) -> Result<Lacking> {
        let mut questions = Vec::new();
        for (&file, reference) in &self.references {
            let is_guarded = reference.is_public && is_public == Some(true) && !self.push.allow.make_public;
            questions.push((file, is_guarded));
        }
        let lacks = |(file, is_guarded)| async move {
            let is_held = is_public.is_some() && versions.has_file(file, false).await?;
            if is_held && is_guarded && !versions.has_file(file, true).await? {
                return Err(Error::from(Guard::FileTurnsPublic(file)));
            }
            Ok((!is_held).then_some(file))
        };
        let answers: Vec<_> =
            stream::iter(questions).map(lacks).buffered(QUESTIONS_AT_ONCE).try_collect().await?;
        let wanted: BTreeSet<_> = answers.into_iter().flatten().collect();
        let folder = self.push.files.clone().filter(|_| !wanted.is_empty());
        blocking(move || {
            let found = folder.map(|folder| locate(&folder, &wanted)).transpose()?.unwrap_or_default();
            Ok(Lacking {
                unfound: wanted.into_iter().filter(|file| !found.contains_key(file)).collect(),
                found,
            })
        })
        .await
    }

    /// Fails, naming a record for each, if there are any.
    pub fn refuse_missing(&self, files: &[FileHash], observer: &Observer) -> Result<()> {
        let mut problems = Problems::new(observer);
        for file in files {
            let place = self.references.get(file).and_then(|reference| reference.place.clone());
            let message = format!("the file sha256:{file} is not in the collection, and was not found here");
            problems.add(Problem { place, ..Problem::new(Cause::MissingFile, message) });
        }
        problems.into_result()
    }
}

/// Finds files by their content, whatever their names.
fn locate(folder: &Path, wanted: &BTreeSet<FileHash>) -> Result<BTreeMap<FileHash, (PathBuf, u64)>> {
    // Names that are hashes spare the reading of everything else.
    let is_named = |path: &PathBuf| {
        path.file_stem()
            .and_then(|stem| stem.to_str()?.parse().ok())
            .is_some_and(|file| wanted.contains(&file))
    };
    let (named, others): (Vec<_>, Vec<_>) = files_under(folder, &[])?.into_iter().partition(is_named);
    let mut found = BTreeMap::new();
    for paths in [named, others] {
        if found.len() < wanted.len() {
            let hashed = paths.into_par_iter().map(|path| {
                let (file, size) = hash_file(&path).map_err(Error::at(&path))?;
                Ok(wanted.contains(&file).then_some((file, (path, size))))
            });
            found.extend(hashed.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?);
        }
    }
    Ok(found)
}

fn hash_file(path: &Path) -> io::Result<(FileHash, u64)> {
    let (mut file, mut hasher, mut size) =
        (BufReader::with_capacity(256 << 10, File::open(path)?), FileHasher::default(), 0);
    loop {
        let piece = file.fill_buf()?;
        let len = piece.len();
        if len == 0 {
            return Ok((hasher.finish(), size));
        }
        hasher.update(piece);
        size += len as u64;
        file.consume(len);
    }
}
