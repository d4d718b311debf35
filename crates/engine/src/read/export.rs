//! A version as an archive for people: its README, a file of records for each type, and its files.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, future::ready, stream};
use parking_lot::Mutex;
use serde::Deserialize;
use underlay_protocol::{Metadata, Timestamp};
use underlay_repository::{
    gzip::deflate_stream,
    keys,
    read::{FileEntry, Selection, View, tar},
    task::Task,
};
use underlay_store::{ByteStream, ErrorKind, Store};
use underlay_wire::{ExportFormat, ExportManifest, VersionRef};

use crate::{Access, Engine, Result, takedowns::Withholding};

const FILES_AHEAD: usize = 4;

pub struct Export {
    pub file_name: String,
    pub bytes: ByteStream,
}

/// It learns of the files that are left out as they are met, so it is the archive's last member.
type Manifest = Arc<Mutex<ExportManifest>>;

fn readme(metadata: &Metadata) -> Option<String> {
    #[derive(Deserialize)]
    struct Members {
        readme: String,
    }
    serde_json::from_str(metadata.as_str()).ok().map(|Members { readme }| readme)
}

fn records(view: View, seconds: u64) -> ByteStream {
    let files = stream::iter(view.types().into_keys()).then(move |slug| {
        let view = view.clone();
        async move {
            let selection = Selection::of_type(slug.as_str());
            let size = view.extent(&selection).await?.line_bytes;
            Ok::<_, underlay_store::Error>(tar::streamed_file(
                &format!("records/{slug}.ndjson"),
                size,
                seconds,
                view.lines(&selection),
            ))
        }
    });
    files.try_flatten().boxed()
}

async fn file(
    store: Store,
    entry: FileEntry,
    seconds: u64,
    manifest: Manifest,
) -> underlay_store::Result<ByteStream> {
    let key = keys::file(&entry.hash);
    match store.read(&key, None).await {
        Err(error) if error.kind == ErrorKind::Missing => {
            manifest.lock().files_missing.push(entry.hash);
            Ok(stream::empty().boxed())
        }
        bytes => Ok(tar::streamed_file(&key, entry.size, seconds, bytes?)),
    }
}

fn files(
    view: &View,
    store: Store,
    withholding: Arc<Withholding>,
    seconds: u64,
    manifest: Manifest,
) -> ByteStream {
    let noted = manifest.clone();
    let served = view.files(None, u64::MAX).try_filter(move |entry| {
        let is_withheld = withholding.files.contains(&entry.hash);
        noted.lock().files_withheld.extend(is_withheld.then_some(entry.hash));
        ready(!is_withheld)
    });
    let opened = served.map_ok(move |entry| {
        let (is_small, open) = (entry.size <= 1 << 20, file(store.clone(), entry, seconds, manifest.clone()));
        // A large file is opened only in its turn: a store would not keep the read waiting for long.
        Task::spawn(async move {
            if is_small { open.await } else { Ok(stream::once(open).try_flatten().boxed()) }
        })
    });
    opened.try_buffered(FILES_AHEAD).try_flatten().boxed()
}

impl Engine {
    pub async fn export(&self, access: &Access, version: VersionRef, format: ExportFormat) -> Result<Export> {
        let (row, view) = self.open_content(access, version).await?;
        let seconds =
            row.entry.created_at.parse().map_or(0, |at: Timestamp| at.millis().max(0) as u64 / 1000);
        let name = format!("{}-{}", access.collection.info.slug, row.entry.semver);
        let metadata = view.snapshot().metadata.clone();
        let readme =
            metadata.as_ref().and_then(readme).map(|text| tar::file("README.md", seconds, text.into()));
        let manifest = Manifest::new(Mutex::new(ExportManifest {
            collection: self.describe_collection(access).await?,
            version: super::versions::summarize(access, row),
            metadata,
            schemas: view.schema_texts().await?,
            files_missing: Vec::new(),
            files_withheld: Vec::new(),
        }));
        let withholding = self.withholding(access.collection.takedown_revision).await?;
        let files = files(&view, self.repository.store().clone(), withholding, seconds, manifest.clone());
        let last = stream::once(async move {
            let mut manifest = manifest.lock();
            manifest.files_missing.sort();
            tar::file(
                "manifest.json",
                seconds,
                serde_json::to_vec_pretty(&*manifest).expect("plain data").into(),
            )
        });
        let members =
            readme.into_iter().chain([records(view, seconds), files, last.flatten().boxed(), tar::end()]);
        let bytes = stream::iter(members).flatten().boxed();
        Ok(match format {
            ExportFormat::Tar => Export { file_name: name + ".tar", bytes },
            ExportFormat::TarGz => Export { file_name: name + ".tar.gz", bytes: deflate_stream(bytes) },
        })
    }
}
